"""A signal ends a run as any failure does, and then does not disturb its taking steps back."""

import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from joinctl.errors import JoinctlError, Problem


@contextmanager
def _handling_signals(handler: Any) -> Iterator[None]:
    heeded = [
        kind for kind in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(kind) != signal.SIG_IGN
    ]
    previous = {kind: signal.signal(kind, handler) for kind in heeded}
    try:
        yield
    finally:
        for kind, old in previous.items():
            signal.signal(kind, old)


@contextmanager
def interruptible() -> Iterator[None]:
    """Inside, a signal is a KeyboardInterrupt, so that no code which can do without something passes over it."""
    seen: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        seen.append(number)
        if len(seen) == 1:  # A second signal must not cut short the wait for phases to end.
            raise KeyboardInterrupt(f"interrupted by {signal.Signals(number).name}")

    try:
        with _handling_signals(interrupt):
            yield
    except KeyboardInterrupt as reason:
        fix = "run the same command again to finish"
        raise JoinctlError(Problem(code="Interrupted", cause=str(reason), fix=fix)) from None


def deaf() -> AbstractContextManager[None]:
    return _handling_signals(lambda *_: None)
