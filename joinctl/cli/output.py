"""Text for people on stderr, and results on stdout."""

import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TextIO

import typer

from joinctl.cli import terminal
from joinctl.engine import events
from joinctl.engine.events import Event
from joinctl.errors import JoinctlError, Problem, abridged
from joinctl.host import called

if TYPE_CHECKING:
    from joinctl.cli.live import Display

verbosity = 0
_TRACEBACK_VERBOSITY = 5
_SILENCE = 15.0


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


def problem_text(problem: Problem, stream: TextIO | None = None) -> str:
    """As it should look on `stream`, or else on stdout."""
    problem, stream = events.masked_problem(problem), stream or sys.stdout
    label, colour = ("warning:", "yellow") if problem.warning else ("error:", "red")

    def part(margin: str, label: str, text: str, colour: str | None, indent: str) -> str:
        lines = terminal.wrapped(f"{margin}{label} {text}", stream, indent)
        return lines.replace(label, terminal.paint(label, stream, colour, bold=bool(colour)), 1)

    parts = [part("", label, f"{problem} [{problem.code}]", colour, "    ")]
    parts += [part("  ", "|", line, None, "  |   ") for line in problem.detail]
    return "\n".join([*parts, part("  ", "fix:", problem.fix, "green", "    ")] if problem.fix else parts)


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
    problems = [problem_json(problem) for problem in abridged(error.problems)]
    return {"code": error.code, "exitCode": error.exit_code, "phase": error.phase, "problems": problems}


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def print_failure(error: JoinctlError, *, as_json: bool) -> None:
    if verbosity >= _TRACEBACK_VERBOSITY:
        import traceback

        _write(events.masked("".join(traceback.format_exception(error))))
    for problem in abridged(error.problems):
        _write(problem_text(problem, sys.stderr))
    if isinstance(error, Reported):
        if error.unchanged:
            say("Nothing was changed.")
    elif as_json:
        print_json({"ok": False, "error": error_json(error)})


def say(text: str, indent: str = "") -> None:
    """Text that is coloured already has its line breaks."""
    _write(text if "\x1b" in text else terminal.wrapped(text, sys.stderr, indent))


def _write(text: str) -> None:
    """A closed terminal must not stop a run half-way, so what cannot be written is dropped."""
    try:
        if display := Printer.display:
            display.above(text)
        else:
            print(text, file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def confirm(what: str, flag: str, *, needs_terminal: bool = False) -> None:
    """Raises unless the operator says yes. Only a reset takes that from a pipe, as kubeadm's does."""
    if needs_terminal and not (sys.stdin and sys.stdin.isatty()):
        raise JoinctlError(Problem(code="NotConfirmed", cause="there is no terminal to ask on", fix=f"add {flag}"))
    with Printer.asking():
        say("Go on? [y/N]")
        answer = sys.stdin.readline() if sys.stdin else ""
    if answer.strip().lower() not in ("y", "yes"):
        raise JoinctlError(
            Problem(code="NotConfirmed", cause=f"{what} was not confirmed", fix=f"answer y, or add {flag}")
        )


@dataclass
class _Running:
    started: float
    status: str  # What it waits for, or else what it is for.
    purpose: str
    spoke: float

    def line(self, phase: str) -> str:
        return f"{_tag(phase)}{time.monotonic() - self.started:.0f} s, {self.status}"


class Printer:
    """Renders events. A terminal gets a live line for each phase; a log gets one now and then from a silent phase."""

    display: ClassVar["Display | None"] = None
    _lock: ClassVar = threading.RLock()

    def __init__(self) -> None:
        self._on_terminal = bool(terminal.width(sys.stderr)) and os.environ.get("TERM") != "dumb"
        self._running: dict[str, _Running] = {}
        self._last_progress, self._has_phases = "", False
        self._ended = threading.Event()
        self._reminder = threading.Thread(target=self._remind, daemon=True)

    def __enter__(self) -> "Printer":
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._close()

    def __call__(self, event: Event) -> None:
        with self._lock:
            running = self._track(event)
            if self._on_terminal and not self._running:
                self._close()
            elif self._on_terminal and not Printer.display:
                from joinctl.cli.live import Display

                Printer.display = Display(lambda: [each.line(name) for name, each in list(self._running.items())])
            if Printer.display and running and event.kind in ("progress", "change"):
                if event.kind == "progress":
                    Printer.display.refresh()
                return
            if self._on_terminal and self._has_phases and event.kind == "change":
                return  # Such as the node's own record, after the last phase.
            line = _line(event)
            if event.kind == "progress" and line == self._last_progress:
                return
            self._last_progress = line if event.kind == "progress" else self._last_progress
            if line:
                _write(line)

    @classmethod
    @contextmanager
    def asking(cls) -> Iterator[None]:
        """Nothing is drawn over a question. The next event brings the live lines back."""
        with cls._lock:
            cls._close()
            yield

    @classmethod
    def _close(cls) -> None:
        display, cls.display = cls.display, None
        if display:
            display.close()

    def _track(self, event: Event) -> _Running | None:
        now = time.monotonic()
        if event.kind == "started":
            purpose = event.text[:1].lower() + event.text[1:]
            self._running[event.phase] = _Running(now, purpose, purpose, now)
            self._has_phases |= bool(event.phase)
            if not (self._on_terminal or self._reminder.ident):
                self._reminder.start()
        elif event.kind in ("finished", "failed"):
            self._running.pop(event.phase, None)
        elif running := self._running.get(event.phase):
            running.status = {"progress": event.text, "change": running.purpose}.get(event.kind, running.status)
            running.spoke = now
            return running
        return None

    def _remind(self) -> None:
        while not self._ended.wait(_SILENCE / 10):
            with self._lock:
                for phase, running in self._running.items():
                    if time.monotonic() - running.spoke >= _SILENCE:
                        running.spoke = time.monotonic()
                        say(running.line(phase))


def _tag(phase: str) -> str:
    """minikube follows init by kubeadm's tags, which name only the group."""
    group, _, step = phase.partition("/")
    return f"[{group}] {step}: " if step and called.as_kubeadm() else f"[{phase}] " if phase else ""


def _line(event: Event) -> str:
    if event.problem:
        return problem_text(event.problem, sys.stderr)
    text = {
        "started": "",
        "finished": event.phase and f"done in {event.seconds:.2f} s",
        "failed": f"stopped after {event.seconds:.2f} s",
    }.get(event.kind, event.text)
    detail = "".join(f"\n    {terminal.diff(line, sys.stderr)}" for line in event.detail.splitlines())
    return terminal.wrapped(text and _tag(event.phase) + text, sys.stderr) + detail
