"""DaemonSets that run on no node."""

from collections.abc import Iterable, Sequence

from joinctl.doctor.report import some
from joinctl.doctor.scheduling import Obstacle, distance, obstacles
from joinctl.engine.wants import Json
from joinctl.errors import Problem

# The DaemonSet controller adds these to every pod. `not-ready:NoSchedule` is not among them.
_IMPLIED = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}
_GROUPS_SHOWN = 4


def unplaced(daemon_set: Json, nodes: Iterable[Json]) -> Problem | None:
    """Why no node fits, or None if one does. It is only a warning if the set seems meant for other kinds of node."""
    spec = daemon_set["spec"]["template"]["spec"]
    implied = _IMPLIED | ({"network-unavailable": "NoSchedule"} if spec.get("hostNetwork") else {})
    added = [{"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": how} for key, how in implied.items()]
    spec = spec | {"tolerations": [*(spec.get("tolerations") or []), *added]}
    groups: dict[tuple[Obstacle, ...], list[str]] = {}
    for node in nodes:
        groups.setdefault(obstacles(spec, node), []).append(node["metadata"]["name"])
    if () in groups or not groups:
        return None
    nearest, *others = sorted(groups, key=distance)
    return Problem(
        code="DaemonSetNowhere",
        cause=f"{_named(daemon_set)} runs on no node; on {some(groups[nearest])}, {_reasons(nearest)}",
        fix="; ".join(obstacle.fix for obstacle in nearest),
        detail=tuple(f"on {some(groups[found])}, {_reasons(found)}" for found in others[:_GROUPS_SHOWN]),
        warning=not all(obstacle.slip for obstacle in nearest),
    )


def not_running(daemon_set: Json, pods: Sequence[Json], refusals: Sequence[Json]) -> Problem | None:
    """For a set that fits somewhere. `refusals` are its FailedCreate events."""
    metadata = daemon_set["metadata"]
    statuses = [status for pod in pods for status in pod.get("status", {}).get("containerStatuses") or []]
    if any("running" in status.get("state", {}) for status in statuses):
        return None
    if pods:
        reason, fix = f"{pods[0]['metadata']['name']} {_state(pods[0])}", f"describe pod {pods[0]['metadata']['name']}"
    else:
        latest = max(refusals, key=lambda event: event.get("lastTimestamp") or "", default={})
        reason = latest.get("message") or "it has no pods; is kube-controller-manager running?"
        fix = f"describe daemonset {metadata['name']}"
    return Problem(
        code="DaemonSetNowhere",
        cause=f"{_named(daemon_set)} runs on no node: {reason}",
        fix=f"see `kubectl -n {metadata['namespace']} {fix}`",
    )


def _state(pod: Json) -> str:
    status = pod.get("status", {})
    for condition in status.get("conditions") or []:
        if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
            return f"cannot be scheduled: {condition.get('message', '')}"
    for container in [*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])]:
        state = container.get("state", {})
        if waiting := state.get("waiting"):
            return "waits: " + ": ".join(filter(None, (waiting.get("reason"), waiting.get("message")))).strip()
        if code := state.get("terminated", {}).get("exitCode"):
            return f"ended with status {code}"
    return f"is {status.get('phase', 'Pending')}" + (f": {status['message']}" if status.get("message") else "")


def _named(daemon_set: Json) -> str:
    return "the DaemonSet {namespace}/{name}".format(**daemon_set["metadata"])


def _reasons(found: tuple[Obstacle, ...]) -> str:
    return "; ".join(obstacle.reason for obstacle in found)
