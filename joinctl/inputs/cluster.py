"""Reaches the API server and etcd from a node, with the credentials that are on its disk at that moment."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from joinctl.cluster.api import Api, Forbidden, access_from, path
from joinctl.cluster.transport import Unreachable
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet
from joinctl.errors import JoinctlError, PreflightError, Problem, TrustError
from joinctl.etcd.client import Etcd, credentials, endpoints_of
from joinctl.host import deadlines
from joinctl.machine import Machine
from joinctl.manifests.health import local_access
from joinctl.manifests.reading import pod_in
from joinctl.node.installed import Installed
from joinctl.node.member import LocalMember
from joinctl.pki import checks, keys
from joinctl.pki.contexts import access_in

NO_ETCD = (NotYet, TrustError, PreflightError)  # It is silent, refuses this node, or this node has no credentials.
API_SECONDS = 10


class NoApiServer(Unreachable):
    """No API server can be used now. If one refused this node, or was refused by it, that is the cause."""

    def __init__(self, reason: JoinctlError | None = None) -> None:
        if reason:
            first = reason.problems[0]
            super().__init__(first.cause, code=first.code, fix=first.fix)
            self.failure = type(reason)
        else:
            super().__init__("no API server answers", code="Unreachable", fix="see `joinctl doctor`")


def connect(machine: Machine, kubeconfig: Path | None = None) -> Api:
    """The first API server that answers now. This machine's own comes first: a load balancer may not be ready."""
    reason = None
    for access, direct in _candidates(machine, kubeconfig):
        try:
            api = machine.api(access, direct=direct)
            try:
                api.once("GET", path("ConfigMap", "kubeadm-config", "kube-system"))
            except Forbidden:  # A server that has just started knows no role yet, and forbids even what is public.
                api.once("GET", "/version")
            return api
        except JoinctlError as error:
            reason = reason or error
        except Unreachable:
            continue
    raise NoApiServer(reason)


def connect_soon(machine: Machine, kubeconfig: Path | None) -> Api:
    """Waits out an API server that is away for a moment."""
    return machine.clock.until(lambda: connect(machine, kubeconfig), timeout=deadlines.api(API_SECONDS), interval=0.5)


def reachable(machine: Machine, kubeconfig: Path | None = None) -> Api | None:
    """For callers that can do without one, whatever the cause."""
    with suppress(NoApiServer):
        return connect(machine, kubeconfig)
    return None


def try_endpoint(machine: Machine, server: str, *, by_name: bool) -> Problem | None:
    """Why this node's own credentials do not work there. Every API server's certificate has the name `kubernetes`."""
    if not (own := _own_access(machine)):
        return None
    access = replace(own, server=server, server_name="" if by_name else "kubernetes", insecure=False)
    try:
        machine.api(access).once("GET", path("ConfigMap", "kubeadm-config", "kube-system"))
    except NotYet as error:
        fix = "check the address, the firewall, and the load balancer or virtual IP that is to serve it"
        return Problem(code="EndpointUnreachable", cause=f"this node cannot use the endpoint: {error}", fix=fix)
    except JoinctlError as error:
        cause = f"this cluster's API server is not what answers at the endpoint: {error}"
        fix = "check the address, and that a load balancer passes TLS through to this cluster's control planes alone"
        return Problem(code="EndpointUntrusted", cause=cause, fix=fix)
    return None


def connect_etcd(
    machine: Machine, installed: Installed, local: LocalMember | None = None, kubeconfig: Path | None = None
) -> Etcd:
    """Asks the API server for endpoints only if those known here fail, as it may be down for want of etcd."""
    local, read = local or installed.etcd, machine.disk.read
    access = credentials((local and local.certificates_dir) or installed.certificates_dir, read)
    etcd = machine.etcd(access, [*local.client_urls, *local.others()] if local else [])
    try:
        etcd.members(agreed=False)
    except (NotYet, TrustError):
        with suppress(NotYet, JoinctlError):  # The next call to etcd says why that does not answer.
            api = machine.api(access_from(kubeconfig or machine.layout.kubeconfig("admin"), read), timeout=0)
            return machine.etcd(access, [*endpoints_of(api), *etcd.endpoints])
    return etcd


def _candidates(machine: Machine, kubeconfig: Path | None) -> Iterator[tuple[Access, bool]]:
    """Each with whether it is on this machine."""
    layout, read = machine.layout, machine.disk.read
    if kubeconfig:
        yield access_from(kubeconfig, read), False
        return
    if access := _own_access(machine):
        if pod := pod_in(layout.manifest("kube-apiserver"), read):
            yield local_access(access, pod), True
        yield from [(access, False)] * 3  # A load balancer may not know yet that a server is gone.


def _own_access(machine: Machine) -> Access | None:
    """Credentials that have expired are used only for want of others."""
    held = (access_in(machine.layout.kubeconfig(name), machine.disk.read) for name in ("admin", "kubelet"))
    return min(filter(None, held), key=_has_expired, default=None)


def _has_expired(access: Access) -> bool:
    return any(map(checks.has_expired, keys.certificates_in(access.certificate)[:1]))
