"""The phases of `joinctl encryption enable` and `rotate`, `joinctl certs rotate`, and a CA's renewal."""

from functools import partial

from joinctl.change import stages
from joinctl.change.decide.rotate import Rotate, RotateRequest, decide, decide_files
from joinctl.change.stages import Stage
from joinctl.engine.graph import Condition, Phase, in_turn
from joinctl.objects.rotation import ENCRYPTION
from joinctl.phases.change.run import ChangeRun, ChangeWorkflow
from joinctl.phases.rotate import ending, expired, rewrite, staging
from joinctl.phases.rotate.staging import RotateRun

RotateWorkflow = ChangeWorkflow[RotateRequest, Rotate]
_UNDER_WAY = Condition[RotateRun]("unless there is nothing to do", lambda run: bool(run.change.rotation))


def workflow(name: str, subject: str, *, is_renewal: bool = False) -> RotateWorkflow:
    """One phase a stage. Each waits for the other nodes by doing nothing, so a run goes as far as it can."""
    phases = [Phase(name="begin", help="Tell the cluster what is wanted", run=staging.begin, when=_UNDER_WAY)]
    for stage in stages.of_key(subject, is_renewal=is_renewal):
        phases += [ending.ADD_ONS] * (stage is stages.DROP and subject != ENCRYPTION)
        phases.append(rewrite.PHASE if stage is stages.REWRITE else _phase(stage))
    phases += [*[ending.ADD_ONS] * is_renewal, ending.END]
    start = expired.start if is_renewal else staging.start
    return RotateWorkflow(
        name=name,
        decide=decide,
        plans=True,
        waits_for_api=True,
        start=start,
        finish=ending.conclude,
        phases=in_turn(*phases),
    )


def _phase(stage: Stage) -> Phase[RotateRun]:
    when = Condition[RotateRun]("once every node has reached the stage before", partial(staging.is_due, stage))
    return Phase(name=stage.name, help=stage.does, run=partial(staging.take, stage), when=when)


WRITE_ONLY = RotateWorkflow(
    name="renew",
    decide=decide_files,
    start=ChangeRun.decide,
    finish=expired.conclude_files,
    phases=(
        Phase(
            name="write", help="Write the CA's new certificate", run=lambda run: run.changes.apply(*run.change.files)
        ),
    ),
)
