"""The record of a run that has begun to change this machine and has not finished.

It never says that something is done. It holds what the real state cannot: that the files and ports in the way are
this job's own, and that a missing token or add-on was never made rather than removed by an admin.
"""

import json
import threading
from pathlib import Path
from typing import Any

from joinctl.errors import JoinctlError, Problem, Source
from joinctl.host import files

FORMAT_VERSION = 1


class Record:
    def __init__(self, path: Path, *, dry_run: bool = False) -> None:
        self._path = path
        self._dry_run = dry_run
        self._facts: dict[str, Any] | None = None
        self._lock = threading.Lock()

    def get(self, key: str) -> Any:
        with self._lock:
            return self._load().get(key)

    def set(self, key: str, value: Any) -> None:
        """On disk before this returns."""
        with self._lock:
            self._facts = {**self._load(), key: value, "formatVersion": FORMAT_VERSION}
            if not self._dry_run:
                files.make_directory(self._path.parent, 0o700)
                files.write(self._path, json.dumps(self._facts, sort_keys=True).encode() + b"\n", 0o600)

    def close(self) -> None:
        with self._lock, files.explained("remove", self._path):
            if self._load() and not self._dry_run:
                self._path.unlink(missing_ok=True)
            self._facts = {}

    def _load(self) -> dict[str, Any]:
        if self._facts is None:
            data = files.read(self._path)
            self._facts = {} if data is None else self._parse(data)
        return self._facts

    def _parse(self, data: bytes) -> dict[str, Any]:
        try:
            facts = json.loads(data)
        except ValueError:
            facts = None
        if not isinstance(facts, dict) or facts.get("formatVersion") != FORMAT_VERSION:
            cause = "this record of an unfinished run is damaged, or comes from a newer joinctl"
            fix = "finish with the joinctl that began, or run `joinctl reset`"
            raise JoinctlError(Problem(code="UnreadableRecord", cause=cause, fix=fix, source=Source(str(self._path))))
        return facts
