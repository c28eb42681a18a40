"""Renews a CA on this machine alone: once it has expired, no API server is there to carry that to the others."""

from contextlib import suppress
from dataclasses import replace

from joinctl.change import guards
from joinctl.change.certificate_settings import files_of, settings_of
from joinctl.change.decide.rotate import decide_files, has_expired
from joinctl.change.rotation import progress
from joinctl.components.kubelet import Kubelet
from joinctl.engine import events
from joinctl.errors import DeadlineError, Problem
from joinctl.host import deadlines
from joinctl.inputs import observe
from joinctl.inputs.observer import Observer
from joinctl.node.plan import KUBELET
from joinctl.objects.rotation import AUTHORITIES
from joinctl.phases.rotate import staging
from joinctl.phases.rotate.staging import RotateRun
from joinctl.pki import checks, renewal

_PATIENCE = 60


def start(run: RotateRun) -> None:
    """If the repair brings the API server back, the renewal goes on through the cluster."""
    observed, subject = observe.live(run.machine, run.kubeconfig), run.request.subject
    if not (observed.installed.is_control_plane and has_expired(observed, subject)):
        return staging.start(run)
    guards.check_node(observed, run.report)
    run.observed, change = observed, decide_files(observed, run.request).allowed()
    run.confirm(change.pending, run.report.result)
    run.changes.apply(*change.files)
    files = Observer(run.machine, observed.installed).files
    for name in (
        name for name in observed.installed.pods if {want.path for want in change.files} & {*files.read_by(name)}
    ):
        run.changes.act(f"restart {name}", files.static_pod(name).restart)
    if subject == "ca" and KUBELET not in observed.installed.expired:  # With an expired one it would not start.
        run.changes.act("restart the kubelet", Kubelet(run.machine).restart)
    left = [] if run.changes.dry_run else _left(run)
    if not (left or run.changes.dry_run):
        with suppress(DeadlineError):
            run.machine.clock.until(run.connect, timeout=deadlines.component(_PATIENCE), interval=1)
            run.request = replace(run.request, within=None)
            return staging.start(run)
    run.change = replace(change, rotation=None)
    return _say_next(run, left)


def conclude_files(run: RotateRun) -> None:
    outcome = "renewed" if run.change.files else "notDue"
    run.report.result |= {"certificates": [{"name": run.request.subject, "outcome": outcome}]}
    run.report.text = f"{run.request.subject}: {'renewed' if run.change.files else 'not due'}" * (
        not run.changes.dry_run
    )
    if run.change.files:
        events.note("the components use the earlier certificate until they are restarted, and so do all other nodes")


def _left(run: RotateRun) -> list[str]:
    """The commands for what else has expired here."""
    now = observe.live(run.machine, run.kubeconfig)
    cp = files_of(settings_of(now, run.request.given, None, run.report, asks_cluster=False), run.layout)
    held = [each.certificate for each in renewal.leaves(cp, now.read) if each.certificate]
    names = [name for name in AUTHORITIES if has_expired(now, name)]
    names += ["all"] * (KUBELET in now.installed.expired or any(map(checks.is_out_of_date, held)))
    return [f"joinctl certs renew {name}" for name in names]


def _say_next(run: RotateRun, left: list[str]) -> None:
    again = f"joinctl certs renew {run.request.subject}"
    here = f"here, run {' and then '.join(f'`{each}`' for each in left)}; " if left else ""
    fix = f"{here}do the same on the other control planes; then run `{again}` once more, which tells the cluster"
    if not run.changes.dry_run:
        cause = "the CA is renewed on this machine, and no API server serves yet"
        events.warn([Problem(code="NotChecked", cause=cause, fix=fix)])
    run.report.result |= progress.FINISHED | {"done": False, "next": next(iter(left), again)}
