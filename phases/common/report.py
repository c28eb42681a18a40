"""What a run has to tell at its end, and its way of raising or passing over problems."""

from collections.abc import Iterable

from joinctl.engine import events
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, PreflightError, Problem
from joinctl.validation.ignoring import Ignored


class Report:
    def __init__(self, ignored: Iterable[str] = ()) -> None:
        self.ignored = Ignored(ignored)
        self.result: Json = {}
        self.secrets: Json = {}  # For stdout only, never for the result file.
        self.text = ""
        self._warned: set[Problem] = set()

    def require(self, problems: Iterable[Problem], failure: type[JoinctlError] = PreflightError) -> None:
        """Raises for all the errors at once. Warnings, and errors that the user chose to ignore, are said once."""
        errors, warnings = self.ignored.split(problems)
        events.warn(problem for problem in warnings if problem not in self._warned)
        self._warned.update(warnings)
        if errors:
            raise failure(*errors)
