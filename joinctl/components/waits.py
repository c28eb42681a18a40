"""The one wait for components, which a crash loop ends early with its cause."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from joinctl.components.component import Component
from joinctl.engine import pace
from joinctl.engine.waiting import NotYet
from joinctl.errors import DeadlineError, JoinctlError, Problem
from joinctl.host import deadlines

_LOOK_EVERY = 1.0


class CrashWatch:
    """Components to look at during any wait, the first suspect first. A wait under a second pays nothing for it."""

    def __init__(self, first: Component, *others: Component) -> None:
        self.watched, self._clock = [first, *others], first.machine.clock
        self.at_each_look: Callable[[], None] = lambda: None
        self._next_look = self._clock.monotonic() + _LOOK_EVERY * pace.slowness()
        self._found: Problem | None = None
        self._lock = threading.Lock()

    def check(self) -> None:
        """Raises if one keeps crashing, or keeps failing to start."""
        with self._lock:
            if not self._found and self._clock.monotonic() >= self._next_look:
                self._found = next(filter(None, (each.failure() for each in self.watched)), None)
                self.at_each_look()
                self._next_look = self._clock.monotonic() + _LOOK_EVERY * pace.slowness()
        if self._found:
            raise JoinctlError(self._found)


def wait_until_serving(components: Sequence[Component], timeout: float, watch: CrashWatch | None = None) -> None:
    """Until one instance of each has served for as long as it takes to settle. `watch` replaces their own."""
    if not components:
        return
    clock, crashes = components[0].machine.clock, watch or CrashWatch(*components)
    pending = dict.fromkeys(components, ("", 0.0))  # The instance that serves, and since when.
    settles = {each: deadlines.component(each.settles) for each in components}

    def probe() -> None:
        crashes.check()
        with ThreadPoolExecutor() as pool:  # One that is starting takes the connection, and says nothing.
            instances = list((pool.map if len(pending) > 1 else map)(lambda each: each.serving_instance(), pending))
        for component, instance in zip(list(pending), instances, strict=True):
            if instance != pending[component][0]:
                pending[component] = (instance, clock.monotonic())
            if instance and clock.monotonic() - pending[component][1] >= settles[component]:
                del pending[component]
        for first in pending:
            cause = f"not healthy yet: {', '.join(each.name for each in pending)}"
            raise NotYet(cause if len(pending) > 1 else first.waiting_for, code=first.code, fix=first.fix)

    try:
        clock.until(probe, timeout=timeout + max(settles.values()), interval=components[0].interval)
    except DeadlineError as error:
        raise DeadlineError(replace(error.problems[0], detail=next(iter(pending)).last_words())) from None
