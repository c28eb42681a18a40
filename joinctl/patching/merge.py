"""`+merge` patches (RFC 7386): maps merge, null deletes, and all else, lists too, is replaced."""

from typing import Any

from deepmerge.merger import Merger

from joinctl.patching.tree import Map, Node, is_null, without_nulls


def apply(target: Map, patch: Map) -> Map:
    """Changes `target`, and moves parts of `patch` into it."""
    return _MERGER.merge(target, patch)


def _merge_maps(merger: Merger, path: list[Any], target: Map, patch: Map) -> Map:
    for key, value in patch.items():
        if is_null(value):
            target.pop(key, None)
        else:
            target[key] = merger.value_strategy([*path, key], target.get(key), value)  # type: ignore[assignment]
    return target


def _replace(merger: Merger, path: list[Any], target: Node | None, patch: Node) -> Node:
    return without_nulls(patch)


_MERGER = Merger([(dict, [_merge_maps])], [_replace], [_replace])
