"""`joinctl encryption` and `joinctl certs rotate`, and a CA's renewal: the stage that the cluster is to want next."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Literal

from joinctl.change import guards, key_reports, stages
from joinctl.change.certificate_settings import files_of, settings_of
from joinctl.change.decide import apply
from joinctl.change.decide.apply import ApplyRequest
from joinctl.change.model import Change, Request, decision
from joinctl.change.observed import Observed
from joinctl.change.pending import Pending
from joinctl.change.rotation import authority_files, beginning, copies, progress
from joinctl.change.rotation.copies import Copy
from joinctl.config.control_plane import API_SERVER, ControlPlane
from joinctl.config.model import Timeouts
from joinctl.engine.wants import File, Want
from joinctl.errors import PreflightError, Problem
from joinctl.manifests.flags import SIGNER
from joinctl.node import conflicts
from joinctl.node.merging import Difference
from joinctl.objects import versions
from joinctl.objects.rotation import ENCRYPTION, SERVICE_ACCOUNT, Rotation
from joinctl.pki import certificates, checks, keys
from joinctl.validation.review import Review


@dataclass(frozen=True, kw_only=True)
class RotateRequest(Request):
    subject: str
    job: Literal["enable", "rotate", "renew"]
    finish: bool = False
    abort: bool = False
    provider: str = ""
    within: float | None = None  # Seconds. A CA that ends later is not renewed.
    folder: Path | None = None
    # Made once, since a decision is made again whenever it needs another answer.
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32), repr=False)

    def of_node(self, rotation: Rotation | None = None) -> ApplyRequest:
        """The bare apply that takes this node through a stage."""
        return ApplyRequest(**{each.name: getattr(self, each.name) for each in fields(Request)}, rotation=rotation)


@dataclass(frozen=True, kw_only=True)
class Rotate(Change):
    stored: Rotation | None = None
    rotation: Rotation | None = None  # What is to be stored. None if there is nothing to do.
    files: tuple[Want, ...] = ()  # Of a renewal that cannot go through the cluster.


@decision
def decide(observed: Observed, request: RotateRequest, review: Review) -> Rotate:
    _check_node(observed, review)
    stored = progress.stored(observed)
    if stored and (stored.subject, stored.is_renewal) != (request.subject, request.job == "renew"):
        raise PreflightError(replace(progress.standing(observed, stored).problem(), warning=False))
    rotation = (_turned(stored) if request.abort else stored) if stored else _begun(observed, request, review)
    change = Rotate(stored=stored, rotation=rotation, timeouts=observed.earlier.timeouts)
    if not rotation:
        return replace(change, result={"alreadyDone": True})
    standing, table = progress.standing(observed, rotation), progress.table_of(rotation)
    later = [stage.name for stage in table[table.index(progress.stage_of(rotation)) + 1 :]]
    if rotation != stored or observed.installed.name in standing.pending:
        coming = rotation
    elif standing.pending or standing.awaits_finish or not later:
        return change
    elif standing.stage is stages.REWRITE:
        return replace(change, pending=(_stages(rotation, later),))
    else:
        coming = replace(rotation, stage=later.pop(0))
    own = apply.decide(observed, request.of_node(coming))
    review.say(*own.remarks)
    review.refusals += own.refusals
    return replace(
        change, pending=(*(own.change.pending if own.change else ()), *[_stages(rotation, later)] * bool(later))
    )


@decision
def decide_files(observed: Observed, request: RotateRequest, review: Review) -> Rotate:
    """A CA's renewal on this machine alone. The CA's own file comes last, since a second run goes by it."""
    settings = settings_of(observed, request.given, request.folder, review, asks_cluster=False)
    cp = files_of(settings, observed.layout)
    if not _is_due(observed, request, cp):
        return Rotate(timeouts=Timeouts(), result={"alreadyDone": True})
    rotation = beginning.of_renewal(observed, request.subject, cp)
    path = certificates.CATALOG[request.subject].paths(cp)[0]
    is_own = observed.ask.resolved(Path(cp.cluster.certificates_dir)) == observed.ask.resolved(
        observed.installed.certificates_dir
    )
    found = {want.path: want for want in authority_files.of_control_plane(observed, Copy(rotation), cp)}
    files = [found[each] for each in found if each != path and is_own and isinstance(found[each], File)]
    if observed.read(signer := path.with_name(SIGNER)):
        files.append(File(path=signer, content=rotation.new.encode(), mode=0o644, opaque=True))
    files.append(found[path])
    shown = (Pending.of(str(want.path), [Difference("CA", None, "renewed")]) for want in files)
    return Rotate(rotation=rotation, files=tuple(files), pending=tuple(shown), timeouts=Timeouts())


def has_expired(observed: Observed, subject: str) -> bool:
    stem = certificates.CATALOG[subject].stem
    held = keys.certificates_in(observed.read(observed.installed.certificates_dir / f"{stem}.crt"))
    return any(map(checks.has_expired, held[:1]))


def _check_node(observed: Observed, review: Review) -> None:
    guards.check_node(observed, review)
    if not observed.installed.is_control_plane:
        cause, fix = "this node is no control plane", "run this on one, and `joinctl apply` here once that names it"
        raise PreflightError(Problem(code="NotAControlPlane", cause=cause, fix=fix))
    if observed.journal.before and not copies.is_a_stage(observed.journal):
        raise PreflightError(conflicts.UNFINISHED_CHANGE)
    if error := observed.ask.unreachable():
        raise error


def _begun(observed: Observed, request: RotateRequest, review: Review) -> Rotation | None:
    cp = files_of(observed.stored, observed.layout)
    if request.finish or request.abort or not _is_due(observed, request, cp):
        return None
    review.object_to(_upgrading(observed))
    if request.subject == ENCRYPTION:
        return beginning.of_encryption(observed, cp, request.provider, request.secret)
    if request.subject == SERVICE_ACCOUNT:
        return beginning.of_service_account(observed, cp)
    return (beginning.of_renewal if request.job == "renew" else beginning.of_authority)(observed, request.subject, cp)


def _is_due(observed: Observed, request: RotateRequest, cp: ControlPlane) -> bool:
    if request.within is not None:
        end = certificates.trusted(request.subject, cp, observed.read)[0].not_valid_after_utc
        return (end - observed.now).total_seconds() <= request.within
    if request.subject != ENCRYPTION:
        return True
    content = beginning.configuration(observed, cp)
    if request.job == "rotate" and beginning.is_plain(content):
        cause, fix = "nothing is encrypted, so there is no key to rotate", "run `joinctl encryption enable`"
        raise PreflightError(Problem(code="NotEncrypted", cause=cause, fix=fix))
    # An API server that cannot read a plain Secret would not be ready if there were one.
    return request.job == "rotate" or key_reports.PLAIN in key_reports.keys_for(
        key_reports.of(content) or {}, "secrets"
    )


def _turned(stored: Rotation) -> Rotation:
    """At the first stage nothing has used the new key. Later, the old one has to sign or write again first."""
    if stored.back:
        return stored
    if progress.is_last(stored):
        cause = f"{progress.title(stored)} is at its last stage, which cannot be taken back"
        raise PreflightError(Problem(code="RotationMovedOn", cause=cause, fix="run the same command without --abort"))
    first, second, *_, last = (stage.name for stage in progress.table_of(stored))
    return replace(stored, back=True, since="", stage=last if stored.stage == first else second)


def _upgrading(observed: Observed) -> Iterator[Problem]:
    """A control plane that is behind could neither apply a stage nor upgrade."""
    version = observed.stored.configuration.version
    tags = versions.known(observed.ask.running_versions(False)[API_SERVER])
    if behind := [name for name, has in tags.items() if has != version]:
        cause = f"the cluster's version is {version}, and {', '.join(behind)} runs another"
        yield Problem(code="UpgradeUnfinished", cause=cause, fix="finish the upgrade first; see `joinctl status`")


def _stages(rotation: Rotation, later: list[str]) -> Pending:
    shown = [Difference("later stages", None, ", ".join(later))]
    return Pending.of(f"the rest of {progress.title(rotation)}", shown, API_SERVER, restarts=True)
