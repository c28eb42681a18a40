"""apply's phases."""

from collections.abc import Callable, Sequence
from functools import partial

from joinctl.cluster.api import Forbidden, path, path_of
from joinctl.components.kubelet import Kubelet
from joinctl.drift.deltas import Delta
from joinctl.drift.pending import Pending
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.node.plan import KUBELET, NodePlan
from joinctl.objects.core import describe
from joinctl.objects.revisions import SHARED
from joinctl.phases.apply.objects import Objects
from joinctl.phases.apply.rollout import ORDER, Rollout
from joinctl.phases.apply.turn import Turn
from joinctl.phases.common.preflight import Preflight


def check(
    preflight: Preflight, plan: NodePlan, items: Sequence[Pending], deltas: Sequence[Delta], objects: Objects
) -> None:
    """The API server tries each change of an object without storing it."""
    if restarted := {item.part for item in items if item.restarts}:
        preflight.check_host(plan, (), url=plan.cp.shared_url, own=True, own_data=True)
        preflight.pull(plan.images(*(name for name in plan.pods if name in restarted)))
    if api := objects.connect() if deltas else None:
        for delta in deltas:
            if live := api.get(path_of(delta.new)):
                try:
                    api.clock.until(partial(objects.try_out, api, delta.onto(live)), timeout=api.timeout)
                except Forbidden as error:
                    cause = f"this node's credentials may not make this change to {describe(live)}: {error}"
                    fix = "give --kubeconfig with credentials that may, or make that change with kubectl first"
                    raise Forbidden(Problem(code="Forbidden", cause=cause, fix=fix)) from None


def take_turn(turn: Turn, changes: Changes) -> None:
    changes.unless_dry_run(turn.take)


def change(component: str, items: Sequence[Pending], rollout: Rollout, turn: Turn) -> None:
    """A component reads a new certificate by itself, so that alone restarts nothing."""
    turn.check()
    own, restarting = [item for item in items if item.part == component], {each.part for each in items if each.restarts}
    restart = component in restarting
    if restart and component != KUBELET and KUBELET in restarting and any(Kubelet(rollout.machine).not_running()):
        change(KUBELET, items, rollout, turn)
    later = restarting.intersection(ORDER[ORDER.index(component) :])
    rollout.change(component, [want for item in own for want in item.wants], restart=restart, later=later)
    if component == "kube-apiserver" and own and not restart:
        rollout.changes.unless_dry_run(lambda: rollout.wait_for_certificate(component))


def change_node(name: str, deltas: Callable[[Json | None], list[Delta]], objects: Objects) -> None:
    """By the Node as it is now, since there may have been no API server until a moment ago."""
    api = objects.connect()
    objects.apply(deltas(api.get(path("Node", name)) if api else None))


def upload(deltas: Sequence[Delta], objects: Objects, turn: Turn, *, shared: bool) -> None:
    turn.check()
    objects.apply(delta for delta in deltas if (delta.new["metadata"]["name"] in SHARED) == shared)
