"""Another command's arguments, from which those that cannot travel to a node as they are get taken out."""

from collections.abc import Iterable

from joinctl.errors import InputError, Problem


class Words:
    def __init__(self, words: Iterable[str]) -> None:
        self.rest = list(words)

    def __contains__(self, flag: str) -> bool:
        return any(word.partition("=")[0] == flag for word in self.rest)

    def take(self, flag: str) -> str | None:
        """Removes every `--flag VALUE` and `--flag=VALUE`, and gives the last value."""
        found, kept, words = None, [], iter(self.rest)
        for word in words:
            name, equals, value = word.partition("=")
            if name != flag:
                kept.append(word)
            elif (found := value if equals else next(words, None)) is None:
                raise InputError(Problem(code="InvalidFlag", cause=f"{flag} needs a value", fix="give it one"))
        self.rest = kept
        return found

    def default(self, flag: str, value: str | None = None) -> None:
        if flag not in self:
            self.rest.append(flag if value is None else f"{flag}={value}")
