"""Whether the control plane is at work. A pod's status can be out of date, but a Lease that is renewed cannot."""

from collections.abc import Iterator, Sequence

from joinctl.config.control_plane import COMPONENTS, PODS
from joinctl.doctor.report import some
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.host import logs

ELECTED = {
    "kube-controller-manager": "no node is watched, and no workload gets its pods",
    "kube-scheduler": "new pods stay Pending",
}
# A kubelet shows its static pods, and finds them ready, some time after they start.
_GRACE_SECONDS = 120


def is_held(lease: Json | None, now: float) -> bool:
    spec = (lease or {}).get("spec") or {}
    held = spec.get("holderIdentity") and spec.get("renewTime")
    return bool(held) and abs(_age(spec["renewTime"], now)) <= spec.get("leaseDurationSeconds", 0)


def has_usual_lease(component: str, lease: Json | None, pods: Sequence[Json]) -> bool:
    """Unless all of its pods are told otherwise, in flags or perhaps in a file."""
    others = ("--leader-elect=false", "--leader-elect-resource-name", *([] if lease else ["--config"]))
    containers = [pod["spec"]["containers"][0] for pod in pods if component_of(pod) == component]
    words = [[*each.get("command", []), *each.get("args", [])] for each in containers]
    return not words or not all(any(word.startswith(others) for word in each) for each in words)


def leaderless(component: str, lease: Json | None, pods: Sequence[Json]) -> Problem:
    spec = (lease or {}).get("spec") or {}
    renewed = f"was last renewed at {spec['renewTime'][:19]}Z" if spec.get("renewTime") else "has never been taken"
    hosts = [pod["spec"]["nodeName"] for pod in pods if component_of(pod) == component]
    shown = f"; a pod of it is listed on {some(hosts)}" if hosts else ""
    return Problem(
        code="NoLeader",
        cause=f"no {component} is at work, so {ELECTED[component]}: its Lease {renewed}{shown}",
        fix="run `joinctl doctor` on each control plane; one that has just started takes over within a minute",
    )


def silent(node: Json, lease: Json | None, now: float) -> Iterator[Problem]:
    """Only the controller manager marks a Node as not Ready, so without one the Node would look well for good."""
    if lease and is_ready(node) and not is_held(lease, now):
        name = node["metadata"]["name"]
        cause = f"the kubelet of {name} has stopped reporting, so the status of its Node and its pods is out of date"
        yield Problem(code="NodeSilent", cause=cause, fix=f"run `joinctl doctor` on {name}", warning=True)


def absent(node: Json, pods: Sequence[Json], now: float, *, stacked: bool) -> Iterator[Problem]:
    """The components that a control plane with static pods does not run."""
    name = node["metadata"]["name"]
    own = _on(name, pods)
    if own.keys().isdisjoint(COMPONENTS) or ready(node).get("status") == "Unknown":
        return
    for component in unready(name, pods, stacked=stacked):
        state = ready(own.get(component, {}))
        since = state.get("lastTransitionTime") or own.get(component, node)["metadata"]["creationTimestamp"]
        if _age(since, now) > _GRACE_SECONDS:
            cause = f"the control plane {name} has no {'ready ' if component in own else ''}{component} pod"
            yield Problem(code="ComponentAbsent", cause=cause, fix=f"run `joinctl doctor` on {name}", warning=True)


def unready(name: str, pods: Sequence[Json], *, stacked: bool) -> list[str]:
    """The components of which that node has no ready pod."""
    own = _on(name, pods)
    return [component for component in (PODS if stacked else COMPONENTS) if not is_ready(own.get(component, {}))]


def component_of(pod: Json) -> str:
    labels = pod["metadata"].get("labels") or {}
    return labels.get("component", "") if labels.get("tier") == "control-plane" and pod["spec"].get("nodeName") else ""


def ready(item: Json) -> Json:
    return next((each for each in item.get("status", {}).get("conditions") or [] if each["type"] == "Ready"), {})


def is_ready(item: Json) -> bool:
    return ready(item).get("status") == "True"


def _on(name: str, pods: Sequence[Json]) -> dict[str, Json]:
    return {component_of(pod): pod for pod in pods if pod["spec"].get("nodeName") == name}


def _age(stamp: str, now: float) -> float:
    return now - logs.moment(stamp)
