"""Every retry and wait: each has a deadline, says what it waits for, and ends early when the run is cancelled."""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, stop_after_delay, stop_never

from joinctl.engine import events
from joinctl.errors import DeadlineError, Problem

T = TypeVar("T")
_SPEAK_AFTER = 1.0
_SLOWEST_POLL = 2.0
_HEED_SIGNALS_EVERY = 0.05

cancelled = threading.Event()


class Cancelled(BaseException):
    """The run is ending, because of a signal or another phase's failure."""


class NotYet(Exception):
    """The only error that `until` retries. If time runs out, `problem` is what the operator reads."""

    retry_after = 0.0  # For how many seconds a server has asked to be left alone.

    def __init__(self, cause: str, *, code: str = "Timeout", fix: str = "", detail: tuple[str, ...] = ()) -> None:
        super().__init__(cause)
        self.problem = Problem(code=code, cause=cause, fix=fix, detail=detail)


def pause(seconds: float) -> None:
    if cancelled.wait(seconds):
        raise Cancelled


def first_done(futures: Collection[Future[T]]) -> set[Future[T]]:
    """The kernel may give a signal to any thread. Python handles it in the main one, and only once that is awake."""
    while not (done := wait(futures, _HEED_SIGNALS_EVERY, FIRST_COMPLETED).done):
        pass
    return done


def until(
    probe: Callable[[], T], *, timeout: float, interval: float = 0.1, tries: int = 0, cancellable: bool = True
) -> T:
    """Calls `probe` until it stops raising NotYet. Polling starts at `interval`, and slows as the wait grows long.

    `tries` also limits the calls. A wait that is part of cleaning up must not be `cancellable`.
    """
    said = ""

    def announce(state: RetryCallState) -> None:
        nonlocal said
        reason = str(state.outcome.exception()) if state.outcome else ""
        if reason != said and (state.seconds_since_start or 0) >= _SPEAK_AFTER:
            events.progress(f"waiting: {reason}")
            said = reason

    def rest(state: RetryCallState) -> float:
        elapsed, reason = state.seconds_since_start or 0, state.outcome and state.outcome.exception()
        asked = reason.retry_after if isinstance(reason, NotYet) else 0
        return max(interval, min(_SLOWEST_POLL, elapsed / 50), min(asked, timeout - elapsed))

    retrying = Retrying(
        retry=retry_if_exception_type(NotYet),
        stop=stop_after_delay(timeout) | (stop_after_attempt(tries) if tries else stop_never),
        wait=rest,
        sleep=pause if cancellable else time.sleep,
        before_sleep=announce,
        reraise=True,
    )
    try:
        return retrying(probe)
    except NotYet as last:
        after = f"{tries} tries" if tries else f"{timeout:g} s"
        raise DeadlineError(replace(last.problem, cause=f"{last}; gave up after {after}")) from None
