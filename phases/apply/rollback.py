"""The phases of `joinctl rollback`."""

from joinctl.change.decide.rollback import WayBack, decide
from joinctl.change.model import Request
from joinctl.engine.graph import Condition, Phase
from joinctl.phases.change.run import ChangeRun, ChangeWorkflow
from joinctl.phases.change.way_back import take_back

RollbackRun = ChangeRun[Request, WayBack]


def _start(run: RollbackRun) -> None:
    def reopen() -> None:
        """If this run is cut short too, the next apply or rollback finds it unfinished."""
        if run.journal.path != run.layout.journal:
            run.machine.disk.move(run.journal.path, run.layout.journal)
            run.journal.path = run.layout.journal

    run.decide()
    run.prepare(run.change.journal)
    run.changes.before_first = reopen


ROLLBACK = ChangeWorkflow[Request, WayBack](
    name="rollback",
    decide=decide,
    start=_start,
    finish=lambda run: None,
    phases=(
        Phase(
            name="lease",
            help="Wait until no other control plane is changing",
            run=ChangeRun.take_lease,
            when=Condition("on a control plane", lambda run: run.observed.installed.is_control_plane),
        ),
        Phase(
            name="put-back",
            help="Put back each component's files and wait until it serves, then the API objects",
            run=lambda run: take_back(run, run.change),
            after=("lease",),
        ),
    ),
)
