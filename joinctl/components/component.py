"""What a static pod, the kubelet and a host process have in common, and the one rule for a crash loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit

from joinctl.cluster.transport import Unreachable
from joinctl.config.control_plane import API_SERVER
from joinctl.config.kubeconfig import Access
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem, TrustError
from joinctl.host import deadlines
from joinctl.machine import Machine
from joinctl.manifests import health
from joinctl.manifests.reading import pod_in
from joinctl.pki.contexts import access_in

# How many crashes a component is spared. At a first start, it may end because its neighbours are not up yet.
FIRST_START, RESTART, NO_CRASH = 2, 1, 0
_LONG_RUN = 8.0


class Component(ABC):
    """Its crashes count from the moment at which this object is made."""

    settles = 0.0  # For how long an instance has to serve on a quick machine. It may answer once, and then end.
    interval = 0.1
    statuses: Container[int] = (200,)  # The answers to its health check that count.
    code, fix = "ComponentUnhealthy", "see the logs under /var/log/pods, and `journalctl -u kubelet`"

    def __init__(self, machine: Machine, name: str, spared: int = RESTART) -> None:
        self.machine, self.name, self.spared, self.since = machine, name, spared, machine.clock.time()
        self.waiting_for = f"not healthy yet: {name}"

    @abstractmethod
    def restart(self) -> None:
        """Ends the running instance, so that a new one starts."""

    @abstractmethod
    def failure(self) -> Problem | None:
        """Why it keeps crashing, or cannot start."""

    @abstractmethod
    def last_words(self) -> tuple[str, ...]: ...

    def serving_instance(self) -> str:
        """Empty unless it serves. Raises if this node's credentials cannot be used to ask."""
        return self.name if self._health_check() else ""

    def is_serving(self) -> bool:
        with suppress(TrustError, InputError):  # Credentials that have expired are one way not to be serving.
            return self._health_check()
        return False

    def is_crash_loop(self, crashes: int, seconds: float) -> bool:
        """`seconds` is how long the last crash took to come. A first restart comes at once, so only a quick crash may
        be a passing fault."""
        return crashes > self.spared or (0 < crashes == self.spared and seconds >= deadlines.component(_LONG_RUN))

    def manifest(self) -> Json:
        """As it is on disk now. Empty if it is missing or broken."""
        return pod_in(self.machine.layout.manifest(self.name), self.machine.disk.read) or {}

    @cached_property
    def _health_check(self) -> Callable[[], bool]:
        """The API server may refuse anonymous requests. The others serve a certificate that they made themselves."""
        if not (pod := self.manifest()):
            return lambda: False
        machine = self.machine
        if admin := self.name == API_SERVER and access_in(machine.layout.kubeconfig("admin"), machine.disk.read):
            return self._asking(health.local_access(admin, pod), "/readyz")
        url = urlsplit(health.url(pod))
        return self._asking(Access(server=f"{url.scheme}://{url.netloc}", insecure=True), url.path)

    def _asking(self, access: Access, target: str) -> Callable[[], bool]:
        transport = self.machine.transport(access, direct=True)

        def is_healthy() -> bool:
            with suppress(Unreachable):
                return transport.request("GET", target, timeout=2).status in self.statuses
            return False

        return is_healthy
