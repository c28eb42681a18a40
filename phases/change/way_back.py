"""Carries out the way back from a change, after a failure and for `rollback`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from joinctl.change.decide.rollback import WayBack
from joinctl.engine import events
from joinctl.engine.compare import compare
from joinctl.errors import JoinctlError, Problem

if TYPE_CHECKING:
    from joinctl.phases.change.run import ChangeRun


def take_back(run: "ChangeRun[Any, Any]", change: WayBack) -> None:
    """Components first, since the objects need an API server. Once all is back, the journal has done its job."""
    failures = run.rollout.put_back(change.steps)
    if failures and compare([want for step in change.steps for want in step.wants], run.changes.look):
        raise JoinctlError(*(replace(each, fix=f"{each.fix}; then run `joinctl rollback`") for each in failures))
    run.changes.apply(*change.files)
    if change.objects and (error := run.now().ask.unreachable()):
        cause = f"the files are back, but the API objects are not: {error}"
        fix = "run `joinctl rollback` again once that is mended"
        events.warn([Problem(code="NotApplied", cause=cause, fix=fix)])
    else:
        run.objects.put_back(change.objects)
        run.changes.unless_dry_run(run.journal.close)
    if failures:
        raise JoinctlError(*(replace(each, fix=f"the files are back; {each.fix}") for each in failures))
    run.restart_mounters(change.files)
    run.changes.unless_dry_run(run.report_files)
