"""JSON values that remember the line they came from, so that it follows them through merges, moves and copies."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from joinctl.documents import Document
from joinctl.documents.reader import Lines
from joinctl.errors import InputError, Problem, Source


class Leaf(NamedTuple):
    value: str | int | float | bool | None
    source: Source | None


class Map(dict[str, "Node"]):
    source: Source | None = None


class Items(list["Node"]):
    source: Source | None = None


# `source` is None for what no patch set. A map or list that a patch only merged into keeps the source that it had.
Node = Leaf | Map | Items


def from_value(value: Any, name: str = "", lines: Lines | None = None) -> Node:
    source = Source(name, lines[0]) if lines else None
    node: Map | Items
    if isinstance(value, dict):
        node = Map({key: from_value(item, name, lines[1][key] if lines else None) for key, item in value.items()})
    elif isinstance(value, list | tuple):
        node = Items(from_value(item, name, lines[1][index] if lines else None) for index, item in enumerate(value))
    else:
        return Leaf(value, source)
    node.source = source
    return node


def from_document(document: Document) -> Node:
    return from_value(document.value, document.name, document.lines)


def plain(node: Node) -> Any:
    if isinstance(node, Leaf):
        return node.value
    return {key: plain(item) for key, item in node.items()} if isinstance(node, Map) else [plain(item) for item in node]


def find(node: Node | None, path: Sequence[str | int]) -> Node | None:
    for step in path:
        if isinstance(node, Map) and isinstance(step, str):
            node = node.get(step)
        elif isinstance(node, Items) and isinstance(step, int) and -len(node) <= step < len(node):
            node = node[step]
        else:
            return None
    return node


def walk(node: Node, depth: int = 0) -> Iterator[tuple[Node, int]]:
    """Every value with its depth, parents first."""
    yield node, depth
    if not isinstance(node, Leaf):
        for child in list(node.values() if isinstance(node, Map) else node):
            yield from walk(child, depth + 1)


def is_null(node: Node) -> bool:
    return isinstance(node, Leaf) and node.value is None


def without_nulls(node: Node) -> Node:
    """A null means "delete", so where there is nothing to delete it just goes."""
    for inner, _ in walk(node):
        if isinstance(inner, Map):
            for key in [key for key, item in inner.items() if is_null(item)]:
                del inner[key]
    return node


def refuse(at: Node, cause: str, fix: str) -> InputError:
    return InputError(Problem(code="PatchFailed", cause=cause, fix=fix, source=at.source))
