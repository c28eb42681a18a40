"""What can go wrong: each problem has an identifier, a cause and a fix, and each kind of failure an exit code."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

MOST_SHOWN = 20


@dataclass(frozen=True)
class Source:
    """Where the user wrote something: a file and line, or a flag such as `--node-name`."""

    name: str
    line: int | None = None

    def __str__(self) -> str:
        return self.name if self.line is None else f"{self.name}:{self.line}"


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One finding. `code` is stable: scripts match on it, and `--ignore-preflight-errors` takes it."""

    code: str
    cause: str
    fix: str = ""
    source: Source | None = None
    warning: bool = False
    detail: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}" if self.source else self.cause


class JoinctlError(Exception):
    """A failure that joinctl can explain. The runner fills in `phase`."""

    exit_code = 1

    def __init__(self, *problems: Problem) -> None:
        super().__init__("; ".join(map(str, problems)))
        self.problems = problems
        self.phase: str | None = None

    @property
    def code(self) -> str:
        return self.problems[0].code


class PreflightError(JoinctlError):
    """The host or the cluster is not fit for what was asked."""

    exit_code = 2


class InputError(JoinctlError):
    """The flags, the configuration or the patches are invalid."""

    exit_code = 3


class TrustError(JoinctlError):
    """Credentials were refused, or the cluster could not be trusted."""

    exit_code = 4


class DeadlineError(JoinctlError):
    """Something did not happen in time; another try may succeed."""

    exit_code = 5


def errors_in(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if not problem.warning]


def abridged(problems: Iterable[Problem]) -> list[Problem]:
    """The first few of each identifier, so that a flood of one hides no other, and then how many more there are."""
    shown = []
    counts: Counter[tuple[str, bool]] = Counter()
    for problem in problems:
        counts[problem.code, problem.warning] += 1
        if counts[problem.code, problem.warning] <= MOST_SHOWN:
            shown.append(problem)
    fix = "correct those above, and run again"
    return shown + [
        Problem(code=code, cause=f"{count - MOST_SHOWN:,} more of this kind are not shown", fix=fix, warning=warning)
        for (code, warning), count in counts.items()
        if count > MOST_SHOWN
    ]
