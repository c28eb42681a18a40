"""What a service would run, worked out from its unit file and drop-ins."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from joinctl.errors import Source
from joinctl.units.words import NAME, assignments, split

Word = tuple[str, Source]
Text = tuple[str, str]  # A file's name and content.

_REFERENCE = re.compile(r"\$\$|\$\{([^}:]*)\}")
_PREFIXES = "@-:+!|"


@dataclass(frozen=True, kw_only=True)
class Service:
    """The [Service] settings of a unit. An empty assignment has already cleared those before it."""

    settings: Mapping[str, list[Word]]
    specifiers: Mapping[str, str]

    @classmethod
    def parse(cls, texts: Iterable[Text], specifiers: Mapping[str, str]) -> "Service":
        """`texts` are the unit file and then its drop-ins, in the order in which they apply."""
        settings: dict[str, list[Word]] = {}
        for name, text in texts:
            section = ""
            for number, line in _lines(text):
                key, equals, value = (part.strip() for part in line.partition("="))
                if line.startswith("["):
                    section = line
                elif equals and section == "[Service]":
                    settings[key] = [*settings.get(key, []), (value, Source(name, number))] if value else []
        return cls(settings=settings, specifiers={**specifiers, "%": "%"})

    def environment(self, inherited: Mapping[str, Word], read: Callable[[str], Iterable[Text]]) -> dict[str, Word]:
        """`read` gives the files that match a pattern. Files beat Environment=, wherever the two lines stand."""
        variables = dict(inherited)
        for assignment, source in self._words("Environment"):
            name, equals, value = assignment.partition("=")
            if equals and NAME.fullmatch(name):
                variables[name] = value, source
        for pattern, _ in self.settings.get("EnvironmentFile", []):
            for file, text in read(self._specified(pattern).removeprefix("-")):
                variables |= {name: (value, Source(file, line)) for name, value, line in assignments(text)}
        unset = {word for word, _ in self._words("UnsetEnvironment")}
        return {name: word for name, word in variables.items() if not unset & {name, f"{name}={word[0]}"}}

    def command(self, variables: Mapping[str, Word]) -> list[Word]:
        """The words of ExecStart, program first. A word made from a variable has that variable's source."""
        if not (words := list(self._words("ExecStart"))):
            return []
        first, source = words[0]
        program = first.lstrip(_PREFIXES)
        prefixes = first.removesuffix(program)
        arguments = words[2:] if "@" in prefixes else words[1:]
        if ":" not in prefixes:
            arguments = [expanded for word in arguments for expanded in _expanded(word, variables)]
        return [(program, source), *arguments]

    def _words(self, key: str) -> Iterator[Word]:
        for value, source in self.settings.get(key, []):
            yield from ((self._specified(word), source) for word in split(value, c_escapes=True))

    def _specified(self, text: str) -> str:
        return re.sub("%(.)", lambda match: self.specifiers.get(match[1], match[0]), text)


def _expanded(word: Word, variables: Mapping[str, Word]) -> list[Word]:
    text, source = word
    if text.startswith("$") and text[1:2] not in ("{", "$"):
        value, source = variables.get(text[1:], ("", source))
        return [(part, source) for part in split(value)]
    source = next((variables[name][1] for name in _REFERENCE.findall(text) if name in variables), source)
    return [
        (_REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], ("",))[0], text), source)
    ]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Lines with their continuations, each under its first line's number. Comments may stand in between."""
    pending, first = "", 0
    for number, line in enumerate([*re.split(r"\r\n|\n|\r", text.removeprefix("\ufeff")), ""], 1):
        if line.lstrip().startswith(("#", ";")):
            continue
        first = first if pending else number
        if (len(line) - len(line.rstrip("\\"))) % 2:
            pending += line[:-1] + " "
        else:
            yield first, (pending + line).strip()
            pending = ""
