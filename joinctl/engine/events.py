"""What a run has to say. Code emits events; the command line renders them. Secrets are masked here, once."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Literal

from joinctl.engine.redaction import keep_secret as keep_secret
from joinctl.engine.redaction import masked as masked
from joinctl.errors import Problem, Source, abridged

Kind = Literal["started", "finished", "failed", "note", "progress", "change", "proposal", "warning"]

current_phase: ContextVar[str] = ContextVar("current_phase", default="")
_listeners: list[Callable[["Event"], None]] = []


@dataclass(frozen=True, kw_only=True)
class Event:
    kind: Kind
    phase: str
    text: str = ""
    detail: str = ""
    seconds: float = 0
    problem: Problem | None = None


@contextmanager
def listening(listener: Callable[[Event], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def masked_problem(problem: Problem) -> Problem:
    source = problem.source and Source(masked(problem.source.name), problem.source.line)
    detail = tuple(map(masked, problem.detail))
    return replace(problem, cause=masked(problem.cause), fix=masked(problem.fix), detail=detail, source=source)


def emit(kind: Kind, text: str = "", *, detail: str = "", seconds: float = 0, problem: Problem | None = None) -> None:
    event = Event(
        kind=kind,
        phase=current_phase.get(),
        text=masked(text),
        detail=masked(detail, is_file=True),
        seconds=seconds,
        problem=problem and masked_problem(problem),
    )
    for listener in tuple(_listeners):
        listener(event)


def note(text: str) -> None:
    """Something that the operator should be able to read afterwards."""
    emit("note", text)


def progress(text: str) -> None:
    """What the current phase is doing or waiting for; the next call replaces it."""
    emit("progress", text)


@contextmanager
def counting(
    what: str, total: int, *, least: int = 1, shown: Callable[[int], str] = "{:,}".format
) -> Iterator[Callable[[int], None]]:
    """Progress through `total`, told at each tenth or each `least`. The call that it gives takes how much more is done.

    Outside a phase it stands as one without a name, so a terminal has a live line for it too.
    """
    done, is_alone, step = 0, not current_phase.get(), max(total // 10, least, 1)

    def advance(amount: int) -> None:
        nonlocal done
        before, done = done, min(done + amount, total)
        if done // step > before // step:
            progress(f"{what}: {shown(done)} of {shown(total)}")

    if is_alone:
        emit("started", what)
    try:
        progress(f"{what}: {shown(0)} of {shown(total)}")
        yield advance
    finally:
        if is_alone:
            emit("finished")


def warn(problems: Iterable[Problem]) -> None:
    for problem in abridged(problems):
        emit("warning", problem=replace(problem, warning=True))
