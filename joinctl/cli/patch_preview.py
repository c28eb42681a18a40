"""What `joinctl patches diff` finds that a patch folder does, as JSON, and that as text."""

import sys
from collections.abc import Iterator, Mapping, Sequence

from joinctl.cli import terminal
from joinctl.documents import dump
from joinctl.engine.redaction import diff
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem
from joinctl.node.extra_pods import ExtraPod
from joinctl.patching import PatchFile, PatchSet
from joinctl.patching.changes import settings
from joinctl.versions import Version

_FAILURES = {"unknown": "cannot be shown until the errors are fixed", "failed": "cannot be patched"}


def preview(
    patches: PatchSet, targets: Mapping[str, Json | None], version: Version, pods: Sequence[PatchFile] = ()
) -> tuple[Json, list[Problem]]:
    """The result, and the problems of applying.

    `targets` has each unpatched object that this node gets, or None for one that could not be built. `pods` are the
    files of its extra static pods.
    """
    problems: list[Problem] = []

    def outcome(target: str, before: Json | None) -> Json:
        if before is None:
            return {"status": "unknown", "diff": "", "fields": []}
        try:
            patched = patches.apply(target, before, version)
        except InputError as error:
            problems.extend(error.problems)
            return {"status": "failed", "diff": "", "fields": []}
        problems.extend(patched.problems)
        lines = diff(dump(before), dump(patched.value))
        found = settings(patched) if lines else []
        fields = [{"field": each.field, "source": each.source.name, "line": each.source.line} for each in found]
        return {"status": "changed" if lines else "unchanged", "diff": lines, "fields": fields}

    files = [
        {"file": file.path, "type": file.type, "target": file.target, "applies": file.target in targets or file in pods}
        for file in patches.files
    ]
    outcomes = [{"target": name, **outcome(name, value)} for name, value in targets.items() if patches.files_for(name)]
    return {"patches": files, "targets": outcomes}, problems


def added(name: str, pod: ExtraPod) -> Json:
    """An extra static pod, as one more of the result's targets."""
    source = pod.document.locate(())
    fields = [{"field": "the whole pod", "source": source.name, "line": source.line}]
    return {"target": name, "status": "changed", "diff": diff("", dump(pod.value)), "fields": fields}


def as_lines(result: Json) -> Iterator[str]:
    out = sys.stdout
    if result["patches"]:
        yield terminal.paint("Patches, in the order applied", out, bold=True)
    width = max((len(file["file"]) for file in result["patches"]), default=0)
    for file in result["patches"]:
        line = f"  {file['file']:{width}}  {file['type']:9}  {file['target']}"
        yield terminal.wrapped(line if file["applies"] else f"{line} (not on this node)", out)
    for target in result["targets"]:
        yield from ("", terminal.paint(target["target"], out, bold=True))
        if failure := _FAILURES.get(target["status"]):
            yield terminal.paint(f"  {failure}", out, "red")
        else:
            yield terminal.diff(target["diff"], out) or "  no change"
        if target["fields"]:
            yield terminal.paint("Set by", out, bold=True)
        width = max((len(each["field"]) for each in target["fields"]), default=0)
        for each in target["fields"]:
            place = each["source"] if each["line"] is None else f"{each['source']}:{each['line']}"
            yield terminal.wrapped(f"  {each['field']:{width}}  {place}", out)
