"""The phases of a renewal."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cryptography import x509

from joinctl.components import certificates
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import File, Want
from joinctl.errors import DeadlineError, Problem
from joinctl.node.plan import KUBELET
from joinctl.phases.apply.rollout import Rollout
from joinctl.pki import checks, restoring

_API_SERVER = "kube-apiserver"
_RELOAD_SECONDS, _PATIENCE = 10, 50


def write(wants: Sequence[Want], changes: Changes) -> None:
    """A machine that is no node has no journal, and a full disk must still not part a certificate from its key."""
    files = [(want, changes.look(want.path)) for want in wants if isinstance(want, File)]
    old = [replace(want, content=found.content, mode=found.mode) for want, found in files if found.content]
    changes.on_failure(partial(changes.apply, *(want for want in old if not restoring.is_kubelets(want.path))))
    changes.apply(*wants)


def replace_expired(files: Mapping[str, Sequence[File]], rollout: Rollout) -> None:
    for component, wants in files.items():
        rollout.change(component, wants, restart=False)


def restart_kubelet(wants: Sequence[Want], rollout: Rollout) -> None:
    rollout.change(KUBELET, wants, restart=True)


def revive(rollout: Rollout, loopback: x509.Certificate | None) -> None:
    """One control plane of several cannot come back alone while the others' etcd members have expired too."""
    member = rollout.installed.etcd
    has_peers = bool(member and member.others())
    if loopback and checks.is_out_of_date(loopback):  # It may never get ready with that.
        _restart_unchecked(_API_SERVER, rollout)

    def probe() -> None:
        if not rollout.serving([_API_SERVER]):
            fix = "the new certificates stay; see `joinctl doctor`"
            raise NotYet("the API server does not serve yet", code="ComponentUnhealthy", fix=fix)

    with suppress(DeadlineError):
        return rollout.machine.clock.until(probe, timeout=_RELOAD_SECONDS, interval=0.25)
    # A new kubelet does not know of the back-off, of up to five minutes, that follows a container's crashes.
    if KUBELET not in (step["component"] for step in rollout.steps) and not rollout.runtime.running(_API_SERVER):
        rollout.change(KUBELET, (), restart=True)
    try:
        rollout.machine.clock.until(probe, timeout=_PATIENCE if has_peers else rollout.timeout, interval=0.5)
    except DeadlineError:
        if not has_peers:
            raise
        cause = "the API server does not serve yet; it cannot until most of etcd's members have valid certificates"
        fix = "run the same command on the other control planes, then `joinctl doctor`"
        events.warn([Problem(code="NotChecked", cause=cause, fix=fix)])


def replace_under(component: str, files: Sequence[File], rollout: Rollout, loopback: x509.Certificate | None) -> None:
    """For etcd and the API server, which take up new files while they run. Only a restart replaces `loopback`."""
    was_serving = bool(rollout.serving([component]))
    restart = bool(component == _API_SERVER and loopback) and loopback == certificates.loopback(rollout.machine)
    rollout.change(component, files, restart=restart and was_serving)
    if restart and not was_serving:
        _restart_unchecked(component, rollout)

    def check() -> None:
        rollout.wait_for_certificate(component)
        rollout.wait_until_serving([component])
        certificates.check_accepted(rollout.machine, files)

    rollout.changes.unless_dry_run(check if was_serving else partial(warn_unchecked, component))


def restart_with(component: str, files: Sequence[File], rollout: Rollout) -> None:
    """Without an API server there is nothing to wait for, but the old process must still go."""
    changes = rollout.changes
    if rollout.serving([_API_SERVER]):
        rollout.change(component, files, restart=True)
        changes.unless_dry_run(partial(certificates.check_accepted, rollout.machine, files))
    else:
        rollout.change(component, files, restart=False)
        _restart_unchecked(component, rollout)
        changes.unless_dry_run(partial(warn_unchecked, component))


def warn_unchecked(component: str) -> None:
    cause = f"the control plane is not serving, so {component} could not be checked with its new certificates"
    events.warn([Problem(code="NotChecked", cause=cause, fix="see `joinctl doctor`")])


def note_old_readers(readers: Sequence[str]) -> None:
    if readers:
        events.note(f"these use their old certificates until they are restarted: {', '.join(readers)}")


def _restart_unchecked(component: str, rollout: Rollout) -> None:
    rollout.changes.act(f"restart {component}", rollout.component(component).restart)
