"""Waits until a changed Deployment or DaemonSet has rolled out, and stops early if its new pods keep failing."""

from collections.abc import Callable
from dataclasses import dataclass, field

from joinctl.cluster.api import Api, path, path_of
from joinctl.doctor import components
from joinctl.engine import events
from joinctl.engine.waiting import Clock, NotYet
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.host import deadlines
from joinctl.objects.core import describe

_SETTLED = 5  # kube-proxy has no probe, so it is ready until it ends.
_STALLED = 15
_FAILING = 12  # The kubelet tries again after 10 s, and one failed pull or start may be a passing fault.
_COUNTS = {  # Wanted, updated, in all, and available.
    "Deployment": ("", "updatedReplicas", "replicas", "availableReplicas"),
    "DaemonSet": ("desiredNumberScheduled", "updatedNumberScheduled", "currentNumberScheduled", "numberAvailable"),
}


@dataclass
class AddOnRollout:
    """`before` is the workload as it was stored until this change. `timeout` is for each pod, not for all."""

    before: Json
    old_pods: set[str]
    connect: Callable[[], Api]
    timeout: float
    clock: Clock
    _updated: int = -1
    _state: tuple[object, float] = (None, 0)
    _failing: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, before: Json, api: Api, connect: Callable[[], Api], timeout: float) -> "AddOnRollout":
        return cls(before, {pod["metadata"]["uid"] for pod in _pods(before, api)}, connect, timeout, api.clock)

    def wait(self) -> None:
        """One that had no pod available, as before a pod network is installed, has nothing to prove."""
        spec, (*_, available) = self.before["spec"], _counts(self.before)
        if available and not spec.get("paused") and spec.get("updateStrategy", {}).get("type") != "OnDelete":
            while not self.clock.until(self._advance, timeout=self.timeout, interval=0.5):
                pass

    def _advance(self) -> bool:
        """Returns once one more pod is updated, and says whether that was all."""
        api, name = self.connect(), describe(self.before)
        live = api.get(path_of(self.before)) or self.before
        wanted, updated, present, available = counts = _counts(live)
        is_seen = live.get("status", {}).get("observedGeneration", 0) >= live["metadata"]["generation"]
        if self._state[0] != (counts, is_seen):
            self._state = ((counts, is_seen), self.clock.monotonic())
        steady = self.clock.monotonic() - self._state[1] if is_seen else 0
        is_failing = available < wanted and self._refuse_failures(api)
        if wanted == updated == present == available and steady >= deadlines.component(_SETTLED):
            return True
        had, _, _, had_available = _counts(self.before)
        has_stalled = steady >= deadlines.component(_STALLED) and not is_failing
        if had_available < had and available >= had_available and has_stalled:
            cause = f"{name} has {updated} of {wanted} pods updated, and waits for pods that were down before"
            fix = "bring back or delete the nodes that are not Ready; it then goes on by itself"
            events.warn([Problem(code="NotChecked", cause=cause, fix=fix)] if updated < wanted else [])
            return True
        if is_seen and updated > self._updated:
            self._updated = updated
            return False
        fix = f"see `kubectl -n kube-system describe {live['kind'].lower()} {live['metadata']['name']}`"
        cause = f"{name} has {updated} of {wanted} pods updated, and {available} available"
        raise NotYet(cause, code="ComponentUnhealthy", fix=fix)

    def _refuse_failures(self, api: Api) -> bool:
        """Whether a new pod is failing. Raises once it has for a while."""
        found = components.failing(
            pod for pod in _pods(self.before, api) if pod["metadata"]["uid"] not in self.old_pods
        )
        for each in found:
            since = self._failing.setdefault(each.pods[0], self.clock.monotonic())
            if self.clock.monotonic() - since > deadlines.component(_FAILING):
                raise JoinctlError(components.problem(each, components.log(api, each)))
        return bool(found)


def _pods(workload: Json, api: Api) -> list[Json]:
    selector = ",".join(map("=".join, workload["spec"]["selector"].get("matchLabels", {}).items()))
    return api.items(path("Pod", namespace=workload["metadata"]["namespace"]), labelSelector=selector)


def _counts(workload: Json) -> tuple[int, int, int, int]:
    wanted, updated, present, available = (workload.get("status", {}).get(key, 0) for key in _COUNTS[workload["kind"]])
    return workload["spec"].get("replicas", wanted), updated, present, available
