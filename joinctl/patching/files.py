"""One patch file, parsed, with all that can be said against it before its target is known."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from joinctl.documents import Document, parse
from joinctl.errors import InputError, Problem, Source
from joinctl.patching import names

# Each operation of a JSON patch, and what it needs besides `path`.
_OPERATIONS = {"add": "value", "remove": None, "replace": "value", "move": "from", "copy": "from", "test": "value"}


@dataclass(frozen=True, kw_only=True)
class PatchFile:
    """`path` is relative to the patch folder, and `name` is what messages call the file."""

    path: str
    name: str
    target: str
    type: str
    data: bytes = field(repr=False)
    documents: tuple[Document, ...]
    problems: tuple[Problem, ...]

    @classmethod
    def parse(cls, path: str, name: str, data: bytes) -> "PatchFile":
        """Gathers problems and raises none, but the file's name must have a `names.meaning`."""
        base = PurePosixPath(path).name
        meaning = names.meaning(base)
        if meaning is None:
            raise ValueError(f"{base} is not the name of a patch")
        target, type_ = meaning
        documents: list[Document] = []
        try:
            documents = parse(data, name, trim=True)
            problems = [problem for document in documents for problem in _problems(document, base, type_)]
        except InputError as error:
            problems = list(error.problems)
        # A file of comments was switched off on purpose. One with nothing in it is more often a failed render.
        if not data.strip():
            cause, fix = "this patch is empty", "check what should have written it, or remove it"
            problems.append(Problem(code="PatchFileSkipped", cause=cause, fix=fix, source=Source(name), warning=True))
        return cls(
            path=path,
            name=name,
            target=target,
            type=type_,
            data=data,
            documents=tuple(documents),
            problems=tuple(problems),
        )


def _problems(document: Document, base: str, type_: str) -> Iterator[Problem]:
    yield from document.problems
    value = document.value
    if type_ == "pod":
        if not isinstance(value, dict) or (value.get("apiVersion"), value.get("kind")) != ("v1", "Pod"):
            fix = "write the whole manifest, with apiVersion: v1 and kind: Pod"
            yield Problem(code="InvalidPod", cause="this is no Pod", fix=fix, source=document.locate(()))
    elif type_ == "json" and isinstance(value, list):
        for index, operation in enumerate(value):
            yield from _operation_problems(document, index, operation)
    elif type_ == "json":
        fix = f"if this is part of an object, rename the file to {names.with_type(base, 'strategic')}"
        if isinstance(value, dict) and "op" in value:
            fix = "put a dash before `op`, and indent the rest to match"
        yield _invalid(document, (), "a +json patch must be a list of operations", fix)
    elif not isinstance(value, dict):
        fix = "write the fields to change, as in the object itself"
        if isinstance(value, list) and any(isinstance(entry, dict) and "op" in entry for entry in value):
            fix = f"these are JSON patch operations: rename the file to {names.with_type(base, 'json')}"
        yield _invalid(document, (), f"a {type_} patch must be a map", fix)


def _operation_problems(document: Document, index: int, operation: Any) -> Iterator[Problem]:
    if (
        not isinstance(operation, dict)
        or not isinstance(operation.get("op"), str)
        or operation["op"] not in _OPERATIONS
    ):
        yield _invalid(document, (index, "op"), "this is not an operation", f"set `op` to {', '.join(_OPERATIONS)}")
        return
    needs = _OPERATIONS[operation["op"]]
    for member in ("path", "from") if needs == "from" else ("path",):
        pointer = operation.get(member)
        if not isinstance(pointer, str) or (pointer and "/" not in pointer):
            fix = "write it with slashes, as in /spec/containers/0/command/-"
            yield _invalid(document, (index, member), f"`{member}` is missing or is not a JSON pointer", fix)
        elif pointer and not pointer.startswith("/"):
            cause = f"`{member}` does not start with a slash, so its first part is ignored"
            yield _invalid(document, (index, member), cause, f"write /{pointer}", warning=True)
    if needs == "value" and "value" not in operation:
        cause = f"this `{operation['op']}` has no `value`, so it uses null"
        yield _invalid(document, (index,), cause, "add `value`, indented like `op`", warning=True)


def _invalid(document: Document, path: tuple[str | int, ...], cause: str, fix: str, warning: bool = False) -> Problem:
    return Problem(code="InvalidPatch", cause=cause, fix=fix, source=document.locate(path), warning=warning)
