"""The cluster's configuration as the certificate commands see it. They also work on a machine that is no node."""

from dataclasses import replace
from pathlib import Path

from joinctl.cluster.api import Api
from joinctl.config.control_plane import ControlPlane
from joinctl.config.kinds import CLUSTER
from joinctl.config.layout import Layout
from joinctl.config.load import Configuration
from joinctl.config.model import ExternalEtcd
from joinctl.errors import InputError
from joinctl.host import facts, network
from joinctl.inputs import stored_settings as live
from joinctl.node.installed import Installed
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import ANY_ADDRESS
from joinctl.phases.common.report import Report
from joinctl.releases.table import NEWEST
from joinctl.validation import config
from joinctl.versions import Version


def settings_of(given: Configuration, installed: Installed, api: Api | None, folder: Path | None) -> ClusterSettings:
    """The file's, else the cluster's, else the copy that the node remembers, else defaults. `folder` is --cert-dir."""
    try:
        version: Version = given.cluster.version
    except ValueError:
        version = installed.version or facts.kubelet_version() or NEWEST
    Report().require([*given.problems, *(config.check(given, "init", version) if given.kinds else ())], InputError)
    found = ClusterSettings.of(given, replace(given.cluster, kubernetes_version=str(version)))
    if CLUSTER not in given.kinds:
        remembered = installed.remembered and installed.remembered.settings
        found = (api and live.stored(api)) or remembered or _guessed(found, installed)
    pki = str(folder.absolute()) if folder else found.configuration.certificates_dir
    return replace(found, configuration=replace(found.configuration, certificates_dir=pki))


def control_plane(given: Configuration, settings: ClusterSettings, installed: Installed) -> ControlPlane:
    """With the file's name and address, else the node's, else this machine's."""
    asked, own = given.init.local_api_endpoint, installed.endpoint
    endpoint = own if own.advertise_address and asked.advertise_address in ANY_ADDRESS else asked
    address = endpoint.advertise_address
    return ControlPlane(
        cluster=settings.configuration,
        name=given.init.node_registration.name.lower() or installed.name or network.hostname(),
        address=network.default_address(prefer_ipv6=address == "::") if address in ANY_ADDRESS else address,
        port=endpoint.bind_port,
    )


def files_of(settings: ClusterSettings, layout: Layout) -> ControlPlane:
    """Enough to find the files. Certificates that exist already say whose they are."""
    return ControlPlane(cluster=settings.configuration, name="", address="", layout=layout)


def _guessed(defaults: ClusterSettings, installed: Installed) -> ClusterSettings:
    cluster = replace(defaults.configuration, certificates_dir=str(installed.certificates_dir))
    if "kube-apiserver" in installed.pods and not installed.etcd:
        cluster = replace(cluster, etcd=replace(cluster.etcd, local=None, external=ExternalEtcd()))
    return replace(defaults, configuration=cluster, guessed=True)
