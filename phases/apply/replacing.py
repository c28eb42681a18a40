"""Waits until a component's new instance serves. It asks the runtime, which answers with the API server down too."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from joinctl.engine import events
from joinctl.engine.waiting import NotYet, pause, until
from joinctl.errors import DeadlineError, JoinctlError, Problem
from joinctl.host import crashes, logs, systemd
from joinctl.host.cri import Container, CriError, Runtime

_SETTLED = 2.0  # A component may answer once, and end on its next step.
_KUBELET_SETTLED = 5.0  # It serves /healthz before it starts its container manager.
_GRACE = 3  # An API server that has stopped listening would wait for its watches for as long as the kubelet lets it.
_KUBELET_POLL = 25  # A kubelet that has missed a file's event finds the file within 20 s.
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
    _since: float = field(default_factory=time.time)
    _old: Container | None = None
    _serving: tuple[str, float] = ("", 0)
    _exits: set[str] = field(default_factory=set)
    _next_journal: float = 0

    def __post_init__(self) -> None:
        if last := self._last():
            self.before = self.before or last.pod_uid
            self._old = last if last.running and last.pod_uid == self.before else None

    def restart(self) -> None:
        """For a component whose pod stays the same."""
        if self._old:
            self._start_anew(self.component, _GRACE)
        self.before, self._old = "", None

    def see_off(self, was_healthy: Callable[[], bool], *, wholly: bool) -> None:
        """Waits a while for the kubelet to stop the old container and, if `wholly`, for its last step: the cgroup."""

        def probe() -> None:
            old = [each for each in self._containers(self.component) if each.running and each.pod_uid == self.before]
            for container in old if old and not was_healthy() else ():
                self.runtime.stop(container, _GRACE)
            cgroups = (Path("/sys/fs/cgroup").glob(pattern.format(self.before)) for pattern in _POD_CGROUPS)
            if old or (wholly and any(map(list, cgroups))):
                raise NotYet(f"the old {self.component} has not ended yet")

        with suppress(DeadlineError, CriError, FileNotFoundError):
            until(probe, timeout=_HANDOVER, interval=0.05)
        pause(_RELIST if wholly else 0)

    def wait(self, is_healthy: Callable[[], bool], was_healthy: Callable[[], bool], timeout: float) -> None:
        def probe() -> None:
            with suppress(CriError):
                last = self._last()
                if self.component == "etcd" and self._old:
                    self._free_the_kubelet(last)
                if self._old and last and last.pod_uid == self.before:
                    if self._is_same_pod(last, was_healthy):
                        return
                elif last and last.running and self._has_settled(last, is_healthy):
                    return
                self._refuse_failure()
            fix = "see the logs under /var/log/pods, and `journalctl -u kubelet`"
            raise NotYet(f"the new {self.component} does not serve yet", code="ComponentUnhealthy", fix=fix)

        until(probe, timeout=timeout, interval=0.2)

    def _free_the_kubelet(self, last: Container | None) -> None:
        """It deletes the old mirror pod first, and the local API server, with no etcd, holds that call for 34 s."""
        if time.time() - self._since < _HANDOVER or (last and (last.running or last.pod_uid != self.before)):
            return
        if any(server.running and server.created < self._since for server in self._containers("kube-apiserver")):
            events.note("restarting kube-apiserver, which has no etcd and keeps the kubelet waiting")
            self._start_anew("kube-apiserver", 1)

    def _start_anew(self, component: str, grace: int) -> None:
        """The kubelet would take a container that has ended for a crash, and wait longer each time."""
        for container in self._containers(component):
            if container.running:
                self.runtime.stop(container, grace)
            with suppress(CriError):  # The kubelet removes old ones too.
                self.runtime.remove(container)

    def _is_same_pod(self, last: Container, was_healthy: Callable[[], bool]) -> bool:
        """Whether the kubelet has found the manifest to be the pod that runs, as after a spelt-out default."""
        if last.running and was_healthy():
            is_back = last != self._old and last.created > self._since
            return time.time() - self._since > (_SETTLED if is_back else _KUBELET_POLL) and not self._failure(1)
        if last.running and last.created < self._since:
            self.runtime.stop(last, _GRACE)
        return False

    def _has_settled(self, last: Container, is_healthy: Callable[[], bool]) -> bool:
        if not is_healthy():
            self._serving = ("", 0)
        elif self._serving[0] != last.id:
            self._serving = (last.id, time.monotonic())
        return bool(self._serving[0]) and time.monotonic() - self._serving[1] >= _SETTLED

    def _refuse_failure(self) -> None:
        """Two quick ends are a crash loop. So is one after a long try, or of etcd, which the quorum misses."""
        for ended in self._containers(self.component):
            if ended.exited and ended.pod_uid != self.before and ended.created > self._since:
                self._exits.add(ended.id)
                end = self.runtime.exit_of(ended)
                if len(self._exits) > 1 or self.component == "etcd" or end.finished - ended.created > _LONG_RUN:
                    raise JoinctlError(crashes.crashed(self.component, ended, end, len(self._exits)))
        if time.time() > max(self._next_journal, self._since + _GRACE):
            self._next_journal = time.time() + _GRACE
            if problem := self._failure(2):
                raise JoinctlError(problem)

    def _failure(self, times: int) -> Problem | None:
        journal = systemd.journal("kubelet", self._since)
        return crashes.not_starting(self.component, self.node, journal * (3 - times))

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
