"""`+merge` patches (RFC 7386): maps merge, null deletes, and all else, lists too, is replaced."""

from deepmerge.merger import Merger

from joinctl.patching.tree import Map, is_null, without_nulls

_MERGER = Merger([(dict, ["merge"])], ["override"], ["override"])


def apply(target: Map, patch: Map) -> Map:
    """Changes `target`, and moves parts of `patch` into it."""
    _delete(target, patch)
    without_nulls(patch)
    return _MERGER.merge(target, patch)


def _delete(target: Map, patch: Map) -> None:
    for key, value in patch.items():
        if is_null(value):
            target.pop(key, None)
        elif isinstance(value, Map) and isinstance(inner := target.get(key), Map):
            _delete(inner, value)
