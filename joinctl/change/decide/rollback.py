"""`joinctl rollback`, and the undo after a failure: a journal's old state, through the table of what cannot go back."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from joinctl.change import endpoint_undo, guards, irreversible, pending
from joinctl.change.deltas import TARGETS, Delta
from joinctl.change.model import Change, Request, Step, decision
from joinctl.change.observed import Observed
from joinctl.change.pending import Pending
from joinctl.change.rotation import undo
from joinctl.config.model import Timeouts
from joinctl.engine.compare import compare
from joinctl.engine.journal_record import JournalRecord
from joinctl.engine.wants import File, Json, Want
from joinctl.errors import PreflightError, Problem, Source
from joinctl.manifests import reading
from joinctl.objects.core import describe
from joinctl.releases import skew
from joinctl.validation.review import Review


@dataclass(frozen=True, kw_only=True)
class WayBack(Change):
    """Its steps are those of the journal, the latest first."""

    journal: Path
    files: tuple[Want, ...]  # Those of the steps, and all others.


@decision
def decide(observed: Observed, request: Request, review: Review) -> WayBack:
    """The journal of a run that was cut short comes first."""
    guards.check_node(observed, review)
    layout, is_unfinished = observed.layout, observed.journal.notes.is_change
    path = layout.journal if is_unfinished else layout.last_change
    if not (journal := JournalRecord.parse(observed.read(path), path)).notes.is_change:
        cause, fix = "no apply has changed this node, or the last one has been undone", "see `joinctl diff`"
        raise PreflightError(Problem(code="NothingToRollBack", cause=cause, fix=fix))
    review.refuse(undo.stranded(observed, journal))
    change = way_back(observed, journal, path, observed.earlier.timeouts, review, forced=request.overwrite)
    if not (is_unfinished and journal.notes.job == "upgrade"):
        review.require(_downgrades(observed, change))
    files = list(_files(observed, journal, change))
    guards.check_restarts(observed, {each.part for each in files if each.restarts}, {}, review)
    changed = [each.want for each in compare(change.files, observed.ask.look)]
    review.object_to(irreversible.refused_by_kubelet(observed, changed))
    review.object_to(endpoint_undo.dead_ends(observed, changed))
    objects = list(_with_live(observed, change))
    if not request.overwrite:
        edits = [] if is_unfinished else _edits(observed, journal, change)
        review.refuse([*edits, *(problem for delta, live in objects for problem in changed_since(delta, live))])
    shown = [*files, *(each.item for delta, live in objects for each in delta.shown_on(live) if each.item)]
    return replace(change, pending=(*shown, *[Pending.of(str(layout.remembered), ())] * (journal.notes.job == "adopt")))


def way_back(
    observed: Observed, journal: JournalRecord, path: Path, timeouts: Timeouts, review: Review, *, forced: bool = False
) -> WayBack:
    """An add-on that was new stays, and unless `forced`, so does a value that someone has changed again since."""
    files, kept = irreversible.way_back(observed, journal, review)
    files += list(endpoint_undo.readdressed(observed, journal.before, files))
    undoings = [
        replace(Delta(old, new).undoing(), yielding=not forced) for old, new in reversed(journal.notes.objects) if old
    ]
    review.require(endpoint_undo.stranded(observed, files, undoings))
    return WayBack(
        journal=path,
        files=tuple(files),
        steps=tuple(
            Step(step.component, tuple(want for want in files if want.path in step.paths), step.restart)
            for step in reversed(journal.notes.steps or ())
        ),
        # A workload comes after the ConfigMap that its pods read as they start.
        objects=tuple(sorted(undoings, key=lambda delta: delta.new["kind"] in TARGETS)),
        timeouts=timeouts,
        result={"kept": kept} if kept else {},
    )


def changed_since(undoing: Delta, live: Json | None, *, warning: bool = False) -> list[Problem]:
    """The fields that cannot be put back without losing a later change."""
    if not (live and (fields := undoing.contested(live))):
        return []
    cause = f"{describe(live)} has been changed again since, in {', '.join(fields)}"
    fix = "that stays as it is" if warning else "add --overwrite to put the earlier value back all the same"
    return [Problem(code="ChangedMeanwhile", cause=cause, fix=fix, warning=warning)]


def fingerprint(content: bytes | None) -> str:
    """By which a later edit of a file is seen."""
    return "" if content is None else hashlib.sha256(content).hexdigest()


def _edits(observed: Observed, journal: JournalRecord, change: WayBack) -> Iterator[Problem]:
    for path in (want.path for want in change.files if want.path in journal.notes.after):
        if fingerprint(observed.read(path)) != journal.notes.after[path]:
            cause, fix = "it has changed since the last apply, and that would be lost", "add --overwrite"
            yield Problem(code="HandEdit", cause=cause, fix=fix, source=Source(str(path)))


def _downgrades(observed: Observed, change: WayBack) -> Iterator[Problem]:
    """By then the new release may have stored what the old one cannot read."""
    pods = observed.installed.pods
    for name, old in (
        (want.path.stem, irreversible.document_in(want)) for want in change.files if want.path.stem in pods
    ):
        was, has = reading.version(old, name), reading.version(pods[name], name)
        if was and has and skew.newer_series(has, was):
            cause = f"{name} on this machine is {has}, and this would take it back to {was}"
            fix = "if you do mean to go back, add --ignore-preflight-errors=Downgrade"
            yield Problem(code="Downgrade", cause=cause, fix=fix)


def _files(observed: Observed, journal: JournalRecord, change: WayBack) -> Iterator[Pending]:
    """A file that a flag names may hold a key, so it shows no fields."""
    named = {path for step in journal.notes.steps or () for path in step.named}
    for step in change.steps:
        for each in compare(step.wants, observed.ask.look):
            path, earlier = each.want.path, each.want.content if isinstance(each.want, File) else None
            found = [] if path in named else pending.of_files(each.found.content, earlier, path)
            yield Pending.of(str(path), found, step.component, restarts=step.restart)


def _with_live(observed: Observed, change: WayBack) -> Iterator[tuple[Delta, Json]]:
    """Each undoing with the object as it would find it; with no API server, as the change left it."""
    found: dict[str, Json] = {}
    for delta in change.objects:
        live = found.get(describe(delta.new)) or observed.find(delta.new) or delta.old
        found[describe(delta.new)] = delta.onto(live)
        yield delta, live
