"""The way back from a change, after a failure and for `rollback`. It leaves what cannot be taken back."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from joinctl.config.control_plane import API_SERVER
from joinctl.engine import events
from joinctl.engine.compare import compare
from joinctl.engine.wants import Want
from joinctl.errors import JoinctlError, Problem
from joinctl.inputs.installed import read_installed
from joinctl.phases.apply import one_way
from joinctl.pki import restoring

if TYPE_CHECKING:
    from joinctl.phases.apply.base import ChangeRun


def files(run: "ChangeRun") -> list[Want]:
    """What the journal would put back, less all that cannot be taken back."""
    _spare_certificates(run)
    spare_etcd(run)
    steps = [step for step in run.rollout.steps if step["component"] == API_SERVER]
    if not steps:
        return run.journal.before()
    earlier, problem = run.guards.way_back(run.journal.before(), has_served=any(step["done"] for step in steps))
    if problem and (manifest := str(run.layout.manifest(API_SERVER))) not in run.report.result.get("kept", ()):
        run.report.result.setdefault("kept", []).append(manifest)
        events.warn([problem])
    return earlier


def take(run: "ChangeRun", *, forced: bool = False) -> None:
    """Components first, since the objects need an API server. Once all is back, the journal has done its job."""
    earlier = files(run)
    failures = run.rollout.put_back(earlier)
    of_steps = [want for want in earlier if any(str(want.path) in step["paths"] for step in run.rollout.steps)]
    if failures and compare(of_steps, run.changes.look):
        raise JoinctlError(*(replace(each, fix=f"{each.fix}; then run `joinctl rollback`") for each in failures))
    run.changes.apply(*earlier)
    if run.api_changes.noted and run.connect() is None:
        cause = "the files are back, but no API server answers, so the API objects are not"
        events.warn([Problem(code="NotApplied", cause=cause, fix="run `joinctl rollback` again once one does")])
    else:
        run.api_changes.put_back(forced=forced)
        run.changes.unless_dry_run(run.journal.close)
    if failures:
        raise JoinctlError(*(replace(each, fix=f"the files are back; {each.fix}") for each in failures))
    run.restart_mounters(earlier)
    run.changes.unless_dry_run(run.record_files)


def _spare_certificates(run: "ChangeRun") -> None:
    """Going back never brings a certificate that has expired, or one whose key has been replaced since."""
    for paths, fault in list(restoring.unfit(run.journal.before(), run.changes.read)):
        run.journal.pass_over(paths)
        run.report.result.setdefault("kept", []).append(str(paths[0]))
        events.note(f"{paths[0]} stays as it is, since the earlier certificate {fault}")
    run.journal.pass_over([want.path for want in run.journal.before() if restoring.is_kubelets(want.path)])


def spare_etcd(run: "ChangeRun") -> None:
    """Going back never starts an etcd on data that a later one has made its own."""
    manifest = run.layout.manifest("etcd")
    old = next((want for want in run.journal.before() if want.path == manifest), None)
    steps = [step for step in run.rollout.steps if step["component"] == "etcd"]
    if problem := old and one_way.etcd(old, steps, read_installed(run.machine), run.machine):
        run.journal.pass_over([Path(file) for step in steps for file in step["paths"]])
        run.report.result.setdefault("kept", []).append(str(manifest))
        events.warn([problem])
