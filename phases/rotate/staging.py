"""Moves the cluster's record on by one stage at a time, and takes this node there with a bare `apply`."""

from dataclasses import replace
from functools import partial

from joinctl.change import showing, stages
from joinctl.change.decide import apply
from joinctl.change.decide.rotate import Rotate, RotateRequest
from joinctl.change.rotation import copies, progress
from joinctl.change.rotation.progress import Standing
from joinctl.change.stages import Stage
from joinctl.cluster import rotation_record
from joinctl.engine import runner
from joinctl.engine.graph import Selection
from joinctl.inputs import observe
from joinctl.objects.rotation import ENCRYPTION, Rotation
from joinctl.phases.apply import APPLY
from joinctl.phases.change.run import ChangeRun
from joinctl.phases.rotate import proof, stale

RotateRun = ChangeRun[RotateRequest, Rotate]


def start(run: RotateRun) -> None:
    """A stage that was cut short here comes first, since the API server may be down until that is done."""
    observed = observe.live(run.machine, run.kubeconfig)
    if copies.is_a_stage(observed.journal):
        run.changes.act("finish the stage that was cut short on this node", partial(_apply_here, run))
    run.change = run.examine().allowed()
    run.report.result |= run.change.result | showing.as_json(run.change.pending)
    if run.change.pending:  # Without a change on this node, there may still be the cluster's part to do.
        run.confirm(run.change.pending, run.report.result)
    run.prepare(run.layout.run / "rotation-steps.json")  # The record is in no journal: --abort is its way back.


def begin(run: RotateRun) -> None:
    """Also for a run that was killed between the record and what follows from it."""
    assert run.change.rotation
    store(run, run.change.rotation)


def standing(run: RotateRun) -> Standing | None:
    rotation = run.change.rotation
    return progress.standing(run.now(run.change.timeouts.kubernetes_api_call), rotation) if rotation else None


def is_due(stage: Stage, run: RotateRun) -> bool:
    if not (found := standing(run)):
        return False
    if found.rotation.stage == stage.name:
        return run.observed.installed.name in found.pending
    table = progress.table_of(found.rotation)
    is_next = not found.pending and table.index(found.stage) + 1 == table.index(stage)
    return is_next and (run.request.finish or not found.awaits_finish)


def take(stage: Stage, run: RotateRun) -> None:
    rotation = run.change.rotation
    assert rotation
    if rotation.stage != stage.name:
        if stage in (stages.WRITE, stages.SIGN):
            proof.wait_until_trusted(run, rotation)
        if stage is stages.SIGN and rotation.subject == "ca":
            rotation = replace(rotation, since=stale.stamp(run))
        if stage is stages.DROP and rotation.subject != ENCRYPTION:
            _ask_to_drop(run, rotation)
        store(run, replace(rotation, stage=stage.name))
    run.changes.act(f"take this node through the stage {stage.name}", partial(_apply_here, run))


def store(run: RotateRun, rotation: Rotation | None) -> None:
    """The record, and then what the cluster publishes because of it. None ends the rotation."""
    if rotation != (was := run.change.stored):
        what = f"store the stage {rotation.stage} of {progress.title(rotation)}" if rotation else "remove the record"
        run.changes.unless_dry_run(partial(run.lease.take, run.observed.installed.name))
        run.changes.act(what, lambda: rotation_record.store(run.objects.api(), was, rotation))
        run.lease.release()
        run.change = replace(run.change, stored=rotation, rotation=rotation)
    if rotation:
        rotation_record.publish(run.objects.api(), run.changes, rotation)


def _ask_to_drop(run: RotateRun, rotation: Rotation) -> None:
    found = standing(run)
    breakage = stale.breakage(run, rotation, found.away if found else ())
    run.report.result["wouldBreak"] = breakage.as_json()
    run.report.say(*breakage.problems())
    last = run.request.of_node(replace(rotation, stage=stages.DROP.name))
    run.confirm(apply.decide(observe.live(run.machine, run.kubeconfig), last).allowed().pending, run.report.result)


def _apply_here(run: RotateRun) -> None:
    """The operator has agreed to the stages, so it does not ask again."""
    every = Selection(chosen=frozenset(phase.name for phase in APPLY.phases))
    own = ChangeRun(replace(APPLY, waits_for_api=True), run.request.of_node(), every, run.machine, run.kubeconfig)
    own.report.remarks = run.report.remarks

    def undo() -> None:
        own.changes.undo()
        run.report.result |= {key: True for key in own.report.result if key == "rolledBack"}

    run.changes.on_failure(undo)
    own.start()
    runner.run(APPLY, every.chosen, own, overlap=False)
    own.finish()
