"""Finds unknown fields and wrong types. Messages never quote a value, which may be a secret."""

import difflib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from joinctl.errors import Problem, Source
from joinctl.releases.table import elsewhere
from joinctl.schema import values
from joinctl.schema.types import Structs, element, structs
from joinctl.versions import Version

Path = tuple[str | int, ...]
Locate = Callable[[Sequence[str | int]], Source | None]


def fields(kind: str, version: Version) -> frozenset[str]:
    """The top-level field names of `kind`."""
    return frozenset(structs(version)[kind])


def check(kind: str, value: dict[str, Any], version: Version, locate: Locate) -> list[Problem]:
    """A warning for each unknown field (`UnknownField`) and an error for each wrong type (`WrongType`)."""
    return [problem for _, problem in findings(kind, value, version, locate)]


def findings(kind: str, value: dict[str, Any], version: Version, locate: Locate) -> Iterator[tuple[Path, Problem]]:
    """As `check`, with the path of each field."""
    return _Checker(kind, version, locate).walk(kind, value, ())


def dotted(path: Sequence[str | int]) -> str:
    """`spec.containers[0].name`, with keys such as a label's in brackets."""
    steps = (f".{step}" if str(step).isidentifier() else f"[{step}]" for step in path)
    return "".join(steps).removeprefix(".")


class _Checker:
    def __init__(self, kind: str, version: Version, locate: Locate) -> None:
        self.kind, self.version, self.locate = kind, version, locate
        self.structs = structs(version)

    def walk(self, type_: str, value: Any, path: Path) -> Iterator[tuple[Path, Problem]]:
        type_ = type_.lstrip("*")
        if value is None:
            return
        if type_ in values.WANTED:
            try:
                values.written(type_, value)
            except ValueError:
                yield path, self._wrong_type(path, value, values.WANTED[type_])
        elif type_.startswith("[]"):
            if not isinstance(value, list):
                yield path, self._wrong_type(path, value, "a list")
                return
            for index, item in enumerate(value):
                yield from self.walk(element(type_), item, (*path, index))
        elif not isinstance(value, dict):
            yield path, self._wrong_type(path, value, "a map")
        else:
            for key, item in value.items():
                if type_.startswith("{}"):
                    yield from self.walk(element(type_), item, (*path, key))
                elif field := self.structs[type_].get(key):
                    yield from self.walk(field.type, item, (*path, key))
                else:
                    yield (*path, key), self._unknown(type_, key, path)

    def _wrong_type(self, path: Path, value: Any, wanted: str) -> Problem:
        names = {str: "text", bool: "true or false", int: "a number", float: "a number", list: "a list"}
        found = names.get(type(value), "a map")
        if wanted == "text" and not isinstance(value, dict | list):
            fix = "put it in quotes" + ("; YAML reads y, n, yes, no, on and off so too" * isinstance(value, bool))
        elif wanted == "a list":
            fix = "write each entry on its own line, after a dash"
        elif found == "text" and wanted.startswith(("a whole", "a number", "true")):
            fix = f"write {wanted}, without quotes"
        else:
            fix = f"write {wanted}"
        cause = f"{dotted(path) or self.kind} must be {wanted}"
        # Saying "not text" would mislead where other text would do.
        if not (" such as " in wanted and found == "text") and not ("whole" in wanted and found == "a number"):
            cause += f", not {found}"
        return Problem(code="WrongType", cause=cause, fix=fix, source=self.locate(path))

    def _unknown(self, struct: str, key: str, parent: Path) -> Problem:
        return Problem(
            code="UnknownField",
            cause=f"{self.kind} v{self.version.series_name} has no field {dotted((*parent, key))}",
            fix=self._advice(struct, key, parent),
            source=self.locate((*parent, key)),
            warning=True,
        )

    def _advice(self, struct: str, key: str, parent: Path) -> str:
        known = {name.lower(): name for name in self.structs[struct]}
        if name := known.get(key.lower().replace("-", "").replace("_", "")):
            return f"write {name}: field names are exact, letter case included"
        if key != key.strip():
            return "retype the spaces around its name: one is a no-break space, as web pages use"
        if key.startswith("$"):
            return "this directive works only in a strategic patch, on something that is already there"
        if (struct, key) == ("Taint", "operator"):
            return "remove it: tolerations have an operator, taints do not"
        if advice := elsewhere(self.version, lambda other: key in structs(other.basis).get(struct, ())):
            return advice
        if close := difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.8):
            return f"did you mean {known[close[0]]}?"
        if home := _home(self.structs, struct, key):
            return f"did you mean {dotted(parent) + '.' if parent else ''}{home}?"
        return "check its spelling and indentation, or remove it"


def _home(table: Structs, struct: str, key: str) -> str | None:
    """Where `key` would be valid a level or two further in: a parent left out is a common slip."""
    queue = deque([(struct, "", 0)])
    while queue:
        struct, prefix, depth = queue.popleft()
        if key in table[struct]:
            return prefix + key
        for name, field in sorted(table[struct].items()):
            if depth < 2 and (inner := field.type.lstrip("*[]")) in table:
                queue.append((inner, f"{prefix}{name}{'[]' * field.type.startswith('[]')}.", depth + 1))
    return None
