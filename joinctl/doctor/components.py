"""Containers in kube-system that keep crashing or cannot start, as their pods' status shows them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle
from urllib.parse import urlencode

from joinctl.cluster.api import Api, path
from joinctl.doctor.report import some
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.host import logs
from joinctl.objects import slim

_NO_IMAGE = ("ImagePullBackOff", *logs.PULL_FAILURES)
_NOT_STARTING = ("CreateContainerConfigError", "CreateContainerError")
_REBOOTED = ("Unknown", "ContainerStatusUnknown")  # CRI-O removes the containers of an earlier boot.
_SAMPLE = 20


@dataclass(frozen=True, kw_only=True)
class Failing:
    """One container of one workload, in all the pods where it fails in the same way."""

    pods: list[str]
    status: Json  # In the first of them.
    static: bool

    @property
    def waiting(self) -> Json:
        return self.status["state"].get("waiting") or {}

    @property
    def end(self) -> Json:
        return self.status["state"].get("terminated") or self.status.get("lastState", {}).get("terminated") or {}


def unready_pods(api: Api) -> Iterator[Json]:
    """Those that may be failing. A large cluster has several for each node, and the server cannot select by readiness.

    So its table says which to read. Of one workload's pods in one state, a few are read and the rest taken to be alike.
    """
    pods, groups = path("Pod", namespace="kube-system"), dict[tuple[str, ...], list[str]]()
    for name, ready, state, *_ in api.rows(pods, fieldSelector="status.phase!=Succeeded,status.phase!=Failed"):
        if len({*ready.split("/")}) > 1:
            groups.setdefault((name.rpartition("-")[0], ready, state), []).append(name)
    for names in groups.values():
        yield from (read := [slim.pod(pod) for name in names[:_SAMPLE] if (pod := api.get(f"{pods}/{name}"))])
        for name, like in zip(names[_SAMPLE:], cycle(read)):
            yield like | {"metadata": like["metadata"] | {"name": name}}


def failing(pods: Iterable[Json]) -> list[Failing]:
    groups: dict[tuple[str, str, bool], Failing] = {}
    for pod in pods:
        metadata = pod["metadata"]
        owner = next(iter(metadata.get("ownerReferences") or []), {"kind": "Pod", "name": metadata["name"]})
        for status in _failing_containers(pod):
            found = Failing(pods=[], status=status, static=owner["kind"] == "Node")
            key = (owner["name"], status["name"], found.waiting.get("reason") in _NO_IMAGE + _NOT_STARTING)
            groups.setdefault(key, found).pods.append(metadata["name"])
    return list(groups.values())


def problem(found: Failing, log: Iterable[str]) -> Problem:
    name, reason = found.status["name"], found.waiting.get("reason")
    who, said = f"{name} in {some(found.pods)}", ((found.waiting.get("message") or reason or "").strip(),)
    if reason in _NO_IMAGE:
        cause = f"cannot pull {found.status.get('image')} for {who}"
        return Problem(code="ImagePull", cause=cause, fix=logs.pull_fix(f"{reason} {said[0]}"), detail=said)
    if reason in _NOT_STARTING:
        fix = f"see `kubectl -n kube-system describe pod {found.pods[0]}`"
        return Problem(code="ComponentNotStarting", cause=f"the kubelet cannot start {who}", fix=fix, detail=said)
    how = "for lack of memory" if found.end.get("reason") == "OOMKilled" else f"with status {found.end.get('exitCode')}"
    detail = logs.telling(log) or logs.telling(found.end.get("message", "").splitlines())
    crash = logs.crash(name, f"{who} keeps crashing, last {how}", detail)
    if found.static or crash.code == "DiskFull":
        return crash
    return replace(crash, fix=f"see `kubectl -n kube-system logs --previous {found.pods[0]} -c {name}`")


def log(api: Api, found: Failing) -> list[str]:
    """Empty if it never ran, or if the node's kubelet does not answer; the finding stands without it."""
    previous = "terminated" not in found.status["state"]
    options = {"previous": str(previous).lower(), "tailLines": 1000, "timestamps": "true"}
    target = (
        f"{path('Pod', found.pods[0], 'kube-system')}/log?{urlencode({'container': found.status['name'], **options})}"
    )
    with suppress(NotYet, JoinctlError):
        if found.end and (answer := api.transport.request("GET", target, timeout=5)).status == 200:
            return logs.from_container(answer.body, logs.moment(found.end.get("finishedAt") or ""))
    return []


def _failing_containers(pod: Json) -> Iterator[Json]:
    status = pod.get("status", {})
    if pod["metadata"].get("deletionTimestamp") or status.get("phase") in ("Succeeded", "Failed"):
        return
    for container in [*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])]:
        state = container.get("state") or {}
        stuck = state.get("waiting", {}).get("reason") in ("CrashLoopBackOff", *_NO_IMAGE, *_NOT_STARTING)
        # Between two back-offs it shows as just ended, or as running again without being ready.
        end = state.get("terminated") or container.get("lastState", {}).get("terminated") or {}
        crashed = end.get("exitCode") and end.get("reason") not in _REBOOTED
        if state and (stuck or (crashed and container.get("restartCount", 0) >= 2 and not container.get("ready"))):
            yield container
