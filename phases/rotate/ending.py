"""What follows a rotation's stages, and what the operator is told."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from joinctl.change.rotation import progress
from joinctl.change.rotation.breakage import REJOIN
from joinctl.cluster import rotation_record
from joinctl.engine.graph import Condition, Phase
from joinctl.objects.rotation import ENCRYPTION, SERVICE_ACCOUNT, Rotation
from joinctl.phases.rotate import proof, staging, stale
from joinctl.phases.rotate.staging import RotateRun
from joinctl.pki import keys

_SIGNING = {
    "ca": "Copy admin.conf anew, make new kubeconfigs for other users, and restart the pods that --finish lists.",
    SERVICE_ACCOUNT: "Restart the pods that --finish lists, and replace the tokens that are kept outside the cluster.",
}


def _restart_add_ons(run: RotateRun) -> None:
    """Until all sign with the key that stays, a new pod may still get a token of the other."""
    rotation = run.change.rotation
    assert rotation
    if not rotation.since:
        staging.store(run, rotation := replace(rotation, since=stale.stamp(run)))
    stale.restart_add_ons(run, rotation)


def _concerns_pods(run: RotateRun) -> bool:
    """On the way back from a CA, every pod has had the old one all along."""
    if not (found := staging.standing(run)) or found.pending:
        return False
    rotation = found.rotation
    is_read = rotation.subject == SERVICE_ACCOUNT or (rotation.subject == "ca" and not rotation.back)
    return is_read and (found.awaits_finish or rotation.is_renewal)


def _end(run: RotateRun) -> None:
    rotation = run.change.rotation
    assert rotation
    if rotation.subject != ENCRYPTION and not rotation.is_renewal:
        going = [keys.pin(each) for each in keys.certificates_in(rotation.going.encode())]
        rotation_record.distrust(run.objects.api(), run.changes, going)
        proof.wait_until_refused(run, rotation)
    found = staging.standing(run)
    staging.store(run, None)
    run.report.result["away"] = away = list(found.away if found else ())
    run.report.text = "\n".join([f"Now {progress.title(rotation)} is over.", *_afterwards(rotation, away)])


def _is_over(run: RotateRun) -> bool:
    found = staging.standing(run)
    return found is not None and not found.pending and progress.is_last(found.rotation)


ADD_ONS = Phase[RotateRun](
    name="add-ons",
    help="Restart kube-proxy and CoreDNS",
    run=_restart_add_ons,
    when=Condition("for `ca` and `sa`, once everything signs with the new key", _concerns_pods),
)
END = Phase[RotateRun](
    name="end",
    help="Prove that the dropped key is refused, and remove the record",
    run=_end,
    when=Condition("once every node has reached the last stage", _is_over),
)


def conclude(run: RotateRun) -> None:
    """Waiting for other nodes is no failure."""
    if "done" in run.report.result:  # A repair has said what is next.
        return
    if not (found := staging.standing(run)):
        run.report.result |= progress.FINISHED | run.report.result
        run.report.text = "" if run.changes.dry_run and run.changes.count else run.report.text or _nothing(run)
        return
    run.report.result |= found.as_json()
    problem, rotation = found.problem(), found.rotation
    lines = [f"{problem.cause[0].upper()}{problem.cause[1:]}."]
    lines += [f"These nodes are away, and are passed over: {', '.join(found.away)}."] * bool(found.away)
    if found.awaits_finish and not rotation.back:
        lines += ["Everything signs with the new key.", *filter(None, [_SIGNING.get(rotation.subject)])]
    run.report.text = "" if run.changes.dry_run else "\n".join([*lines, f"Next: {problem.fix}."])


def _nothing(run: RotateRun) -> str:
    request = run.request
    if request.finish or request.abort:
        return f"No rotation of {request.subject} is under way."
    return "Secrets are encrypted already." if request.job == "enable" else f"{request.subject}: not due"


def _afterwards(rotation: Rotation, away: Sequence[str]) -> Iterator[str]:
    if rotation.subject == ENCRYPTION:
        yield "A count in etcd has found nothing under another key."
    elif not rotation.is_renewal:
        yield f"Every server refuses a credential of the {'new' if rotation.back else 'old'} key."
    if rotation.back:
        return
    if rotation.subject == "ca" and rotation.is_renewal:
        yield "Copy admin.conf anew, and restart the pods, before the CA's earlier certificate ends."
    elif rotation.subject == "ca":
        yield "Saved join commands and user data need the new pin. Earlier copies of admin.conf still trust the old CA."
    if away:
        yield f"On the nodes that were away ({', '.join(away)}), run `{REJOIN}`."
    yield "Take a new backup with `joinctl etcd snapshot FILE --with-pki`."
