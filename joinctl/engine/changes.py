"""The one path by which a run changes anything, so that a dry run, a first run and a second run cannot drift apart."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from joinctl.engine import events, waiting
from joinctl.engine.compare import Entry, FileChange, compare
from joinctl.engine.disk import Disk
from joinctl.engine.journal import Journal
from joinctl.engine.wants import Directory, File, Link, Want
from joinctl.errors import JoinctlError, Problem, Source

T = TypeVar("T")


class Changes:
    """Makes the changes that `compare` finds, or in a dry run only reports them."""

    def __init__(self, disk: Disk | None = None, *, dry_run: bool = False, command: str = "") -> None:
        self.disk, self.dry_run, self.command = disk or Disk(), dry_run, command
        self.made: list[str] = []  # Also one that failed, since it may have got part of the way.
        self.before_first: Callable[[], None] | None = None
        self.journal: Journal | None = None
        self._pretended: dict[Path, Entry] = {}
        self._undo: list[Callable[[], None]] = []
        self._lock = threading.Lock()

    @property
    def count(self) -> int:
        return len(self.made)

    def look(self, path: Path) -> Entry:
        """In a dry run, this also sees what earlier phases would have written."""
        return self._pretended.get(path) or self.disk.look(path)

    def read(self, path: Path) -> bytes | None:
        return self.look(path).content

    def need(self, path: Path, phase: str) -> bytes:
        """A file that an earlier phase writes."""
        if (data := self.read(path)) is None:
            cause, fix = "it does not exist yet", f"run `joinctl {self.command} phase {phase}` first"
            raise JoinctlError(Problem(code="PhaseNeeded", cause=cause, fix=fix, source=Source(str(path))))
        return data

    def act(self, what: str, action: Callable[[], T], *, detail: str = "", begins: bool = True) -> T | None:
        """One change. `what` is an imperative, such as "restart the kubelet". A dry run gives None."""
        waiting.pause(0)
        with self._lock:
            if self.before_first and begins and not self.dry_run:
                self.before_first()
                self.before_first = None
            self.made.append(what)
        if self.dry_run:
            events.emit("proposal", f"would {what}", detail=detail)
            return None
        result = action()
        events.emit("change", what)
        return result

    def unless_dry_run(self, action: Callable[[], T]) -> T | None:
        """A wait or a check that only makes sense once the changes before it are real. A dry run gives None."""
        return None if self.dry_run else action()

    def apply(self, *wants: Want) -> None:
        for change in compare(wants, self.look):
            self.act(change.what, partial(self._make, change), detail=change.detail if self.dry_run else "")
            if self.dry_run:
                self._pretended[change.want.path] = self._as_made(change.want)

    def on_failure(self, undo: Callable[[], None]) -> None:
        """If the run fails or is interrupted, these are called, the latest first."""
        self._undo.append(undo)

    def put_back(self, journal: Journal) -> None:
        """Makes every file in `journal` what it was, and then closes that. Cut short, it can be done again."""
        self.journal = None
        self.apply(*journal.before)
        self.unless_dry_run(journal.close)

    def undo(self) -> None:
        while self._undo:
            try:
                self._undo.pop()()
            except Exception as error:  # Whatever stops one step, the others must still be taken.
                reason = error if isinstance(error, JoinctlError) else f"{type(error).__name__}: {error}"
                cause, fix = f"could not take a step back: {reason}", "run the same command again"
                events.warn([Problem(code="UndoFailed", cause=cause, fix=fix)])

    def _make(self, change: FileChange) -> None:
        if self.journal and not isinstance(change.want, Directory):
            self.journal.keep(change.want.path, change.found, is_written=isinstance(change.want, File))
        self.disk.make(change.want)

    def _as_made(self, want: Want) -> Entry:
        if isinstance(want, File):
            return Entry(content=want.content, mode=want.mode, owner=want.owner)
        if isinstance(want, Link):
            return replace(self.look(want.target), link=want.target)
        return Entry(is_directory=isinstance(want, Directory))
