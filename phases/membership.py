"""Whether this machine already belongs to a cluster, and if so whether to the one that it is asked to join."""

from typing import TYPE_CHECKING

from joinctl.cluster import discovery
from joinctl.cluster.transport import Transport
from joinctl.errors import PreflightError, Problem, Source, TrustError
from joinctl.kubeconfig import Access

if TYPE_CHECKING:
    from joinctl.phases.join_run import JoinRun

RESET_FIRST = "if this machine is to leave its present cluster, run `joinctl reset` first"


def own_access(run: "JoinRun") -> Access | None:
    """This machine's credentials for the cluster. It refuses if they are for another one."""
    for name in ("admin", "kubelet"):
        access = run.access_in(name)
        if access and not _is_asked_for(run, access):
            cause = f"this machine belongs to the cluster at {access.server}, whose CA is not the one asked for"
            source = Source(str(run.layout.kubeconfig(name)))
            raise PreflightError(Problem(code="OtherCluster", cause=cause, fix=RESET_FIRST, source=source))
    if run.control_plane:
        return run.access_in("admin")
    identity = run.kubelet_identity()
    return identity[1] if identity and identity[0] == run.node.name else None


def _is_asked_for(run: "JoinRun", own: Access) -> bool:
    """A cluster is known by its CA."""
    settings, pins = run.configuration.join.discovery, set(discovery.pins_of(own.ca))
    if settings.file:
        return not pins.isdisjoint(
            discovery.pins_of(discovery.read_file(settings.file.kube_config_path, run.patience).ca)
        )
    by_token = settings.bootstrap_token
    if by_token and by_token.ca_cert_hashes:
        return not pins.isdisjoint(pin.lower() for pin in by_token.ca_cert_hashes)
    if by_token and by_token.api_server_endpoint:
        server = Transport(Access(server=discovery.endpoint_url(by_token.api_server_endpoint), ca=own.ca))
        try:
            run.patience.wait(lambda: server.request("GET", "/version"))
        except TrustError:
            return False
    return True
