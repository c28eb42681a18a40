"""The `node` target. `kubectl patch node` replaces the list of taints; here that would lose the control plane's."""

from typing import Any

from joinctl.patching.tree import Items, Map, Node, find, is_null, plain, refuse

_TAINTS = ("spec", "taints")
_COLLECTIONS = {("metadata", "labels"): Map, ("metadata", "annotations"): Map, _TAINTS: Items}


def prepare(node: Map) -> None:
    """Gives a JSON patch somewhere to add to, so that one file suits nodes with and without taints."""
    for (section, name), empty in _COLLECTIONS.items():
        parent = node.setdefault(section, Map())
        if isinstance(parent, Map) and not isinstance(parent.get(name), Map | Items):
            parent[name] = empty()


def merge_taints(node: Map, patch: Map) -> None:
    """Takes the taints out of a strategic or merge patch, and merges them by key and effect."""
    spec, patch_spec, entries = node.get("spec"), patch.get("spec"), find(patch, _TAINTS)
    if not isinstance(spec, Map) or not isinstance(patch_spec, Map) or not isinstance(entries, Items):
        return
    if "$patch" in patch or "$patch" in patch_spec:
        return
    del patch_spec["taints"]
    taints = spec.get("taints")
    if not isinstance(taints, Items):
        taints = spec["taints"] = Items()
    if any(_text(entry, "$patch") == "replace" for entry in entries):
        taints.clear()
    for entry in entries:
        directive, key, effect = (_text(entry, name) for name in ("$patch", "key", "effect"))
        if directive == "delete" and key:
            taints[:] = [t for t in taints if _text(t, "key") != key or effect not in ("", _text(t, "effect"))]
        elif not directive:
            taints.append(entry)
        elif directive != "replace":
            raise refuse(
                entry, "$patch must be replace, or delete with the taint's key", "to add a taint, leave it out"
            )


def finish(node: Map, before: dict[str, Any]) -> None:
    """Keeps the last taint of each key and effect, and takes back what `prepare` added in vain."""
    if isinstance(taints := find(node, _TAINTS), Items):
        given = (taint for taint in taints if not is_null(taint))  # a dash with nothing after it
        taints[:] = {(_text(taint, "key"), _text(taint, "effect")): taint for taint in given}.values()
    for section, name in _COLLECTIONS:
        parent = node.get(section)
        if isinstance(parent, Map) and parent.get(name) in ({}, []) and name not in (before.get(section) or {}):
            del parent[name]


def _text(entry: Node, name: str) -> str:
    value = find(entry, [name])
    return "" if value is None else str(plain(value) or "")
