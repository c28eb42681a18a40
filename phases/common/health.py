"""`wait-control-plane`: waits until this machine's components are healthy, and stops early if one keeps crashing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from joinctl.cluster.transport import Transport, Unreachable
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.kubeconfig import Access
from joinctl.config.layout import Layout
from joinctl.engine.changes import Changes
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, JoinctlError
from joinctl.host.crashes import CrashWatch
from joinctl.inputs.installed import access_in, pod_in
from joinctl.manifests import health
from joinctl.manifests.health import local_access


@dataclass(frozen=True)
class Health:
    """By the manifests as they are on disk, with any edit made since they were written."""

    layout: Layout
    changes: Changes
    timeout: float

    def pod(self, component: str) -> Json | None:
        return pod_in(self.layout.manifest(component), self.changes.read)

    def wait(self, crashes: CrashWatch, written_by: str) -> None:
        self.changes.need(self.layout.manifest("kube-apiserver"), written_by)
        self.changes.unless_dry_run(lambda: self.wait_for(COMPONENTS, crashes))

    def wait_for(self, components: tuple[str, ...], crashes: CrashWatch) -> None:
        pending = {name: self.probe(name, pod) for name in components if (pod := self.pod(name)) is not None}
        crashes.watch(*pending, *(["etcd"] if self.pod("etcd") else []))

        def probe() -> None:
            crashes.check()
            with ThreadPoolExecutor() as pool:  # One that is starting takes the connection, and says nothing.
                answers = {component: pool.submit(is_healthy) for component, is_healthy in pending.items()}
            for component in [component for component, answer in answers.items() if answer.result()]:
                del pending[component]
            if pending:
                fix = "see the logs under /var/log/pods, and `journalctl -u kubelet`"
                raise NotYet(f"not healthy yet: {', '.join(pending)}", code="ComponentUnhealthy", fix=fix)

        try:
            until(probe, timeout=self.timeout)
        except DeadlineError as error:
            raise DeadlineError(replace(error.problems[0], detail=crashes.last_words(next(iter(pending))))) from None

    def is_serving(self, component: str) -> bool:
        with suppress(JoinctlError):  # Credentials that have expired are one way not to be serving.
            return self.probe(component, self.pod(component) or {})()
        return False

    def probe(self, component: str, pod: Json) -> Callable[[], bool]:
        """The API server may refuse anonymous requests. The others serve a certificate that they made themselves."""
        if not pod:
            return lambda: False
        url = urlsplit(health.url(pod))
        admin = access_in(self.layout.kubeconfig("admin"), self.changes.read) if component == "kube-apiserver" else None
        access = local_access(admin, pod) if admin else Access(server=f"{url.scheme}://{url.netloc}", insecure=True)
        transport = Transport(access, direct=True)

        def is_healthy() -> bool:
            try:
                return transport.request("GET", "/readyz" if admin else url.path, timeout=2).status == 200
            except Unreachable:
                return False

        return is_healthy
