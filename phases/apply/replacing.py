"""Waits until a component's new instance serves. It asks the runtime, which answers with the API server down too."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from joinctl.config.layout import Layout
from joinctl.engine import events, files
from joinctl.engine.waiting import NotYet, pause, until
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, JoinctlError
from joinctl.host import crashes, logs, static_pods, systemd
from joinctl.host.cri import Container, CriError, Runtime
from joinctl.inputs.installed import pod_in

STAND_IN = "joinctl/replacing"  # The annotation of the pod that takes the kubelet's wait between the old and the new.
SEE_LOGS = "see the logs under /var/log/pods, and `journalctl -u kubelet`"

_SETTLED = 2.0  # A component may answer once, and end on its next step.
_KUBELET_SETTLED = 5.0  # It serves /healthz before it starts its container manager.
_ASK_SYSTEMD_EVERY = 3.0
_LONG_RUN = 8.0
_HANDOVER = 8.0  # A new pod that has had to wait for the old one's end is tried again after 10 to 15 s.
_RELIST = 1.2  # The cgroup may go before the kubelet next lists its pods, once a second, and lets go of this one.
_POD_CGROUPS = ("kubepods*/*pod{}*", "kubepods*/*/*pod{}*", "memory/kubepods*/*pod{}*", "memory/kubepods*/*/*pod{}*")


@dataclass
class Replacement:
    """Make it before the manifest is written. `before` is the pod that was there, if a killed run recorded that."""

    runtime: Runtime
    component: str
    node: str
    before: str = ""
    layout: Layout = field(default_factory=Layout)
    _since: float = field(default_factory=time.time)
    _old: Container | None = None
    _old_pod: Json = field(default_factory=dict)
    _serving: tuple[str, float] = ("", 0)
    _exits: set[str] = field(default_factory=set)
    _next_look: float = 0

    def __post_init__(self) -> None:
        self._old_pod = self._pod()
        if last := self._last():
            self.before = self.before or last.pod_uid
            self._old = last if last.running and last.pod_uid == self.before else None

    def restart(self) -> None:
        """For a component whose pod stays the same."""
        self._start_anew(self.component, lambda each: static_pods.stop(self.runtime, each, self._old_pod))
        self.before, self._old = "", None

    def see_off(self, timeout: float, *, wholly: bool) -> None:
        """Waits for the kubelet to stop the old container and, if `wholly`, a while for its last step: the cgroup."""

        def ended() -> None:
            with suppress(CriError):
                own = (each for each in self.runtime.containers() if each.name == self.component and each.running)
                if not (old := next((each for each in own if each.pod_uid == self.before), None)):
                    return
                self._hurry(old)
            self._ask_kubelet()
            raise NotYet(f"the old {self.component} has not ended yet", code="ComponentUnhealthy", fix=SEE_LOGS)

        def gone() -> None:
            if any(list(Path("/sys/fs/cgroup").glob(pattern.format(self.before))) for pattern in _POD_CGROUPS):
                raise NotYet(f"the kubelet has not let go of the old {self.component} yet")

        until(ended, timeout=timeout + static_pods.grace_period(self._old_pod), interval=0.05)
        if wholly:
            with suppress(DeadlineError, FileNotFoundError):
                until(gone, timeout=_HANDOVER, interval=0.05)
            pause(_RELIST)

    def wait(self, works: Callable[[Container], bool], timeout: float) -> None:
        """Until a container that the kubelet has made from the manifest as it is now `works`."""

        def probe() -> None:
            state = "does not serve yet"
            with suppress(CriError):
                last = self._last()
                if self.component == "etcd" and self._old:
                    self._free_the_kubelet(last)
                if last and last.running and not self._is_new(last):
                    self._hurry(last)
                elif last and last.running and self._has_settled(last, works):
                    if self._has_manifest(last):
                        return
                    state = "has another image or other flags than its manifest"
                self._refuse_failure()
            raise NotYet(f"the new {self.component} {state}", code="ComponentUnhealthy", fix=SEE_LOGS)

        until(probe, timeout=timeout, interval=0.2)

    def come_back(self, is_healthy: Callable[[], bool], timeout: float) -> None:
        """For a component that went down with another. It need not sit out the back-off of the crashes it had then."""

        def probe() -> None:
            if is_healthy():
                return
            with suppress(CriError):
                own = self._containers(self.component)
                if own and all(each.exited and each.created < self._since for each in own):
                    self._start_anew(self.component, lambda _: None)
                self._refuse_failure()
            raise NotYet(f"{self.component} does not serve yet", code="ComponentUnhealthy", fix=SEE_LOGS)

        self.before = ""
        until(probe, timeout=timeout, interval=0.25)

    def _hurry(self, old: Container) -> None:
        if not static_pods.is_listening(self._old_pod):
            self.runtime.stop(old, static_pods.GRACE)

    def _free_the_kubelet(self, last: Container | None) -> None:
        """It deletes the old mirror pod first, and the local API server, with no etcd, holds that call for 34 s."""
        if time.time() - self._since < _HANDOVER or (last and (last.running or self._is_new(last))):
            return
        if any(server.running and server.created < self._since for server in self._containers("kube-apiserver")):
            events.note("restarting kube-apiserver, which has no etcd and keeps the kubelet waiting")
            self._start_anew("kube-apiserver", lambda each: self.runtime.stop(each, 1))

    def _start_anew(self, component: str, stop: Callable[[Container], None]) -> None:
        """The kubelet would take a container that has ended for a crash, and wait longer each time."""
        containers = self._containers(component)
        for container in containers:
            if container.running:
                stop(container)
            with suppress(CriError):  # The kubelet removes old ones too.
                self.runtime.remove(container)
        if containers and not any(each.running for each in containers):  # It heeds no dead container's removal.
            self.runtime.remove_pods(f"{component}-{self.node}")

    def _is_new(self, container: Container) -> bool:
        """A manifest that means the same, as after a spelt-out default, gives the same UID in a new sandbox."""
        sandbox = self.runtime.sandboxes().get(container.sandbox)
        if not sandbox or (STAND_IN in sandbox.annotations and STAND_IN not in str(self._pod().get("metadata"))):
            return False
        return container.pod_uid != self.before or sandbox.created > self._manifest.stat().st_mtime

    def _has_manifest(self, container: Container) -> bool:
        """Only a renewal goes ahead beside a second manifest, and it restarts whichever runs."""
        is_doubled = self.component in dict(static_pods.duplicates(self.layout))
        return (is_doubled and not self.before) or not static_pods.differences(self.runtime, container, self._pod())

    def _has_settled(self, last: Container, works: Callable[[Container], bool]) -> bool:
        if not works(last):
            self._serving = ("", 0)
        elif self._serving[0] != last.id:
            self._serving = (last.id, time.monotonic())
        return bool(self._serving[0]) and time.monotonic() - self._serving[1] >= _SETTLED

    def _refuse_failure(self) -> None:
        """Two quick ends are a crash loop. So is one after a long try, or of etcd, which the quorum misses."""
        for ended in self._containers(self.component):
            if ended.exited and ended.created > self._since and self._is_new(ended):
                self._exits.add(ended.id)
                end = self.runtime.exit_of(ended)
                if len(self._exits) > 1 or self.component == "etcd" or end.finished - ended.created > _LONG_RUN:
                    raise JoinctlError(crashes.crashed(self.component, ended, end, len(self._exits)))
        self._ask_kubelet()

    def _ask_kubelet(self) -> None:
        if time.time() > max(self._next_look, self._since + _ASK_SYSTEMD_EVERY):
            self._next_look = time.time() + _ASK_SYSTEMD_EVERY
            problem = crashes.not_starting(self.component, self.node, systemd.journal("kubelet", self._since))
            if problems := [problem] if problem else list(static_pods.stopped_kubelet()):
                raise JoinctlError(*problems)

    @property
    def _manifest(self) -> Path:
        return self.layout.manifest(self.component)

    def _pod(self) -> Json:
        return pod_in(self._manifest, files.read) or {}

    def _last(self) -> Container | None:
        return next(reversed(self._containers(self.component)), None)

    def _containers(self, component: str) -> list[Container]:
        return crashes.of_static_pod(self.runtime.containers(), component, self.node)


def wait_kubelet(is_healthy: Callable[[], bool], since: float, timeout: float) -> None:
    """Call it just after the restart. A kubelet has no reason to end, so the first time that it does is a failure."""
    first, healthy_at = systemd.show("kubelet", "InvocationID")["InvocationID"], list[float]()

    def probe() -> None:
        unit = systemd.show("kubelet", "InvocationID", "SubState")
        if (unit["InvocationID"], unit["SubState"]) != (first, "running"):
            raise JoinctlError(
                logs.crash("kubelet", "the kubelet has crashed", logs.telling(systemd.journal("kubelet", since)))
            )
        if not healthy_at and is_healthy():
            healthy_at.append(time.monotonic())
        if not healthy_at or time.monotonic() - healthy_at[0] < _KUBELET_SETTLED:
            raise NotYet(
                "the new kubelet is not healthy yet", code="KubeletUnhealthy", fix="see `journalctl -u kubelet`"
            )

    until(probe, timeout=timeout, interval=0.25)
