"""Which fields the patches changed, and the line behind each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from joinctl.errors import Source
from joinctl.patching import tree
from joinctl.patching.patch_set import Patched
from joinctl.schema.checks import Path, dotted


@dataclass(frozen=True, kw_only=True)
class Setting:
    field: str
    source: Source


def settings(patched: Patched) -> list[Setting]:
    """What the patches set and later ones left in place. A map or list that one file gave whole is one entry."""
    return [] if patched.traced is None else list(_settings(patched.traced, patched.value, ()))


def _settings(node: tree.Node, value: Any, path: Path) -> Iterator[Setting]:
    if (
        node.source
        and path
        and all(inner.source and inner.source.name == node.source.name for inner, _ in tree.walk(node))
    ):
        yield Setting(field=dotted(path), source=node.source)
    elif isinstance(node, tree.Map) and isinstance(value, dict):
        for key in sorted(node.keys() & value.keys()):
            yield from _settings(node[key], value[key], (*path, key))
    elif isinstance(node, tree.Items) and isinstance(value, list):
        for index, (item, item_value) in enumerate(zip(node, value, strict=True)):
            yield from _settings(item, item_value, (*path, index))
