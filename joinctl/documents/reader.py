"""Builds values from the parser's events, so that limits apply before anything large exists and lines are kept."""

import base64
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from joinctl.documents import scalars, text
from joinctl.documents.limits import MAX_ALIASED_VALUES, MAX_BYTES, MAX_DEPTH, MAX_VALUES, too_large
from joinctl.documents.syntax import explain, invalid, odd_space
from joinctl.errors import InputError, Problem, Source

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAG = "tag:yaml.org,2002:"
_TAGGED = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")

# A value's line, and the same for each of its keys or indexes.
Lines = tuple[int, dict[str | int, "Lines"]]


@dataclass(frozen=True, kw_only=True)
class Document:
    """One document of a file. `problems` warns of duplicate keys and odd spaces. `size` counts its values."""

    value: Any = field(repr=False)
    name: str
    lines: Lines = field(repr=False)
    problems: tuple[Problem, ...] = ()
    size: int = field(default=0, repr=False, compare=False)

    def locate(self, path: Sequence[str | int] = ()) -> Source:
        """The line of the value at `path`, or of its nearest parent that is in the file."""
        line, children = self.lines
        for step in path:
            if step not in children:
                break
            line, children = children[step]
        return Source(self.name, line)


def parse(data: bytes | str, name: str, *, trim: bool = False) -> list[Document]:
    """Every document that is not empty. `name` is what errors call the file; they never quote its values.

    `trim` drops the blank space at each document's end, as kubeadm does in patches. A `|` text there loses its newline.
    """
    content, lossy = text.clean(data, name)
    if control := _UNPRINTABLE.search(content):
        source = Source(name, content.count("\n", 0, control.start()) + 1)
        raise invalid(source, f"a control character (U+{ord(control[0]):04X})", "remove it; is this a text file?")
    ends = text.document_ends(content) if trim else set()
    try:
        return list(_Reader(yaml.parse(content, Loader=_LOADER), name, lossy, ends).documents())
    except yaml.MarkedYAMLError as error:
        raise explain(error, content, name) from None


def load(data: bytes | str, name: str) -> Any:
    """The value of a file's only document, or None if it has none."""
    documents = parse(data, name)
    if len(documents) > 1:
        raise invalid(documents[1].locate(), "a second document, where one is expected", "remove it and its ---")
    return documents[0].value if documents else None


class _Reader:
    def __init__(self, events: Iterator[Any], name: str, lossy: bool, ends: set[int]) -> None:
        self.events, self.name, self.lossy, self.ends = events, name, lossy, ends
        self.anchors: dict[str, tuple[Any, Lines]] = {}
        self.problems: list[Problem] = []
        self.values = self.aliased_values = self.aliased_text = 0

    def documents(self) -> Iterator[Document]:
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                self.anchors, self.problems, before = {}, [], self.values
                value, lines = self._value(next(self.events), 0)
                if value is not None:
                    problems, size = tuple(self.problems), self.values - before
                    yield Document(value=value, name=self.name, lines=lines, problems=problems, size=size)

    def _value(self, event: Any, depth: int, *, is_key: bool = False) -> tuple[Any, Lines]:
        line = event.start_mark.line + 1
        self._count(depth, line)
        built: tuple[Any, Lines]
        if isinstance(event, yaml.ScalarEvent):
            built = self._scalar(event, line), (line, {})
            if not event.style and (problem := odd_space(event.value, Source(self.name, line))):
                if is_key:  # No field has such a name. A value may, in a sentence.
                    raise InputError(replace(problem, warning=False))
                self.problems.append(problem)
        elif isinstance(event, yaml.MappingStartEvent):
            built = self._mapping(line, depth)
        elif isinstance(event, yaml.SequenceStartEvent):
            built = self._sequence(line, depth)
        elif event.anchor in self.anchors:
            value, (_, children) = self.anchors[event.anchor]
            return self._copy(value, depth, line), (line, children)
        else:
            fix = "quote a value that starts with *, or define the anchor (&) above and outside its alias"
            raise invalid(Source(self.name, line), "an alias (*) with no anchor", fix)
        if event.anchor:
            self.anchors[event.anchor] = built
        return built

    def _sequence(self, line: int, depth: int) -> tuple[list[Any], Lines]:
        items: list[Any] = []
        children: dict[str | int, Lines] = {}
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            item, children[len(items)] = self._value(event, depth + 1)
            items.append(item)
        return items, (line, children)

    def _mapping(self, line: int, depth: int) -> tuple[dict[str, Any], Lines]:
        mapping: dict[str, Any] = {}
        children: dict[str | int, Lines] = {}
        written: set[str] = set()
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key, (key_line, _) = self._value(event, depth + 1, is_key=True)
            value, (_, inner) = self._value(next(self.events), depth + 1)
            source = Source(self.name, key_line)
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and not event.style:
                # Unlike the YAML standard, Go lets a merge override the keys written above it.
                parts = [(v, inner[i][1]) for i, v in enumerate(value)] if isinstance(value, list) else [(value, inner)]
                for part, part_lines in reversed(parts):
                    if not isinstance(part, dict):
                        raise invalid(source, "<< merges only maps", "give it a map, or an alias of one")
                    mapping.update(part)
                    children.update(part_lines)
                continue
            if key is None or isinstance(key, dict | list):
                fix = "if this is a template such as {{ name }}, render it first; otherwise quote the key"
                raise invalid(source, "a key that is empty, a map or a list", fix)
            key = scalars.as_key(key)
            if key in written:
                cause = f"{key} is also set on line {children[key][0]}; only this last one counts"
                fix = "remove one, or put --- between them if they belong to different documents"
                self.problems.append(Problem(code="DuplicateKey", cause=cause, fix=fix, source=source, warning=True))
            written.add(key)
            mapping[key], children[key] = value, (key_line, inner)
        return mapping, (line, children)

    def _scalar(self, event: Any, line: int) -> scalars.Scalar:
        word: str = event.value
        if self.lossy and text.UNDECODABLE in word:
            raise invalid(Source(self.name, line), "text that is not UTF-8", "save the file as UTF-8")
        if event.style in ("|", ">") and event.end_mark.line in self.ends:
            word = word.rstrip()
        tag = event.tag.removeprefix(_TAG) if event.tag else None
        if tag == "binary":
            try:
                return base64.b64decode("".join(word.split()), validate=True).decode(errors="replace")
            except ValueError:
                raise invalid(Source(self.name, line), "a !!binary value is not base64", "remove the tag") from None
        if tag not in _TAGGED and (tag or event.style):
            return word
        value = scalars.resolve(word)
        if tag and type(value) not in _TAGGED[tag]:
            raise invalid(Source(self.name, line), f"the value does not fit its !!{tag} tag", "remove the tag")
        if isinstance(value, float) and not math.isfinite(value):
            raise invalid(Source(self.name, line), "Kubernetes has no infinity or NaN", "quote it if it is text")
        return value

    def _copy(self, value: Any, depth: int, line: int) -> Any:
        """Expands an alias. Each use gets its own copy, so that changing one leaves the others alone."""
        self._count(depth, line)
        self.aliased_values += 1
        self.aliased_text += len(value) if isinstance(value, str) else 0
        if self.aliased_values > MAX_ALIASED_VALUES or self.aliased_text > MAX_BYTES:
            cause = f"aliases expand to more than {MAX_ALIASED_VALUES:,} values or {MAX_BYTES >> 20} MiB"
            raise too_large(Source(self.name, line), cause)
        if isinstance(value, dict):
            return {self._copy(key, depth, line): self._copy(item, depth + 1, line) for key, item in value.items()}
        if isinstance(value, list):
            return [self._copy(item, depth + 1, line) for item in value]
        return value

    def _count(self, depth: int, line: int) -> None:
        self.values += 1
        if self.values > MAX_VALUES:
            raise too_large(Source(self.name, line), f"the file has more than {MAX_VALUES:,} keys and values")
        if depth > MAX_DEPTH:
            raise too_large(Source(self.name, line), f"values are nested more than {MAX_DEPTH} levels deep")
