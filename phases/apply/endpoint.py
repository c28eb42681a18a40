"""The phases of `joinctl apply` that take a node through the stages of a new endpoint."""

from collections.abc import Callable
from functools import partial

from joinctl.change import stages
from joinctl.change.decide.apply import Apply, ApplyRequest
from joinctl.change.endpoint import Switch
from joinctl.change.model import steps_of
from joinctl.change.stages import Progress, Stage
from joinctl.engine.graph import Condition, Phase
from joinctl.engine.journal_record import Notes
from joinctl.engine.waiting import NotYet
from joinctl.errors import PreflightError
from joinctl.inputs.cluster import try_endpoint
from joinctl.phases.change.run import ChangeRun

ApplyRun = ChangeRun[ApplyRequest, Apply]


def _reach(run: ApplyRun, switch: Switch) -> None:
    """Every stage tries the address, since each can be run alone. A virtual IP takes a moment to come up."""

    def probe() -> None:
        if problem := try_endpoint(run.machine, switch.server, by_name=not switch.waits_for):
            if problem.code != "EndpointUnreachable":
                raise PreflightError(problem)
            raise NotYet(problem.cause, code=problem.code, fix=problem.fix)

    timeout = run.change.timeouts.kubernetes_api_call
    run.changes.unless_dry_run(partial(run.machine.clock.until, probe, timeout=timeout, interval=0.5))


def _publish(run: ApplyRun, switch: Switch) -> None:
    _reach(run, switch)
    run.objects.apply(switch.publishes, {})


def _follow(run: ApplyRun, switch: Switch) -> None:
    """A pod that serves the address may have mounted admin.conf, and so be restarted on the way."""
    for step in steps_of((each for each in switch.files if each.wants), Notes()):
        _reach(run, switch)
        run.rollout.change(step)
        run.restart_mounters(step.wants)
    _reach(run, switch)
    run.objects.restart_own_proxy(run.observed.installed.name)  # Only now that this node has tried the address.


def _phase(
    stage: Stage, work: Callable[[ApplyRun, Switch], None], after: str, text: str, is_due: Callable[[Switch], object]
) -> Phase[ApplyRun]:
    return Phase(
        name=f"endpoint/{stage.name}",
        help=stage.does,
        run=lambda run: run.change.switch and work(run, run.change.switch),
        after=(after,),
        when=Condition(text, lambda run: bool(run.change.switch and is_due(run.change.switch))),
    )


NAME = _phase(stages.NAME, _reach, "static-pods", "with a new endpoint", lambda switch: True)
PUBLISH = _phase(
    stages.PUBLISH, _publish, "upload-config", "once every control plane has its name", lambda switch: switch.publishes
)
FOLLOW = _phase(stages.FOLLOW, _follow, PUBLISH.name, "once it is published", lambda switch: switch.follows)


def marks(run: ApplyRun) -> dict[str, str]:
    switch = run.change.switch
    return switch.follows.mark if switch and switch.follows and FOLLOW.name in run.selection.chosen else {}


def conclude(run: ApplyRun, switch: Switch) -> None:
    """Says what is next. A worker may not list the other Nodes."""
    address, left = switch.server.removeprefix("https://"), None
    lines = [f"This node uses the endpoint {address}."]
    if switch.waits_for:
        lines, left = [f"This control plane is ready for {address}."], Progress(address, stages.NAME, switch.waits_for)
    elif run.change.plan.spec.control_plane:
        left = stages.following(switch.follows, run.now().ask.nodes())
        lines.append("Copy admin.conf anew, and change the address wherever else it stands, as in a CNI or user data.")
    run.report.result["endpointChange"] = {
        "server": switch.server,
        "stage": (stages.NAME if switch.waits_for else stages.FOLLOW).name,
        "nodesLeft": list(left.nodes if left else ()) if run.change.plan.spec.control_plane else None,
    }
    run.report.text = "\n".join([*lines, *([f"Next: {left.problem().fix}."] if left else [])])
