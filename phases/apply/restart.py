"""The phases of `joinctl restart`."""

from functools import partial

from joinctl.change.decide.restart import Restart, RestartRequest, decide
from joinctl.engine.graph import Condition, Phase
from joinctl.phases.change import quorum
from joinctl.phases.change.run import ChangeRun, ChangeWorkflow

RestartRun = ChangeRun[RestartRequest, Restart]


def _prepare(run: RestartRun) -> None:
    """With no file to put back there is no change to finish or undo, so the steps are noted where nothing looks."""
    if run.change.loads_edits:
        run.begin()
    else:
        run.prepare(run.layout.run / "restart-steps.json")
        run.changes.unless_dry_run(run.journal.close)


def _restart(run: RestartRun) -> None:
    if run.change.is_new_kubelet:
        run.changes.unless_dry_run(partial(quorum.hand_over, run.observed.installed, run.machine))
    _prepare(run)
    for place, step in enumerate(run.change.steps):
        run.rollout.change(step, later=run.change.restarts[place:])
    # No commit, which would take the place of the change that `rollback` undoes.
    run.changes.unless_dry_run(run.journal.close)
    run.changes.unless_dry_run(run.report_files)


RESTART = ChangeWorkflow[RestartRequest, Restart](
    name="restart",
    decide=decide,
    start=ChangeRun.decide,
    finish=lambda _run: None,
    phases=(
        Phase(
            name="lease",
            help="Wait until no other control plane is changing",
            run=ChangeRun.take_lease,
            when=Condition("on a control plane", lambda run: run.observed.installed.is_control_plane),
        ),
        Phase(name="components", help="Restart each, and wait until it serves", run=_restart, after=("lease",)),
    ),
)
