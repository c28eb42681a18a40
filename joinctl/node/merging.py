"""Compares and merges objects field by field. A flag, a volume or a taint is known by its name, not by its place."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# A list whose order says nothing is known by these fields of its entries.
_KEYS = {
    **dict.fromkeys(("containers", "env", "volumes", "extraArgs", "extraVolumes", "extraEnvs"), ("name",)),
    "clusters": ("name",),
    "volumeMounts": ("mountPath",),
    "taints": ("key", "effect"),
    "registerWithTaints": ("key", "effect"),
}
# Others add to these too, so when the last of our entries goes, theirs stay.
_SHARED = ("metadata", "spec", "labels", "annotations", *_KEYS)

Steps = tuple[str | int, ...]


@dataclass(frozen=True)
class Difference:
    field: str
    old: Any
    new: Any
    path: Steps = ()  # In the new object.


def meaning(value: Any, field: str = "") -> Any:
    """Equal for two objects that differ only in an order that does not count, or in nulls."""
    entries = _entries(value, field)
    if entries is None or value is None:
        return value
    return {key: meaning(item, _child(value, key)) for key, item in entries.items() if item is not None}


def differences(old: Any, new: Any, field: str = "", label: str = "", path: Steps = ()) -> Iterator[Difference]:
    before, after = _entries(old, field), _entries(new, field)
    if before is None or after is None or (None in (old, new) and field not in _SHARED):
        if meaning(old, field) != meaning(new, field):
            yield Difference(label, old, new, path)
        return
    holder = new if new is not None else old
    for key in {**before, **after}:
        was, now = before.get(key), after.get(key)
        if isinstance(holder, dict):
            yield from differences(was, now, key, f"{label}.{key}".removeprefix("."), (*path, key))
        elif field != "command":
            yield from differences(was, now, "", f"{label}[{key}]", (*path, new.index(now)) if now else path)
        elif was != now:
            values = [words and ", ".join(word.partition("=")[2] for word in words) for words in (was, now)]
            yield Difference(key, values[0], values[1], (*path, new.index(now[-1])) if now else path)


def merged(old: Any, new: Any, live: Any, field: str = "", *, yielding: bool = False) -> Any:
    """`live`, changed wherever `new` differs from `old`. With `yielding`, not where it has left `old` by itself."""
    if meaning(old, field) == meaning(new, field):
        return live
    before, after, present = (_entries(value, field) for value in (old, new, live))
    if before is None or after is None or present is None or (None in (new, live) and field not in _SHARED):
        return live if yielding and meaning(live, field) != meaning(old, field) else new
    holder = next(value for value in (live, new, old) if value is not None)
    result = {}
    for key in {**present, **after}:
        value = merged(before.get(key), after.get(key), present.get(key), _child(holder, key), yielding=yielding)
        if value is not None or (key in present and present[key] is None):
            result[key] = value
    if isinstance(holder, dict):
        return result if result or new is not None else None
    return [word for words in result.values() for word in words] if field == "command" else [*result.values()] or None


def _entries(value: Any, field: str) -> dict[str, Any] | None:
    """None for a value that can only be taken whole."""
    if value is None or isinstance(value, dict):
        return value or {}
    if not isinstance(value, list):
        return None
    if field == "command" and all(str(word).startswith("--") for word in value[1:]):
        words: dict[str, Any] = {}
        for word in map(str, value):
            words.setdefault(word.partition("=")[0], []).append(word)
        return words
    if field in _KEYS and all(isinstance(entry, dict) for entry in value):
        named = {":".join(str(entry.get(key)) for key in _KEYS[field]): entry for entry in value}
        return named if len(named) == len(value) else None
    return None


def _child(holder: Any, key: str) -> str:
    return key if isinstance(holder, dict) else ""
