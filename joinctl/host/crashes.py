"""Why a static pod crashed or does not start, by its own log and by the kubelet's."""

import os
import re
from contextlib import suppress
from pathlib import Path

from joinctl.config.control_plane import PODS
from joinctl.errors import Problem
from joinctl.host import logs
from joinctl.host.cri import Container, Exit

_LOG_BYTES = 256 << 10
_PULL_FAILED = re.compile(
    "|".join(logs.PULL_FAILURES)
    # The sandbox image is the runtime's business, so these are the words of containerd, CRI-O and cri-dockerd.
    + r"|failed to (get sandbox|pull) image|initializing source docker://|failed pulling image"
)
# Under cgroup v1, systemd removes the empty `devices` groups of a slice while the kubelet is making one in it.
NO_CGROUP = "cgroups exist and are correctly applied"
_START_FAILED = re.compile(r"CreateContainer(Config)?Error|CreatePodSandboxError|RunContainerError")


def of_static_pod(containers: list[Container], component: str, node_name: str) -> list[Container]:
    """The component's containers in its newest pod. Until it has one, those that come before it: init containers.

    Of an extra pod, all containers count.
    """
    own = [each for each in containers if (each.namespace, each.pod) == ("kube-system", f"{component}-{node_name}")]
    own = [each for each in own if each.pod_uid == own[-1].pod_uid]
    return [each for each in own if each.name == component and component in PODS] or own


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
