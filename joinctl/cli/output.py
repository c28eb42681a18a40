"""Text for people on stderr, and results on stdout."""

import json
import os
import sys
import threading
from enum import Enum
from typing import Annotated, Any

import typer

from joinctl import events
from joinctl.errors import JoinctlError, Problem
from joinctl.events import Event

verbosity = 0
_TRACEBACK_VERBOSITY = 5


class Format(str, Enum):
    text = "text"
    json = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="With json, stdout holds one result, or the error.")]


class Reported(JoinctlError):
    """A failure whose JSON result is already on stdout."""

    def __init__(self, error: JoinctlError, *, unchanged: bool) -> None:
        super().__init__(*error.problems)
        self.error = error
        self.unchanged = unchanged
        self.exit_code = error.exit_code


def problem_text(problem: Problem) -> str:
    problem = events.masked_problem(problem)
    lines = [f"{'warning' if problem.warning else 'error'}: {problem} [{problem.code}]"]
    lines += [f"  | {line}" for line in problem.detail]
    return "\n".join([*lines, f"  fix: {problem.fix}"] if problem.fix else lines)


def problem_json(problem: Problem) -> dict[str, Any]:
    problem = events.masked_problem(problem)
    return {
        "code": problem.code,
        "severity": "warning" if problem.warning else "error",
        "cause": problem.cause,
        "fix": problem.fix,
        "source": problem.source and problem.source.name,
        "line": problem.source and problem.source.line,
        "detail": list(problem.detail),
    }


def error_json(error: JoinctlError) -> dict[str, Any]:
    problems = [problem_json(problem) for problem in error.problems]
    return {"code": error.code, "exitCode": error.exit_code, "phase": error.phase, "problems": problems}


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def print_failure(error: JoinctlError, *, as_json: bool) -> None:
    if verbosity >= _TRACEBACK_VERBOSITY:
        import traceback

        say(events.masked("".join(traceback.format_exception(error))))
    for problem in error.problems:
        say(problem_text(problem))
    if isinstance(error, Reported):
        if error.unchanged:
            say("Nothing was changed.")
    elif as_json:
        print_json({"ok": False, "error": error_json(error)})


def say(text: str) -> None:
    """A closed terminal must not stop a run half-way, so what cannot be written is dropped."""
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


class Printer:
    """Renders events: plain lines, or on a terminal a live line for each phase that shows its latest step."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._live: Any = None
        self._tasks: dict[str, Any] = {}
        self._last_progress = ""
        self._lock = threading.Lock()

    def __enter__(self) -> "Printer":
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def __call__(self, event: Event) -> None:
        with self._lock:
            if self._on_terminal and self._show_live(event):
                return
            line = _line(event)
            if event.kind == "progress" and line == self._last_progress:
                return
            self._last_progress = line if event.kind == "progress" else self._last_progress
            if line and self._live:
                self._live.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)
            elif line:
                say(line)

    def _show_live(self, event: Event) -> bool:
        """Whether the live display is all that the event needs."""
        if event.kind == "started":
            self._live = self._live or _start_live()
            self._tasks[event.phase] = self._live.add_task(event.phase, status="")
        elif event.kind in ("progress", "change") and event.phase in self._tasks:
            self._live.update(self._tasks[event.phase], status=event.text)
            return True
        elif event.kind in ("finished", "failed"):
            self._live.remove_task(self._tasks.pop(event.phase))
            if not self._tasks:
                self._live.stop()
                self._live = None
        return False


def _line(event: Event) -> str:
    if event.problem:
        return problem_text(event.problem)
    text = {
        "started": "",
        "finished": f"done in {event.seconds:.2f} s",
        "failed": f"stopped after {event.seconds:.2f} s",
    }.get(event.kind, event.text)
    detail = "".join(f"\n    {line}" for line in event.detail.splitlines())
    return f"[{event.phase}] {text}{detail}" if text and event.phase else text + detail


def _start_live() -> Any:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", style="bold", markup=False),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    live = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    live.start()
    return live
