"""The state of one run."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from joinctl.engine.changes import Changes
from joinctl.engine.graph import Selection
from joinctl.engine.unfinished import UnfinishedRun
from joinctl.engine.wants import Json
from joinctl.machine import Machine
from joinctl.phases.common.report import Report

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
    """Works out, each on first use, the values that a workflow's declaration hands to its phases."""

    def __init__(
        self,
        command: str,
        selection: Selection,
        machine: Machine,
        *,
        dry_run: bool = False,
        ignored: Iterable[str] = (),
    ) -> None:
        self.selection = selection
        self.machine, self.layout = machine, machine.layout
        self.report = Report(ignored)
        self.changes = Changes(machine.disk, dry_run=dry_run, command=command)
        self.unfinished = UnfinishedRun(
            self.layout.unfinished, machine.disk, dry_run=dry_run, forgiving=command == "reset"
        )

    def start(self) -> None:
        """Called before any phase, with the machine's lock held."""

    def finish(self) -> None:
        """Called when the job is done."""

    def result(self) -> Json:
        return self.report.result
