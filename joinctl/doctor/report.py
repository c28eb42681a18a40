"""The outcome of each check. One that could not look says so, and never counts as passed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from joinctl.engine.waiting import NotYet
from joinctl.errors import JoinctlError, Problem

Check = Callable[[], Iterable[Problem]]


class Skipped(Exception):
    """The check does not apply here, for the reason given."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    name: str
    problems: tuple[Problem, ...] = ()
    skipped: str = ""

    @property
    def status(self) -> str:
        if self.problems:
            return "warning" if all(problem.warning for problem in self.problems) else "error"
        return "skipped" if self.skipped else "ok"


def outcome(name: str, check: Check) -> Outcome:
    """What a check found before it was stopped is kept."""
    found: list[Problem] = []
    try:
        for problem in check():
            found.append(problem)
    except (Skipped, JoinctlError, NotYet) as reason:
        return Outcome(name=name, problems=tuple(found), skipped=str(reason))
    return Outcome(name=name, problems=tuple(found))


def some(names: Sequence[str], shown: int = 3) -> str:
    """A list that stays short in a large cluster."""
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest} more" if rest > 0 else "")
