"""What the phases of a renewal do."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from joinctl.change.decide.renew import Renewal, kubelet_files
from joinctl.change.due import RenewalRequest
from joinctl.change.model import Step
from joinctl.change.rotation import authority_files
from joinctl.components import certificates, mounters
from joinctl.config.control_plane import API_SERVER
from joinctl.engine import events
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import File, Want
from joinctl.errors import DeadlineError, Problem
from joinctl.host import deadlines
from joinctl.node.plan import KUBELET
from joinctl.phases.change import kubelet_credentials
from joinctl.phases.change.replan import wait_for_certificates
from joinctl.phases.change.run import ChangeRun
from joinctl.pki import checks, restoring
from joinctl.pki.renewal import ADMINS, RESTARTED

RenewRun = ChangeRun[RenewalRequest, Renewal]

_RELOAD_SECONDS, _PATIENCE = 10, 50


def write(run: RenewRun) -> None:
    """A machine that is no node has no journal, and a full disk must still not part a certificate from its key."""
    wants, changes = [*run.change.files, *_kubelet_files(run)], run.changes
    files = [(want, changes.look(want.path)) for want in wants if isinstance(want, File)]
    old = [replace(want, content=found.content, mode=found.mode) for want, found in files if found.content]
    changes.on_failure(partial(changes.apply, *(want for want in old if not restoring.is_kubelets(want.path))))
    changes.apply(*wants)


def replace_expired(run: RenewRun) -> None:
    """All of the servers' go in together, since some that are due may be minutes from their end."""
    for component in ("etcd", API_SERVER):
        run.rollout.change(replace(run.change.step(component) or Step(component), restart=False))


def restart_kubelet(run: RenewRun) -> None:
    run.rollout.change(Step(KUBELET, wants := _kubelet_files(run), restart=True))
    if any(want.path.name == "ca.crt" for want in wants) and not run.changes.dry_run:
        run.objects.restart_own_proxy(run.observed.installed.name)
        events.note("the other pods on this node may still have the earlier CA; restart those that call the API")


def revive(run: RenewRun) -> None:
    """One control plane of several cannot come back alone while the others' etcd members have expired too."""
    rollout, member, loopback = run.rollout, run.observed.installed.etcd, run.change.old_loopback
    has_peers = bool(member and member.others())
    if loopback and checks.is_out_of_date(loopback):  # It may never get ready with that.
        _restart_unchecked(API_SERVER, run)

    def probe() -> None:
        if not rollout.serving([API_SERVER]):
            fix = "the new certificates stay; see `joinctl doctor`"
            raise NotYet("the API server does not serve yet", code="ComponentUnhealthy", fix=fix)

    with suppress(DeadlineError):
        return run.machine.clock.until(probe, timeout=deadlines.component(_RELOAD_SECONDS), interval=0.25)
    # A new kubelet does not know of the back-off, of up to five minutes, that follows a container's crashes.
    is_new = any(step.component == KUBELET for step in run.journal.notes.steps or ())
    if not (is_new or rollout.files.static_pod(API_SERVER).running()):
        rollout.change(Step(KUBELET, restart=True))
    try:
        run.machine.clock.until(
            probe, timeout=deadlines.component(_PATIENCE) if has_peers else rollout.timeout, interval=0.5
        )
    except DeadlineError:
        if not has_peers:
            raise
        cause = "the API server does not serve yet; it cannot until most of etcd's members have valid certificates"
        fix = "run the same command on the other control planes, then `joinctl doctor`"
        events.warn([Problem(code="NotChecked", cause=cause, fix=fix)])


def replace_under(component: str, run: RenewRun) -> None:
    """etcd and the API server take up new files while they run. Only a restart ends a loopback certificate."""
    step, was_serving = run.change.step(component) or Step(component), bool(run.rollout.serving([component]))
    restart = step.restart and run.change.old_loopback == certificates.loopback(run.machine)
    run.rollout.change(replace(step, restart=restart and was_serving))
    if restart and not was_serving:
        _restart_unchecked(component, run)

    def check() -> None:
        wait_for_certificates(component, run)
        run.rollout.wait_until_serving([component])
        certificates.check_accepted(run.machine, step.wants)

    run.changes.unless_dry_run(check if was_serving else partial(warn_unchecked, component))


def restart_with(component: str, run: RenewRun) -> None:
    """Without an API server there is nothing to wait for, but the old process must still go."""
    step, can_check = run.change.step(component) or Step(component), bool(run.rollout.serving([API_SERVER]))
    run.rollout.change(replace(step, restart=can_check))
    if not can_check:
        _restart_unchecked(component, run)
    check = partial(certificates.check_accepted, run.machine, step.wants)
    run.changes.unless_dry_run(check if can_check else partial(warn_unchecked, component))


def finish(run: RenewRun) -> None:
    change = run.change
    if run.request.restart:
        run.changes.unless_dry_run(run.commit)
    else:
        others = mounters.find(
            run.machine, run.machine.runtime(""), run.observed.installed, (want.path for want in change.files)
        )
        readers = [RESTARTED[each.name] for each in change.due.leaves if each.name in RESTARTED]
        readers += [str(each) for each in others if each.container not in readers]
        note_old_readers([*readers, *["the kubelet"] * change.renews_kubelet])
    if any(each.name in ADMINS for each in change.due.leaves):
        events.note("every earlier copy of admin.conf still works; only `joinctl certs rotate ca` revokes one")
    run.report.result |= change.due.as_json()
    run.report.text = change.due.as_text(dry_run=run.changes.dry_run)


def warn_unchecked(component: str) -> None:
    cause = f"the control plane is not serving, so {component} could not be checked with its new certificates"
    events.warn([Problem(code="NotChecked", cause=cause, fix="see `joinctl doctor`")])


def note_old_readers(readers: Sequence[str]) -> None:
    if readers:
        events.note(f"these use their old certificates until they are restarted: {', '.join(readers)}")


def _restart_unchecked(component: str, run: RenewRun) -> None:
    run.changes.act(f"restart {component}", run.rollout.component(component).restart)


def _kubelet_files(run: RenewRun) -> tuple[Want, ...]:
    if not run.change.renews_kubelet:
        return ()
    token, now = run.request.token, run.now()
    ca = kubelet_credentials.published_ca(run, token, run.request.pins)
    what = f"request a client certificate for system:node:{run.observed.installed.name}"
    pair = run.change.kubelet_pair or run.changes.act(what, partial(kubelet_credentials.request, run, token, ca))
    trust = list(authority_files.caught_up(now, ca)) if ca else []
    own = list(kubelet_files(now.having(trust), pair or (b"", b"")))
    return (*(want for want in trust if want.path not in {each.path for each in own}), *own)
