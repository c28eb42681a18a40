"""`wait-control-plane`: waits until this machine's components are healthy, and stops early if one keeps crashing."""

from dataclasses import replace
from urllib.parse import urlsplit

from joinctl.cluster.transport import Transport, Unreachable
from joinctl.errors import DeadlineError
from joinctl.kubeconfig import Access
from joinctl.machine import COMPONENTS
from joinctl.manifests import health
from joinctl.phases.node_run import NodeRun
from joinctl.waiting import NotYet, until


def wait(run: NodeRun) -> None:
    phase = "control-plane all" if run.workflow == "init" else "control-plane-prepare control-plane"
    run.need(run.layout.manifest("kube-apiserver"), phase)
    run.changes.then(lambda: wait_for(run, COMPONENTS))


def wait_for(run: NodeRun, components: tuple[str, ...]) -> None:
    pods = {component: pod for component in components if (pod := run.manifest(component))}
    pending = {component: _probe_of(run, component, health.url(pod)) for component, pod in pods.items()}
    run.crashes.watch(*pods, *(["etcd"] if run.manifest("etcd") else []))

    def probe() -> None:
        run.crashes.check()
        for component, (transport, target) in list(pending.items()):
            try:
                if transport.request("GET", target, timeout=2).status == 200:
                    del pending[component]
            except Unreachable:
                pass
        if pending:
            fix = "see the logs under /var/log/pods, and `journalctl -u kubelet`"
            raise NotYet(f"not healthy yet: {', '.join(pending)}", code="ComponentUnhealthy", fix=fix)

    try:
        until(probe, timeout=run.timeouts.control_plane_component_health_check)
    except DeadlineError as error:
        raise DeadlineError(replace(error.problems[0], detail=run.crashes.last_words(next(iter(pending))))) from None


def local_access(access: Access, url: str) -> Access:
    """Every API server's certificate has the name `kubernetes`, whichever address it is reached at."""
    return replace(access, server=f"https://{urlsplit(url).netloc}", server_name="kubernetes", proxy="")


def _probe_of(run: NodeRun, component: str, url: str) -> tuple[Transport, str]:
    """The API server may refuse anonymous requests. The other two serve a certificate that they made themselves."""
    parts = urlsplit(url)
    admin = run.access_in("admin") if component == "kube-apiserver" else None
    access = local_access(admin, url) if admin else Access(server=f"https://{parts.netloc}", insecure=True)
    return Transport(access, direct=True), "/readyz" if admin else parts.path
