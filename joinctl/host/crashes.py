"""Watching the kubelet and the static pods during a wait, so that a crash loop ends it with its cause."""

import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from joinctl.errors import JoinctlError, Problem
from joinctl.host import logs, systemd
from joinctl.host.cri import Container, CriError, Exit, Runtime

_LOOK_EVERY = 1.0
_READ_JOURNAL_EVERY = 3.0
# A first restart comes at once, so two quick crashes can be one passing fault. Two this far apart are not.
_APART = 8.0
_LOG_BYTES = 256 << 10
_PULL_FAILED = re.compile(
    r"ErrImagePull|ErrImageNeverPull|InvalidImageName"
    # The sandbox image is the runtime's business, so these are the words of containerd, CRI-O and cri-dockerd.
    r"|failed to (get sandbox|pull) image|initializing source docker://|failed pulling image"
)
# Under cgroup v1, systemd removes the empty `devices` groups of a slice while the kubelet is making one in it.
_NO_CGROUP = "cgroups exist and are correctly applied"
_START_FAILED = re.compile(r"CreateContainer(Config)?Error|CreatePodSandboxError|RunContainerError")


def is_repeated(crashes: int, seconds: float) -> bool:
    return crashes >= 3 or (crashes == 2 and seconds >= _APART)


class CrashWatch:
    """Make it just before the kubelet starts, and call `check` after. A wait under a second pays nothing for it."""

    def __init__(self, cri_socket: str, node_name: str) -> None:
        self._runtime, self._node_name = Runtime(cri_socket, timeout=3), node_name
        self._since = time.time()
        self._watched: dict[str, float] = {}
        self._kubelet_starts: dict[str, float] = {}
        self._exits: dict[Container, Exit] = {}
        self._next_look = time.monotonic() + _LOOK_EVERY
        self._next_journal = time.monotonic() + _READ_JOURNAL_EVERY
        self._found: Problem | None = None
        self._lock = threading.Lock()
        self.at_each_look: Callable[[], None] = lambda: None

    def watch(self, *components: str) -> None:
        """Counts these static pods' crashes from now on."""
        with self._lock:
            for component in components:
                self._watched.setdefault(component, time.time())

    def check(self) -> None:
        """Raises if something keeps crashing, or keeps failing to start."""
        with self._lock:
            if not self._found and time.monotonic() >= self._next_look:
                self._found = self._kubelet() or self._pods()
                self.at_each_look()
                self._next_look = time.monotonic() + _LOOK_EVERY
        if self._found:
            raise JoinctlError(self._found)

    def stalled(self, components: Sequence[str]) -> list[str]:
        """Those whose cgroup the kubelet failed to make, and will try again in 10 to 15 s; none while others start."""
        try:
            everything = self._runtime.containers()
        except CriError:
            return []
        own = {name: of_static_pod(everything, name, self._node_name) for name in components}
        absent = [name for name in own if not any(each.running or each.exited for each in own[name])]
        failures = [line for line in systemd.journal("kubelet", self._since) if _NO_CGROUP in line] if absent else []
        return absent if all(any(f"/{name}-{self._node_name}" in line for line in failures) for name in absent) else []

    def last_words(self, component: str) -> tuple[str, ...]:
        """What the component logged; or, if it never ran, what the kubelet logged about it."""
        if component != "kubelet":
            with suppress(CriError):
                if containers := of_static_pod(self._runtime.containers(), component, self._node_name):
                    return last_words(self._runtime.exit_of(containers[-1]))
        journal = systemd.journal("kubelet", self._since)
        return logs.telling([line for line in journal if component != "kubelet" and component in line] or journal)

    def _kubelet(self) -> Problem | None:
        unit = systemd.show("kubelet", "SubState", "NRestarts", "ExecMainStartTimestampMonotonic", "ExecMainStatus")
        first_seen = next(iter(self._kubelet_starts.values()), time.monotonic())
        self._kubelet_starts.setdefault(unit["ExecMainStartTimestampMonotonic"], time.monotonic())
        # systemd's count may include an earlier crash loop, and ours a restart that someone asked for.
        restarts = min(len(self._kubelet_starts) - 1, int(unit["NRestarts"] or 0))
        crashes = restarts + unit["SubState"].startswith("auto-restart")
        if unit["SubState"] == "failed":
            cause = f"the kubelet failed with status {unit['ExecMainStatus']}, and systemd does not start it again"
        elif is_repeated(crashes, time.monotonic() - first_seen):
            cause = f"the kubelet has crashed {crashes} times"
        else:
            return None
        return logs.crash("kubelet", cause, self.last_words("kubelet"))

    def _pods(self) -> Problem | None:
        if not self._watched:
            return None
        stopped = []
        with suppress(CriError):  # A runtime that is busy or restarting is no crash of a component.
            everything = self._runtime.containers()
            # The others fail when etcd does, so it is the first suspect.
            for component in sorted(self._watched, key=lambda name: name != "etcd"):
                containers = of_static_pod(everything, component, self._node_name)
                if problem := self._crashing(component, containers):
                    return problem
                if not any(container.running for container in containers):
                    stopped.append(component)
        if not stopped or time.monotonic() < self._next_journal:
            return None
        self._next_journal = time.monotonic() + _READ_JOURNAL_EVERY
        journal = systemd.journal("kubelet", self._since)
        return next(filter(None, (not_starting(name, self._node_name, journal) for name in stopped)), None)

    def _crashing(self, component: str, containers: list[Container]) -> Problem | None:
        for container in containers:
            if container.exited and container not in self._exits:
                self._exits[container] = self._runtime.exit_of(container)
        if not containers or not (last := containers[-1]).exited:
            return None
        counted = [
            container
            for container, end in self._exits.items()
            if (container.pod_uid, container.name) == (last.pod_uid, last.name)
            and end.finished >= self._watched[component]
        ]
        if not counted:
            return None
        # The kubelet removes dead containers between two looks, but numbers them.
        first = min(counted, key=lambda container: container.attempt)
        crashes, end = last.attempt - first.attempt + 1, self._exits[last]
        if not is_repeated(crashes, end.finished - self._exits[first].finished):
            return None
        return crashed(component, last, end, crashes)


def of_static_pod(containers: list[Container], component: str, node_name: str) -> list[Container]:
    """The component's containers in its newest pod. Until it has one, those that come before it: init containers."""
    own = [each for each in containers if (each.namespace, each.pod) == ("kube-system", f"{component}-{node_name}")]
    own = [each for each in own if each.pod_uid == own[-1].pod_uid]
    return [each for each in own if each.name == component] or own


def crashed(component: str, container: Container, end: Exit, crashes: int) -> Problem:
    who = component if container.name == component else f"the container {container.name} of {component}"
    how = "for lack of memory" if end.reason == "OOMKilled" else f"with status {end.code}"
    return logs.crash(
        component, f"{who} has crashed {f'{crashes} times, last ' if crashes > 1 else ''}{how}", last_words(end)
    )


def not_starting(component: str, node_name: str, journal: list[str]) -> Problem | None:
    """Why the kubelet, by its log, has more than once failed to make the component's container."""
    failures = [line for line in journal if "Error syncing pod" in line and f"/{component}-{node_name}" in line]
    if len(full := [line for line in failures if logs.NO_SPACE in line]) > 1:
        return logs.crash(component, f"{component} cannot start", logs.telling(full, 1))
    if len(pulls := [line for line in failures if _PULL_FAILED.search(line) and "BackOff" not in line]) > 1:
        cause = f"the kubelet cannot pull an image for {component}"
        return Problem(code="ImagePull", cause=cause, fix=logs.pull_fix(pulls[-1]), detail=logs.telling(pulls, 1))
    starts = [line for line in failures if _START_FAILED.search(line)]
    unread = [line for line in journal if "Could not process manifest file" in line and f"/{component}.yaml" in line]
    if len(starts) > 2 or len(unread) > 1:
        return Problem(
            code="ComponentNotStarting",
            cause=f"the kubelet cannot start {component}",
            fix=f"correct what the kubelet names, in the container runtime or in a patch for {component}",
            detail=logs.telling(starts + unread, 2),
        )
    return None


def last_words(end: Exit) -> tuple[str, ...]:
    """A container that never started has no log, only the runtime's message."""
    return logs.telling(logs.from_container(_tail(end.log), end.finished) or end.message.splitlines())


def _tail(path: Path | None) -> bytes:
    if path:
        with suppress(OSError), path.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _LOG_BYTES))
            return file.read()
    return b""
