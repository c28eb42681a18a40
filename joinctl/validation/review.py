"""Weighs problems as they are found: an error stops the work, unless the operator has chosen to ignore it."""

from collections.abc import Iterable

from joinctl.errors import JoinctlError, PreflightError, Problem
from joinctl.validation.ignoring import Ignored


class Review:
    def __init__(self, ignored: Iterable[str] = ()) -> None:
        self.ignored = Ignored(ignored)
        self.remarks: dict[str | Problem, None] = {}  # Notes and warnings, each once.
        self.refusals: list[JoinctlError] = []

    def require(self, problems: Iterable[Problem], failure: type[JoinctlError] = PreflightError) -> None:
        """Raises for all the errors at once."""
        errors, warnings = self.ignored.split(problems)
        self.say(*warnings)
        if errors:
            raise failure(*errors)

    def refuse(self, problems: Iterable[Problem], failure: type[JoinctlError] = PreflightError) -> None:
        """Rules the change out, whatever is ignored. The work goes on, so that a preview can name every obstacle."""
        if found := list(problems):
            self.refusals.append(failure(*found))

    def object_to(self, problems: Iterable[Problem], failure: type[JoinctlError] = PreflightError) -> None:
        """The same for errors that may be ignored."""
        errors, warnings = self.ignored.split(problems)
        self.say(*warnings)
        self.refuse(errors, failure)

    def say(self, *remarks: str | Problem) -> None:
        self.remarks |= dict.fromkeys(remarks)
