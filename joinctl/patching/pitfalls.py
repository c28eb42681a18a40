"""Patches that apply cleanly, but seldom do what their author meant."""

from collections.abc import Iterator
from typing import Any

from joinctl.errors import Problem, Source
from joinctl.patching import tree
from joinctl.schema import fields
from joinctl.versions import Version

# The kubelet's defaults on Linux. It uses them only while evictionHard is not set at all.
_EVICTION_DEFAULTS = {
    "memory.available": "100Mi",
    "nodefs.available": "10%",
    "nodefs.inodesFree": "5%",
    "imagefs.available": "15%",
    "imagefs.inodesFree": "5%",
}


def find(kind: str, before: dict[str, Any], after: dict[str, Any], traced: tree.Map, version: Version) -> list[Problem]:
    if kind == "KubeletConfiguration":
        # Where the cluster's configuration already has an evictionHard, the patch switches nothing off.
        source = _source(traced, "evictionHard")
        return list(partial_eviction(after, version, source)) if source else []
    if kind == "Node":
        return list(_replaced_taints(before, after, traced))
    spec = ("spec",) if kind == "Pod" else ("spec", "template", "spec")
    for step in spec:
        before, after = before.get(step) or {}, after.get(step) or {}
    return list(_containers(before, after, tree.find(traced, spec), "/".join(spec)))


def _source(node: tree.Node | None, *path: str | int) -> Source | None:
    found = tree.find(node, path)
    return None if found is None else found.source


def _containers(before: dict[str, Any], after: dict[str, Any], spec: tree.Node | None, at: str) -> Iterator[Problem]:
    originals = {container.get("name"): container for container in before.get("containers") or ()}
    for index, container in enumerate(after.get("containers") or ()):
        name, original = container["name"], originals.get(container["name"], {})
        whole = _source(spec, "containers", index)
        if not container.get("image") and (whole or original.get("image")):
            cause = f"the container {name or 'here'} has no image, so the pod cannot start"
            fix = f"to change the existing container, name it {' or '.join(map(str, originals))}; else add an image"
            yield Problem(code="PatchContainerWithoutImage", cause=cause, fix=fix, source=whole)
        for field in ("command", "args"):
            if original.get(field) and (source := _source(spec, "containers", index, field) or whole):
                kept = {word.partition("=")[0] for word in container.get(field, ())}
                lost = sum(word.partition("=")[0] not in kept for word in original[field])
                cause = f"this replaces the whole {field} of {name}" + f", dropping {lost} of its entries" * bool(lost)
                fix = f"to add a flag, use a +json patch that adds to /{at}/containers/{index}/{field}/-"
                yield Problem(code="PatchReplacesCommand", cause=cause, fix=fix, source=source, warning=True)


def partial_eviction(after: dict[str, Any], version: Version, source: Source | None) -> Iterator[Problem]:
    thresholds = after.get("evictionHard")
    can_merge = "mergeDefaultEvictionSettings" in fields("KubeletConfiguration", version)
    if not isinstance(thresholds, dict) or (can_merge and after.get("mergeDefaultEvictionSettings")):
        return
    missing = {signal: default for signal, default in _EVICTION_DEFAULTS.items() if signal not in thresholds}
    if missing:
        cause = f"setting part of evictionHard switches off the defaults for {', '.join(missing)}"
        fix = "add " + ", ".join(f"{signal}: {default}" for signal, default in missing.items())
        fix += "; or set mergeDefaultEvictionSettings: true" * can_merge
        yield Problem(code="PartialEvictionHard", cause=cause, fix=fix, source=source, warning=True)


def _replaced_taints(before: dict[str, Any], after: dict[str, Any], traced: tree.Map) -> Iterator[Problem]:
    old, new = (
        {f"{taint.get('key')}:{taint.get('effect')}" for taint in (node.get("spec") or {}).get("taints") or () if taint}
        for node in (before, after)
    )
    if old - new and (source := _source(traced, "spec", "taints")):
        cause = f"this replaces all taints, and so removes {', '.join(sorted(old - new))}"
        fix = "to add a taint, add to /spec/taints/-"
        yield Problem(code="PatchReplacesTaints", cause=cause, fix=fix, source=source, warning=True)
