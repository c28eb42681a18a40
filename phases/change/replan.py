"""The phases that apply, adopt and upgrade share, since each takes the node to a plan."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

from joinctl.change import guards, replan
from joinctl.change.model import ORDER, Step
from joinctl.change.replan import Replan
from joinctl.components import certificates
from joinctl.components.kubelet import Kubelet
from joinctl.config.control_plane import API_SERVER
from joinctl.engine.graph import Condition, Phase
from joinctl.errors import DeadlineError
from joinctl.node.plan import KUBELET, NodePlan
from joinctl.objects import revisions
from joinctl.phases.change.run import ChangeRun
from joinctl.phases.common.preflight import Preflight
from joinctl.validation.review import Review

P = TypeVar("P", bound=Replan)


def has_step(component: str, text: str) -> Condition[ChangeRun[Any, Any]]:
    return Condition(text, lambda run: run.change.step(component) is not None)


def preflight_of(run: ChangeRun[Any, P], plan: NodePlan) -> Preflight:
    given = (run.observed.installed, plan.cp.cluster.version, run.selection, run.changes, run.report)
    return Preflight(run.machine, plan.spec, lambda: plan.host, *given)


def change_component(component: str, run: ChangeRun[Any, P], step: Step | None = None) -> None:
    """A component reads a new certificate by itself, so that alone restarts nothing."""
    step, restarts = step or run.change.step(component) or Step(component), run.change.restarts
    if step.restart and component != KUBELET and KUBELET in restarts and any(Kubelet(run.machine).not_running()):
        change_component(KUBELET, run)
    run.rollout.change(step, later={*restarts}.intersection(ORDER[ORDER.index(component) :]))
    if component == API_SERVER and step.wants and not step.restart:
        run.changes.unless_dry_run(partial(wait_for_certificates, component, run))


def _extra_steps(run: ChangeRun[Any, P]) -> list[Step]:
    return [step for step in run.change.steps if step.component not in ORDER]


def extra_pods_phase(*, after: str) -> Phase[ChangeRun[Any, Any]]:
    def change(run: ChangeRun[Any, P]) -> None:
        """One that goes comes last, since a new one may take over its job."""
        for step in sorted(_extra_steps(run), key=lambda step: step.component not in run.change.plan.extra_pods):
            run.rollout.change(step)

    return Phase(
        name=replan.EXTRA_PODS,
        help="Add, replace and remove the patch folder's extra static pods, and wait until they run",
        run=change,
        after=(after,),
        when=Condition("if they differ", lambda run: bool(_extra_steps(run))),
    )


def wait_for_certificates(component: str, run: ChangeRun[Any, Any]) -> None:
    """One that does not take them up by itself is restarted, if that is safe."""
    try:
        certificates.wait_until_presented(run.rollout.component(component))
    except DeadlineError:
        now = run.now()
        guards.check_restart(now, component, now.pod(component), review := Review(run.request.ignored))
        for refusal in review.refusals:
            raise refusal from None
        run.rollout.change(Step(component, restart=True))
        certificates.wait_until_presented(run.rollout.component(component))


def change_node(run: ChangeRun[Any, P]) -> None:
    """By the Node as it is now, since there may have been no API server until a moment ago."""
    now = run.now()
    run.objects.apply(replan.node_deltas(now, run.change), {})
    run.node_is_changed = not now.ask.unreachable()


def store(run: ChangeRun[Any, P], *, with_node: bool, marks: Mapping[str, str] | None = None) -> None:
    """Has the node remember its plan, and commits. `marks` are for the Node, and say which stages it has reached."""
    if run.observed.installed.changing:
        run.objects.await_add_ons()
    if run.changes.dry_run:
        return
    record, is_whole = replan.record(run.now(), run.change, with_node=with_node)
    file, node = record.file(run.layout.remembered), run.observed.node or (run.now().node if marks else None)
    if not run.report.result["alreadyDone"]:
        run.changes.apply(file)
    elif run.changes.read(file.path) != file.content:
        run.machine.disk.make(file)
    uploaded = {new["metadata"]["name"]: new for _, new in run.journal.notes.objects}
    followed = [uploaded.get(name, each) for name, each in run.change.shared.items() if name in revisions.SHARED]
    if is_whole and node and revisions.is_tracked(node, followed):
        marks = revisions.annotations(followed) | {**(marks or {})}
    if node and marks:
        run.objects.mark_followed(node, marks)
    run.commit()
