"""The container runtime, over its CRI socket. Nodes may lack crictl."""

import json
import math
import shutil
import socket as sockets
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from joinctl.engine import waiting
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, InputError, JoinctlError, Problem
from joinctl.host import deadlines

if TYPE_CHECKING:
    from joinctl.host.rpc import Channel

KNOWN_SOCKETS = (
    "unix:///var/run/containerd/containerd.sock",
    "unix:///var/run/crio/crio.sock",
    "unix:///var/run/cri-dockerd.sock",
)
_RUNNING, _EXITED = 1, 2
_PULL_SECONDS, _STOP_SECONDS = 1800, 120
_REMOVE_TRIES = 5


class CriError(JoinctlError):
    """`status` is gRPC's name for the failure, and `reason` the runtime's own words."""

    def __init__(self, problem: Problem, status: str, reason: str) -> None:
        super().__init__(problem)
        self.status, self.reason = status, reason


@dataclass(frozen=True, kw_only=True)
class Container:
    id: str
    name: str
    pod: str
    namespace: str
    pod_uid: str
    attempt: int
    created: float
    running: bool
    exited: bool
    sandbox: str = ""
    image: str = ""  # As the kubelet gave it: an ID or a digest.


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    created: float
    annotations: dict[str, str]  # The pod's.


@dataclass(frozen=True, kw_only=True)
class Exit:
    finished: float
    code: int
    reason: str
    message: str
    log: Path | None


@dataclass(frozen=True, kw_only=True)
class RuntimeStatus:
    not_ready: str  # Why the runtime cannot run containers, if it cannot.
    config: Json  # The runtime's settings, in its own format; some tell none.


def detect_socket() -> str:
    """The one known socket that answers, or else that of the first runtime that is installed, or containerd's."""
    found = [socket for socket in KNOWN_SOCKETS if not _refusal(socket)]
    if len(found) > 1:
        cause = f"this machine runs several container runtimes: {', '.join(found)}"
        fix = "choose one with --cri-socket, or with nodeRegistration.criSocket"
        raise InputError(Problem(code="SeveralRuntimes", cause=cause, fix=fix))
    installed = (socket for socket in KNOWN_SOCKETS if shutil.which(Path(socket).stem))
    return found[0] if found else next(installed, KNOWN_SOCKETS[0])


def _refusal(socket: str) -> str:
    """Why nothing can connect, or "" if something listens."""
    with sockets.socket(sockets.AF_UNIX) as probe:
        probe.settimeout(2)
        try:
            probe.connect(socket.removeprefix("unix://"))
        except OSError as error:
            return error.strerror or str(error)
    return ""


class Runtime:
    """Connects at the first call; without a socket, to the one that answers. Every method raises CriError."""

    def __init__(self, socket: str, *, timeout: float = 10) -> None:
        self._given, self._timeout = socket, timeout

    @cached_property
    def socket(self) -> str:
        return self._given or detect_socket()

    def status(self) -> RuntimeStatus:
        answer = self._call("Status", verbose=True)
        # NetworkReady is false until a network add-on runs, which is after init and join.
        failed = [each for each in answer.status.conditions if each.type == "RuntimeReady" and not each.status]
        not_ready = "; ".join(each.message or each.reason or "no reason given" for each in failed)
        return RuntimeStatus(not_ready=not_ready, config=_info(answer, "config"))

    def cgroup_driver(self) -> str | None:
        """The driver that the runtime tells a kubelet to use, or None if it is too old to tell."""
        try:
            answer = self._call("RuntimeConfig")
        except CriError as error:
            if error.status == "UNIMPLEMENTED":
                return None
            raise
        return ("cgroupfs" if answer.linux.cgroup_driver else "systemd") if answer.HasField("linux") else None

    def image_directories(self) -> list[Path]:
        mounts = [usage.fs_id.mountpoint for usage in self._call("ImageFsInfo").image_filesystems]
        return [Path(mount) for mount in mounts if mount]

    def has_image(self, image: str) -> bool:
        return bool(self.image_id(image))

    def image_id(self, image: str) -> str:
        """Empty if the runtime does not have it."""
        return str(self._call("ImageStatus", image={"image": image}).image.id)

    def pull(self, image: str) -> None:
        self._call("PullImage", _PULL_SECONDS, image={"image": image})

    def containers(self) -> list[Container]:
        """Oldest first."""
        found = [_container(each) for each in self._call("ListContainers").containers]
        return sorted(found, key=lambda container: container.created)

    def running(self, container_name: str) -> bool:
        return any(container.running and container.name == container_name for container in self.containers())

    def exit_of(self, container: Container) -> Exit:
        status = self._call("ContainerStatus", id=container.id).status
        log = Path(status.log_path) if status.log_path else None
        finished = status.finished_at / 1e9
        return Exit(finished=finished, code=status.exit_code, reason=status.reason, message=status.message, log=log)

    def arguments(self, container: Container) -> list[str]:
        """Its command line. containerd and CRI-O tell it; with a runtime that does not, it is empty."""
        info = _info(self._call("ContainerStatus", id=container.id, verbose=True), "info")
        return list(((info.get("runtimeSpec") or {}).get("process") or {}).get("args") or [])

    def sandboxes(self) -> dict[str, Sandbox]:
        """By their IDs."""
        return {
            each.id: Sandbox(created=each.created_at / 1e9, annotations=_mapping(each.annotations))
            for each in self._call("ListPodSandbox").items
        }

    def stop(self, container: Container, seconds: int) -> None:
        """Kills it if it has not ended after `seconds`. The kubelet starts it again."""
        self._call("StopContainer", seconds + self._timeout, id=container.id, timeout=seconds)

    def remove(self, container: Container) -> None:
        self._call("RemoveContainer", id=container.id)

    def pods(self) -> list[str]:
        return [pod.metadata.name for pod in self._call("ListPodSandbox").items]

    def remove_pods(self, name: str | None = None) -> None:
        """Stops and removes every pod, or those called `name`. One that fails does not keep the others."""

        def attempt() -> None:
            pods = [pod for pod in self._call("ListPodSandbox").items if name in (None, pod.metadata.name)]
            with ThreadPoolExecutor(8) as pool:
                self._kill({pod.id for pod in pods}, pool)
                failures = tuple(filter(None, pool.map(self._remove, pods)))
            if failures:
                cause = f"the container runtime did not remove {len(failures)} of its pods"
                fix = "read the runtime's log, then run again"
                raise waiting.NotYet(cause, code="PodsLeft", fix=fix, detail=failures)

        try:
            waiting.until(attempt, timeout=math.inf, interval=0.5, tries=_REMOVE_TRIES)
        except DeadlineError as error:
            raise CriError(error.problems[0], "UNKNOWN", error.problems[0].detail[0]) from None

    def _kill(self, sandboxes: set[str], pool: ThreadPoolExecutor) -> None:
        """To stop a pod, containerd kills its containers, but CRI-O waits for them until the call's own deadline."""
        with suppress(CriError):  # Stopping the pod will tell.
            wait([pool.submit(self.stop, c, 0) for c in self.containers() if c.sandbox in sandboxes and not c.exited])

    def _remove(self, pod: Any) -> str:
        try:
            self._call("StopPodSandbox", _STOP_SECONDS, id=pod.id)
            self._call("RemovePodSandbox", _STOP_SECONDS, id=pod.id)
        except CriError as error:
            if error.status != "NOT_FOUND":
                return f"{pod.metadata.namespace}/{pod.metadata.name}: {error.reason}"
        return ""

    @cached_property
    def _channel(self) -> "Channel":
        from joinctl.host.cri_wire import CRI

        return CRI.at_socket(self.socket.removeprefix("unix://"))

    def _call(self, method: str, limit: float | None = None, /, **fields: Any) -> Any:
        from joinctl.host.rpc import Failed

        try:
            return self._channel.call(method, fields, deadlines.kubelet(limit or self._timeout), cancellable=True)
        except Failed as error:
            reason = (error.status == "UNAVAILABLE" and _refusal(self.socket)) or str(error)
            raise CriError(self._problem(error.status, reason), error.status, reason) from None

    def _problem(self, status: str, reason: str) -> Problem:
        if status == "UNIMPLEMENTED":
            return Problem(
                code="CRIDisabled",
                cause=f"the container runtime at {self.socket} runs, but does not serve CRI v1: {reason}",
                fix="take CRI out of disabled_plugins in /etc/containerd/config.toml and restart containerd; "
                "if it is not there, `ctr plugins ls` and containerd's log say why the plugin did not load",
            )
        cause = f"the container runtime at {self.socket} does not work: {reason}"
        return Problem(code="CRI", cause=cause, fix="start the runtime, or give its socket with --cri-socket")


def _mapping(pairs: Any) -> dict[str, str]:
    return {pair.key: pair.value for pair in pairs}


def _info(answer: Any, key: str) -> Json:
    """A verbose answer's details, whose format is each runtime's own."""
    try:
        value = json.loads(_mapping(answer.info).get(key, "{}"))
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _container(message: Any) -> Container:
    labels = _mapping(message.labels)
    return Container(
        id=message.id,
        name=message.metadata.name,
        pod=labels.get("io.kubernetes.pod.name", ""),
        namespace=labels.get("io.kubernetes.pod.namespace", ""),
        pod_uid=labels.get("io.kubernetes.pod.uid", ""),
        attempt=message.metadata.attempt,
        created=message.created_at / 1e9,
        running=message.state == _RUNNING,
        exited=message.state == _EXITED,
        sandbox=message.sandbox,
        image=message.image.image,
    )
