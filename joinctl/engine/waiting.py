"""The clock and its waits. Each has a deadline, says what it waits for, and ends early when the run is cancelled."""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from datetime import datetime, timezone
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from joinctl.engine import events, pace
from joinctl.errors import DeadlineError, JoinctlError, Problem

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
    failure: type[JoinctlError] = DeadlineError  # What it becomes if it lasts.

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


class Clock:
    """The real time."""

    def time(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.time(), timezone.utc)

    def pause(self, seconds: float) -> None:
        pause(seconds)

    def every(self, seconds: float, action: Callable[[], None]) -> Callable[[], None]:
        """Repeats `action` in the background. Gives the call that ends it."""
        over = threading.Event()

        def repeat() -> None:
            while not over.wait(seconds):
                action()

        def end() -> None:
            over.set()
            thread.join()

        (thread := threading.Thread(target=repeat, daemon=True)).start()
        return end

    def until(
        self, probe: Callable[[], T], *, timeout: float, interval: float = 0.1, tries: int = 0, cancellable: bool = True
    ) -> T:
        """Calls `probe` until it stops raising NotYet. Polling starts at `interval`, and slows as the wait grows long.

        A slow machine is polled less often, since it needs its processors for what is awaited. `tries` also limits the
        calls. A wait that is part of cleaning up must not be `cancellable`.
        """
        started, said = self.monotonic(), ""

        def announce(state: RetryCallState) -> None:
            nonlocal said
            reason = str(state.outcome.exception()) if state.outcome else ""
            if reason != said and self.monotonic() - started >= _SPEAK_AFTER:
                events.progress(f"waiting: {reason}")
                said = reason

        def rest(state: RetryCallState) -> float:
            elapsed, reason = self.monotonic() - started, state.outcome and state.outcome.exception()
            asked = reason.retry_after if isinstance(reason, NotYet) else 0
            return max(interval * pace.slowness(), min(_SLOWEST_POLL, elapsed / 50), min(asked, timeout - elapsed))

        retrying = Retrying(
            retry=retry_if_exception_type(NotYet),
            stop=lambda state: self.monotonic() - started >= timeout or state.attempt_number == tries,
            wait=rest,
            sleep=self.pause if cancellable else time.sleep,
            before_sleep=announce,
            reraise=True,
        )
        try:
            return retrying(probe)
        except NotYet as last:
            after = f"; gave up after {tries} tries" if tries else f"; gave up after {timeout:g} s" if timeout else ""
            raise last.failure(replace(last.problem, cause=f"{last}{after}")) from None


until = Clock().until  # For code that is never run on another machine's clock.
