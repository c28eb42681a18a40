"""What every phase is given: the state of one run."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from joinctl import events
from joinctl.config.model import Timeouts
from joinctl.errors import JoinctlError, PreflightError, Problem
from joinctl.host.changes import Changes
from joinctl.host.record import Record
from joinctl.ignoring import Ignored
from joinctl.layout import Layout
from joinctl.wants import Json

T = TypeVar("T")


class once(Generic[T]):
    """A property worked out on first use, and only once even when phases overlap. Assigning to it sets it."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._lock = threading.RLock()
        self.__doc__ = compute.__doc__

    def __get__(self, run: object, owner: type | None = None) -> T:
        with self._lock:
            if self._compute.__name__ not in vars(run):
                self.__set__(run, self._compute(run))
            value: T = vars(run)[self._compute.__name__]
            return value

    def __set__(self, run: object, value: T) -> None:
        vars(run)[self._compute.__name__] = value


class Run:
    """`whole` is false when phases are run by name. `result` gathers what goes into the JSON result."""

    def __init__(
        self,
        *,
        timeouts: Timeouts,
        layout: Layout | None = None,
        dry_run: bool = False,
        ignored: Iterable[str] = (),
        skipped: frozenset[str] = frozenset(),
        whole: bool = True,
    ) -> None:
        self.timeouts = timeouts
        self.layout = layout or Layout()
        self.ignored = Ignored(ignored)
        self.skipped = skipped
        self.whole = whole
        self.changes = Changes(dry_run=dry_run)
        self.record = Record(self.layout.unfinished, dry_run=dry_run)
        self.result: Json = {}
        self.secret_result: Json = {}  # For stdout only, never for the result file.
        self.text_result = ""
        self._warned: set[Problem] = set()
        self._undo: list[Callable[[], None]] = []

    def require(self, problems: Iterable[Problem], failure: type[JoinctlError] = PreflightError) -> None:
        """Raises for all the errors at once. Warnings, and errors that the user chose to ignore, are said once."""
        errors, warnings = self.ignored.split(problems)
        events.warn(problem for problem in warnings if problem not in self._warned)
        self._warned.update(warnings)
        if errors:
            raise failure(*errors)

    def start(self) -> None:
        """Called before any phase."""

    def finish(self) -> None:
        """Called when the job is done."""

    def on_failure(self, undo: Callable[[], None]) -> None:
        """If the run fails or is interrupted, these are called, the latest first."""
        self._undo.append(undo)

    def undo(self) -> None:
        while self._undo:
            try:
                self._undo.pop()()
            except JoinctlError as error:
                fix = "run the same command again, or `joinctl reset`"
                events.warn([Problem(code="UndoFailed", cause=f"could not take a step back: {error}", fix=fix)])
