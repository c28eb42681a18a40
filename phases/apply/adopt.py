"""The phases of `joinctl adopt`."""

from functools import partial
from pathlib import Path

from joinctl.change.decide.adopt import AdoptRequest, decide
from joinctl.change.replan import Replan
from joinctl.engine.compare import compare
from joinctl.engine.graph import Condition, Phase
from joinctl.engine.wants import File
from joinctl.phases.change import replan
from joinctl.phases.change.run import ChangeRun, ChangeWorkflow

AdoptRun = ChangeRun[AdoptRequest, Replan]


def _write_patches(run: AdoptRun) -> None:
    """They are the operator's, so they stay out of the journal, and no rollback takes them away."""
    folder, disk = run.request.folder or Path(), run.machine.disk
    for change in compare(
        (File(path=folder / each.path, content=each.data) for each in run.change.plan.adopted.files), disk.look
    ):
        run.changes.act(change.what, partial(disk.make, change.want))


def _record(run: AdoptRun) -> None:
    for step in run.change.steps:
        run.rollout.change(step)


ADOPT = ChangeWorkflow[AdoptRequest, Replan](
    name="adopt",
    decide=decide,
    plans=True,
    finish=lambda run: replan.store(run, with_node=not run.observed.ask.unreachable()),
    phases=(
        Phase(
            name="write-patches",
            help="Write the hand edits as patches",
            run=_write_patches,
            when=Condition("with --write-patches", lambda run: run.request.folder is not None),
        ),
        Phase(
            name="record", help="Store what this node is, with its hand edits", run=_record, after=("write-patches",)
        ),
    ),
)
