"""Applies a target's files in order, then treats the result as kubeadm does for that kind."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from joinctl.errors import InputError, Problem, Source, errors_in
from joinctl.patching import json_patch, merge, node, pitfalls, tree
from joinctl.patching.files import PatchFile
from joinctl.patching.strategic import Strategic
from joinctl.patching.tree import Items, Map
from joinctl.releases import release
from joinctl.schema.checks import findings
from joinctl.schema.retyping import retype
from joinctl.schema.types import structs
from joinctl.versions import Version


def apply(
    files: Sequence[PatchFile], kind: str, value: dict[str, Any], version: Version
) -> tuple[dict[str, Any], list[Problem], Map]:
    """The result, its problems, and the result with each value's source."""
    newer = release(version).newer_than_table
    traced = tree.from_value(value)
    assert isinstance(traced, Map)
    if kind == "Node":
        node.prepare(traced)
    strategic, copies = Strategic(structs(version), lenient=newer), json_patch.Copies()
    for file in files:
        for document in file.documents:
            patch = tree.from_document(document)
            if isinstance(patch, Items):
                traced = json_patch.apply(traced, patch, copies)
                continue
            assert isinstance(patch, Map)
            if kind == "Node":
                node.merge_taints(traced, patch)
            traced = merge.apply(traced, patch) if file.type == "merge" else strategic.merge_map(traced, patch, kind)
    if kind == "Node":
        node.finish(traced, value)

    problems = _changed_identity(kind, value, traced, Source(files[-1].name)) or _check(kind, traced, version, newer)
    if errors_in(problems) and kind != "KubeletConfiguration":
        raise InputError(*errors_in(problems))
    result = tree.plain(traced)
    if kind in ("Pod", "Deployment"):
        result = retype(kind, result, version, keep_unknown=newer)
    if not errors_in(problems):
        problems += pitfalls.find(kind, value, result, traced, version)
    return result, problems, traced


def _changed_identity(kind: str, before: dict[str, Any], traced: Map, last: Source) -> list[Problem]:
    problems = []
    for path in (["apiVersion"], ["kind"], ["metadata", "name"])[: 3 if kind == "Node" else 2]:
        old, new = tree.find(tree.from_value(before), path), tree.find(traced, path)
        if old is not None and (new is None or tree.plain(new) != tree.plain(old)):
            cause = f"a patch changes the {kind}'s {path[-1]}, which must stay {tree.plain(old)}"
            fix = (
                "use --node-name" if "name" in path else "is the file named for the right target? Else remove the line"
            )
            source = (None if new is None else new.source) or traced.source or last
            problems.append(Problem(code="PatchChangesIdentity", cause=cause, fix=fix, source=source))
    return problems


def _check(kind: str, traced: Map, version: Version, newer: bool) -> list[Problem]:
    """Reports what the patches got wrong, and removes the unknown fields that must not stay."""

    def locate(path: Sequence[str | int]) -> Source | None:
        found = tree.find(traced, path)
        return None if found is None else next((inner.source for inner, _ in tree.walk(found) if inner.source), None)

    problems = []
    for path, problem in list(findings(kind, tree.plain(traced), version, locate)):
        # What the cluster stores is not the patches' fault, and may just be newer than the tables.
        if problem.source is None and (problem.warning or kind == "KubeletConfiguration"):
            continue
        if problem.warning:
            stray = path[-1] == "operator" and path[-3:-2] in (("registerWithTaints",), ("taints",))
            kept = (newer or kind == "KubeletConfiguration") and not stray
            if not kept:
                parent = tree.find(traced, path[:-1])
                assert isinstance(parent, Map)
                del parent[str(path[-1])]
            outcome = "kept, in case this release is newer" if newer else "kept, but the kubelet will ignore it"
            problem = replace(problem, cause=f"{problem.cause}; it is {outcome if kept else 'dropped'}")
        problems.append(problem)
    return problems
