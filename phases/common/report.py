"""What a run says as it goes, and what it has to tell at its end."""

from collections.abc import Iterable

from joinctl.engine import events
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.validation.review import Review


class Report(Review):
    def __init__(self, ignored: Iterable[str] = ()) -> None:
        super().__init__(ignored)
        self.result: Json = {}
        self.secrets: Json = {}  # For stdout only, never for the result file.
        self.text = ""

    def say(self, *remarks: str | Problem) -> None:
        new = [each for each in dict.fromkeys(remarks) if each not in self.remarks]
        super().say(*new)
        for note in (each for each in new if isinstance(each, str)):
            events.note(note)
        events.warn(each for each in new if isinstance(each, Problem))
