"""The control plane that a certificate command is about, on a machine that may be no node."""

from pathlib import Path

from joinctl.change.certificate_settings import settings_of
from joinctl.config.control_plane import ControlPlane
from joinctl.config.load import Configuration
from joinctl.host import network
from joinctl.inputs import observe
from joinctl.machine import Machine
from joinctl.node.spec import ANY_ADDRESS
from joinctl.phases.common.report import Report


def control_plane(given: Configuration, folder: Path | None = None) -> ControlPlane:
    """With the file's name and address, else the node's, else this machine's."""
    observed = observe.live(Machine())
    installed, settings = observed.installed, settings_of(observed, given, folder, Report(), asks_cluster=False)
    asked, own = given.init.local_api_endpoint, installed.endpoint
    endpoint = own if own.advertise_address and asked.advertise_address in ANY_ADDRESS else asked
    address = endpoint.advertise_address
    return ControlPlane(
        cluster=settings.configuration,
        name=given.init.node_registration.name.lower() or installed.name or network.hostname(),
        address=network.default_address(prefer_ipv6=address == "::") if address in ANY_ADDRESS else address,
        port=endpoint.bind_port,
    )
