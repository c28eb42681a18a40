"""When `joinctl rollback` may take one node back by a stage."""

from collections.abc import Iterator

from joinctl.change.observed import Observed
from joinctl.change.rotation import copies, progress
from joinctl.engine.journal_record import JournalRecord
from joinctl.errors import Problem


def stranded(observed: Observed, journal: JournalRecord) -> Iterator[Problem]:
    """Only while the cluster still waits at that stage, and never from the last. Until a node has put the mark on its
    Node, nothing has counted on it."""
    if not (copy := copies.in_journal(journal, observed.read)) or not journal.notes.marks:
        return
    taken, wanted = copy.rotation, progress.stored(observed)
    if progress.is_last(taken) or not wanted or wanted.mark != taken.mark:
        cause = f"the last change was the stage {taken.stage} of {progress.title(taken)}, and the cluster counts on it"
        fix = "before its last stage, --abort takes a rotation back on every node; after it, rotate again"
        yield Problem(code="RotationMovedOn", cause=cause, fix=fix)
