"""The JSON result of a run."""

import json
import time
from contextlib import suppress
from pathlib import Path

from joinctl import __version__
from joinctl.cli import output
from joinctl.engine import events
from joinctl.engine.disk import Disk
from joinctl.engine.wants import File, Json
from joinctl.errors import JoinctlError
from joinctl.phases.common.run import Run

FORMAT_VERSION = 1


class Log:
    """Gathers from the events what the result tells."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._phases: list[Json] = []
        self._warnings: list[Json] = []

    def __call__(self, event: events.Event) -> None:
        if event.kind in ("finished", "failed") and event.phase:
            self._phases.append(
                {"name": event.phase, "ok": event.kind == "finished", "seconds": round(event.seconds, 3)}
            )
        elif event.problem:
            self._warnings.append(output.problem_json(event.problem))

    def result(self, command: str, run: Run | None, failure: JoinctlError | None, *, whole: bool) -> Json:
        dry_run, changes = (run.changes.dry_run, run.changes.made) if run else (False, [])
        return {
            "formatVersion": FORMAT_VERSION,
            "joinctl": __version__,
            "command": command,
            "ok": failure is None,
            "whole": whole,
            "dryRun": dry_run,
            "changed": bool(changes) and not dry_run,
            "wouldChange": bool(changes) and dry_run,
            "changes": [events.masked(what) for what in changes],
            "alreadyDone": False,
            "node": None,
            **(run.result() if run else {}),
            "seconds": round(time.monotonic() - self._started, 3),
            "phases": self._phases,
            "warnings": self._warnings,
            "error": failure and output.error_json(failure),
        }


def store(disk: Disk, path: Path, result: Json) -> None:
    """One phase that works says nothing of a whole run that failed, so that result stays."""
    with suppress(JoinctlError, ValueError, LookupError, TypeError):
        last = json.loads(disk.read(path) or b"")
        if not (result["whole"] or last["ok"]) and last.get("whole", True):
            return
    with suppress(JoinctlError):  # A full /run must not turn a success into a failure, or hide the real one.
        content = json.dumps(result, indent=2).encode() + b"\n"
        disk.make(File(path=path, content=content, exact=True, parent_mode=0o700))
