"""Every retry and wait: each has a deadline, says what it waits for, and ends early when the run is cancelled."""

import threading
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_delay

from joinctl import events
from joinctl.errors import DeadlineError, Problem

T = TypeVar("T")
_SPEAK_AFTER = 1.0
_SLOWEST_POLL = 2.0

cancelled = threading.Event()


class Cancelled(BaseException):
    """The run is ending, because of a signal or another phase's failure."""


class NotYet(Exception):
    """The only error that `until` retries. If time runs out, `problem` is what the operator reads."""

    def __init__(self, cause: str, *, code: str = "Timeout", fix: str = "", detail: tuple[str, ...] = ()) -> None:
        super().__init__(cause)
        self.problem = Problem(code=code, cause=cause, fix=fix, detail=detail)


def pause(seconds: float) -> None:
    if cancelled.wait(seconds):
        raise Cancelled


def until(probe: Callable[[], T], *, timeout: float, interval: float = 0.1) -> T:
    """Calls `probe` until it stops raising NotYet. Polling starts at `interval`, and slows as the wait grows long."""
    said = ""

    def announce(state: RetryCallState) -> None:
        nonlocal said
        reason = str(state.outcome.exception()) if state.outcome else ""
        if reason != said and (state.seconds_since_start or 0) >= _SPEAK_AFTER:
            events.progress(f"waiting: {reason}")
            said = reason

    retrying = Retrying(
        retry=retry_if_exception_type(NotYet),
        stop=stop_after_delay(timeout),
        wait=lambda state: max(interval, min(_SLOWEST_POLL, (state.seconds_since_start or 0) / 50)),
        sleep=pause,
        before_sleep=announce,
        reraise=True,
    )
    try:
        return retrying(probe)
    except NotYet as last:
        problem = last.problem
        raise DeadlineError(
            Problem(
                code=problem.code,
                cause=f"{problem.cause}; gave up after {timeout:g} s",
                fix=problem.fix,
                detail=problem.detail,
            )
        ) from None
