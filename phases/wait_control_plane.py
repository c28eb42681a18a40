"""`wait-control-plane`: waits until this machine's components are healthy, and stops early if one keeps crashing."""

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlsplit

from joinctl.cluster.transport import Transport, Unreachable
from joinctl.errors import DeadlineError
from joinctl.kubeconfig import Access
from joinctl.machine import COMPONENTS
from joinctl.manifests import health
from joinctl.phases.node_run import NodeRun
from joinctl.waiting import NotYet, until
from joinctl.wants import Json


def wait(run: NodeRun) -> None:
    phase = "control-plane all" if run.workflow == "init" else "control-plane-prepare control-plane"
    run.need(run.layout.manifest("kube-apiserver"), phase)
    run.changes.then(lambda: wait_for(run, COMPONENTS))


def wait_for(run: NodeRun, components: tuple[str, ...]) -> None:
    pods = {component: pod for component in components if (pod := run.manifest(component))}
    pending = {component: health_of(run, component, pod) for component, pod in pods.items()}
    run.crashes.watch(*pods, *(["etcd"] if run.manifest("etcd") else []))

    def probe() -> None:
        run.crashes.check()
        for component in [component for component, is_healthy in pending.items() if is_healthy()]:
            del pending[component]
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


def health_of(run: NodeRun, component: str, pod: Json) -> Callable[[], bool]:
    """The API server may refuse anonymous requests. The other two serve a certificate that they made themselves."""
    url = health.url(pod)
    admin = run.access_in("admin") if component == "kube-apiserver" else None
    access = local_access(admin, url) if admin else Access(server=f"https://{urlsplit(url).netloc}", insecure=True)
    transport = Transport(access, direct=True)

    def is_healthy() -> bool:
        try:
            return transport.request("GET", "/readyz" if admin else urlsplit(url).path, timeout=2).status == 200
        except Unreachable:
            return False

    return is_healthy
