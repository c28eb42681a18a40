"""The record of a run that has begun to change this machine and has not finished.

It never says that something is done. It holds what the real state cannot: that the files and ports in the way are
this job's own, and that a missing token or add-on was never made rather than removed by an admin.
"""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from joinctl.engine import stored
from joinctl.engine.disk import Disk
from joinctl.engine.wants import Absent, Json
from joinctl.errors import JoinctlError

_FIX = "finish with the joinctl that began, or run `joinctl reset`"


class UnfinishedRun:
    def __init__(self, path: Path, disk: Disk, *, dry_run: bool = False, forgiving: bool = False) -> None:
        """With `forgiving`, a damaged record counts as empty: that is one of the things that reset is for."""
        self._path, self._disk, self._dry_run, self._forgiving = path, disk, dry_run, forgiving
        self._facts: Json | None = None
        self._lock = threading.Lock()

    def get(self, key: str) -> Any:
        with self._lock:
            return self._load().get(key)

    def set(self, key: str, value: Any) -> None:
        """On disk before this returns."""
        with self._lock:
            self._facts = {**self._load(), key: value}
            if not self._dry_run:
                self._disk.make(stored.file(self._path, self._facts))

    def close(self) -> None:
        with self._lock:
            if self._load() and not self._dry_run:
                self._disk.make(Absent(path=self._path))
            self._facts = {}

    def _load(self) -> Json:
        if self._facts is None:
            self._facts = read(self._path, self._disk, forgiving=self._forgiving)
        return self._facts


def read(path: Path, disk: Disk, *, forgiving: bool = False) -> Json:
    with suppress(*([JoinctlError] if forgiving else [])):
        if (data := disk.read(path)) is not None:
            with stored.opened(data, path, "record of an unfinished run", _FIX) as value:
                return value
    return {}
