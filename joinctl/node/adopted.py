"""Hand edits that `adopt` has found. Each is kept as a pair: a target as it was planned, and as it was installed.

They become patches anew for each plan, so they fit whatever else has changed. Where the configuration or a patch has
since asked for the same field, that wins, and the edit is forgotten.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from joinctl import documents
from joinctl.config.model import Arg, NodeRegistration
from joinctl.engine.wants import Json
from joinctl.kubelet.flags import Flag
from joinctl.node import merging

Adopted = Mapping[str, tuple[Json, Json]]

KUBELET_FLAGS = "kubelet-flags"  # No patch reaches these, so they become extra arguments.


def as_command(flags: list[Flag]) -> Json:
    return {"command": ["kubelet", *(flag.word for flag in flags)]}


def left(adopted: Adopted, planned: Mapping[str, Json]) -> Adopted:
    """The edits that `planned` has not taken over or replaced, so that none comes back once its setting is deleted."""
    pairs = {
        target: (planned[target], merging.merged(*pair, planned[target], yielding=True)) if target in planned else pair
        for target, pair in adopted.items()
    }
    return {target: (old, new) for target, (old, new) in pairs.items() if merging.meaning(old) != merging.meaning(new)}


def patches(adopted: Adopted, planned: Mapping[str, Json]) -> dict[str, str]:
    """The patch files, by name. The underscore sorts them after the user's own for the same target."""
    files = {}
    for target in sorted(adopted.keys() & planned.keys() - {KUBELET_FLAGS}):
        edited = merging.merged(*adopted[target], planned[target], yielding=True)
        if operations := list(_operations(planned[target], edited, "")):
            files[f"{target}_adopted+json.yaml"] = documents.dump(operations)
    return files


def with_flags(registration: NodeRegistration, adopted: Adopted, planned: Mapping[str, Json]) -> NodeRegistration:
    if KUBELET_FLAGS not in adopted:
        return registration
    had = planned[KUBELET_FLAGS]["command"]
    words = merging.merged(*adopted[KUBELET_FLAGS], planned[KUBELET_FLAGS], yielding=True)["command"]
    edited = {word[2:].partition("=")[0] for word in {*had} ^ {*words}}
    added = [Arg(*word[2:].split("=", 1)) for word in words if word[2:].partition("=")[0] in edited]
    kept = [arg for arg in registration.kubelet_extra_args if arg.name not in edited]
    return replace(registration, kubelet_extra_args=(*kept, *added))


def _operations(old: Any, new: Any, pointer: str) -> Iterator[Json]:
    """A JSON patch that a person can read: new entries are appended, and each one that goes is named by a test."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            inner = f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
            if key not in new:
                yield {"op": "remove", "path": inner}
            elif key not in old:
                yield {"op": "add", "path": inner, "value": new[key]}
            else:
                yield from _operations(old[key], new[key], inner)
    elif pointer.endswith("/containers") and [each["name"] for each in old] == [
        each["name"] for each in new[: len(old)]
    ]:
        for index, container in enumerate(old):
            yield from _operations(container, new[index], f"{pointer}/{index}")
        yield from ({"op": "add", "path": f"{pointer}/-", "value": entry} for entry in new[len(old) :])
    elif isinstance(old, list) and isinstance(new, list) and _is_appended(old, new, pointer.rpartition("/")[2]):
        for index, entry in reversed(list(enumerate(old))):
            if entry not in new:
                yield {"op": "test", "path": f"{pointer}/{index}", "value": entry}
                yield {"op": "remove", "path": f"{pointer}/{index}"}
        yield from ({"op": "add", "path": f"{pointer}/-", "value": entry} for entry in new if entry not in old)
    elif old != new:
        yield {"op": "replace", "path": pointer, "value": new}


def _is_appended(old: list[Any], new: list[Any], field: str) -> bool:
    result = [*(entry for entry in old if entry in new), *(entry for entry in new if entry not in old)]
    return bool(merging.meaning(result, field) == merging.meaning(new, field))
