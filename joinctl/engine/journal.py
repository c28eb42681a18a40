"""The journal of a change. Each entry is on disk before its file is touched, so it outlives a power cut."""

import threading
from dataclasses import replace
from pathlib import Path

from joinctl.engine.compare import Entry
from joinctl.engine.disk import Disk
from joinctl.engine.journal_record import JournalRecord, Notes
from joinctl.engine.wants import Absent, Want


class Journal:
    """One that a killed run left is carried on: the oldest content of each file is the one that is kept."""

    def __init__(self, path: Path, disk: Disk) -> None:
        self.path, self._disk, self._lock = path, disk, threading.Lock()
        self.record = JournalRecord.parse(disk.read(path), path)

    @property
    def notes(self) -> Notes:
        return self.record.notes

    @property
    def before(self) -> tuple[Want, ...]:
        return self.record.before

    def keep(self, path: Path, found: Entry, *, is_written: bool = True) -> None:
        with self._lock:
            if not any(want.path == path for want in self.before):
                target = self._disk.resolve(path) if is_written and found.link and found.content is None else path
                self.record = self.record.with_file(target, found, is_written=is_written)
                self._disk.make(self.record.file(self.path))

    def note(self, notes: Notes, *, at_once: bool = True) -> None:
        """Unless `at_once`, they reach the disk with the next entry, so a run that changes nothing leaves none."""
        with self._lock:
            self.record = replace(self.record, notes=notes)
            if at_once:
                self._disk.make(self.record.file(self.path))

    def close(self, *, keep_as: Path | None = None) -> None:
        with self._lock:
            if self._disk.exists(self.path):
                self._disk.move(self.path, keep_as) if keep_as else self._disk.make(Absent(path=self.path))
            self.record = JournalRecord()
