"""The outcome of each check. One that could not look says so, and never counts as passed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from joinctl.cluster.api import Forbidden
from joinctl.engine.waiting import NotYet
from joinctl.errors import JoinctlError, Problem
from joinctl.host import logs

NOT_A_CONTROL_PLANE = "this machine is no control plane"
_FORBIDDEN = "these credentials may not read that; run this on a control plane, or give --kubeconfig"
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
    """What a check found before it was stopped is kept. A lost Lease only warns: `leaders` tells if nobody leads."""
    found: list[Problem] = []
    try:
        for problem in check():
            found.append(replace(problem, warning=True) if logs.has_lost_lease(problem.detail) else problem)
    except Forbidden:
        return Outcome(name=name, problems=tuple(found), skipped=_FORBIDDEN)
    except (Skipped, JoinctlError, NotYet) as reason:
        return Outcome(name=name, problems=tuple(found), skipped=str(reason))
    return Outcome(name=name, problems=tuple(found))


def some(names: Sequence[str], shown: int = 3) -> str:
    """A list that stays short in a large cluster."""
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest} more" if rest > 0 else "")
