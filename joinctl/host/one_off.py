"""Runs one program of an image through the container runtime, which needs neither a shell in it nor a kubelet.

A kubelet ends every pod that it does not know within 2 s, so it has to be stopped for any longer work.
"""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from joinctl.engine import files, waiting
from joinctl.errors import Problem
from joinctl.host import crashes
from joinctl.host.cri import Container, CriError, Runtime
from joinctl.host.rpc import Channel, Messages, Protocol

_MESSAGES: Messages = {
    "Id": {"id": (1, "string")},
    "PodMetadata": {"name": (1, "string"), "uid": (2, "string"), "namespace": (3, "string")},
    "Namespaces": {"network": (1, "int32"), "pid": (2, "int32")},
    "PodSecurity": {"namespaces": (1, "Namespaces")},
    "PodLinux": {"cgroup_parent": (1, "string"), "security": (2, "PodSecurity")},
    "Pod": {"metadata": (1, "PodMetadata"), "log_directory": (3, "string"), "linux": (8, "PodLinux")},
    "RunRequest": {"pod": (1, "Pod")},
    "Name": {"name": (1, "string")},
    "Image": {"name": (1, "string"), "as_given": (18, "string")},  # CRI-O checks the signature by the second.
    "Mount": {"inside": (1, "string"), "on_host": (2, "string")},
    "Number": {"value": (1, "int64")},
    "Security": {"namespaces": (3, "Namespaces"), "user": (5, "Number")},
    "Linux": {"security": (2, "Security")},
    "Container": {
        "metadata": (1, "Name"),
        "image": (2, "Image"),
        "command": (3, "*string"),
        "working_dir": (5, "string"),
        "mounts": (7, "*Mount"),
        "log_path": (11, "string"),
        "linux": (15, "Linux"),
    },
    "CreateRequest": {"pod_id": (1, "string"), "container": (2, "Container"), "pod": (3, "Pod")},
}
_METHODS = {
    "RunPodSandbox": ("RuntimeService", "RunRequest", "Id"),
    "CreateContainer": ("RuntimeService", "CreateRequest", "Id"),
    "StartContainer": ("RuntimeService", "Id", "Id"),
}
_POD = "joinctl-one-off"
_NAMESPACES = {"network": 2, "pid": 1}  # The node's network, as there may be no network add-on; its own processes.
_START_SECONDS, _GRACE = 120, 30

# None while the program runs; then its exit status and its last words.
Ended = Callable[[], tuple[int, tuple[str, ...]] | None]


class NotInImage(Exception):
    """The image has no such program."""


class _Starter(Runtime):
    @cached_property
    def _channel(self) -> Channel:
        return Protocol("runtime.v1", _MESSAGES, _METHODS).at_socket(self.socket.removeprefix("unix://"))

    def start(self, pod: dict[str, object], container: dict[str, object]) -> str:
        pod_id = self._call("RunPodSandbox", pod=pod).id
        created: str = self._call("CreateContainer", pod_id=pod_id, container=container, pod=pod).id
        self._call("StartContainer", id=created)
        return created


@dataclass(frozen=True)
class OneOff:
    runtime: Runtime
    image: str
    cgroup_driver: str
    folder: Path  # The program's working directory, which also takes its log.

    @contextmanager
    def running(self, command: Sequence[str], folders: Sequence[Path]) -> Iterator[Ended]:
        """`folders` have the same paths inside. At the end of the block, a program that still runs gets SIGTERM."""
        self.clear()
        files.make_directory(self.folder, 0o700)
        files.remove(self.folder / "log")
        try:
            started = self._start(command, folders)
            yield lambda: self._ended(self._find(started))
            self.runtime.stop(self._find(started), _GRACE)
        finally:
            with suppress(waiting.Cancelled):  # The caller's way back clears it, or else the kubelet.
                self.clear()

    def clear(self) -> None:
        """Also ends what a killed run has left."""
        self.runtime.remove_pods(_POD)

    def _start(self, command: Sequence[str], folders: Sequence[Path]) -> str:
        parent = "system.slice" if (self.runtime.cgroup_driver() or self.cgroup_driver) == "systemd" else ""
        pod: dict[str, object] = {
            "metadata": {"name": _POD, "uid": str(uuid.uuid4()), "namespace": "kube-system"},
            "log_directory": str(self.folder),
            "linux": {"cgroup_parent": parent, "security": {"namespaces": _NAMESPACES}},
        }
        container: dict[str, object] = {
            "metadata": {"name": _POD},
            "image": {"name": self.image, "as_given": self.image},
            "command": command,
            "working_dir": str(self.folder),
            "mounts": [{"inside": str(path), "on_host": str(path)} for path in (self.folder, *folders)],
            "log_path": "log",
            "linux": {"security": {"namespaces": _NAMESPACES, "user": {"value": 0}}},
        }
        try:
            return _Starter(self.runtime.socket, timeout=_START_SECONDS).start(pod, container)
        except CriError as error:
            if "executable file" in error.reason and "not found" in error.reason:  # In runc's words, and in crun's.
                raise NotInImage(command[0]) from None
            raise

    def _find(self, container_id: str) -> Container:
        if found := next((each for each in self.runtime.containers() if each.id == container_id), None):
            return found
        cause = f"the container of the pod {_POD} was removed while it ran"
        raise CriError(Problem(code="CRI", cause=cause, fix="run this again"), "NOT_FOUND", cause)

    def _ended(self, container: Container) -> tuple[int, tuple[str, ...]] | None:
        end = self.runtime.exit_of(container) if container.exited else None
        return (end.code, crashes.last_words(end)) if end else None
