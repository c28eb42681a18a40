"""What a run has to say. Code emits events; the command line renders them. Secrets are masked here, once."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Literal

from joinctl.errors import Problem, Source, abridged

Kind = Literal["started", "finished", "failed", "note", "progress", "change", "proposal", "warning"]

_TOKEN = re.compile(r"(?<![a-z0-9.-])([a-z0-9]{6})\.(?=[a-z]*[0-9])[a-z0-9]{16}(?![a-z0-9-]|\.[a-z])")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\Z)", re.DOTALL)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@")
_SHORTEST_SECRET = 8  # Masking anything shorter would garble ordinary words.

current_phase: ContextVar[str] = ContextVar("current_phase", default="")
_listeners: list[Callable[["Event"], None]] = []
_secrets: set[str] = set()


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


def keep_secret(*values: str) -> None:
    """From now on these never appear in an event or an error. A token's ID is public, and stays."""
    for value in values:
        secret = value[7:] if value[6:7] == "." else value
        if len(secret) >= _SHORTEST_SECRET:
            _secrets.add(secret)


def masked(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return _URL_CREDENTIALS.sub("***@", _TOKEN.sub(r"\1.***", _PRIVATE_KEY.sub("***", text)))


def masked_problem(problem: Problem) -> Problem:
    source = problem.source and Source(masked(problem.source.name), problem.source.line)
    detail = tuple(map(masked, problem.detail))
    return replace(problem, cause=masked(problem.cause), fix=masked(problem.fix), detail=detail, source=source)


def emit(kind: Kind, text: str = "", *, detail: str = "", seconds: float = 0, problem: Problem | None = None) -> None:
    event = Event(
        kind=kind,
        phase=current_phase.get(),
        text=masked(text),
        detail=masked(detail),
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


def warn(problems: Iterable[Problem]) -> None:
    for problem in abridged(problems):
        emit("warning", problem=replace(problem, warning=True))
