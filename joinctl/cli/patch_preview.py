"""How `joinctl patches diff` shows what a patch folder does."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from rich.text import Text

from joinctl.documents import dump
from joinctl.errors import InputError, Problem
from joinctl.events import masked
from joinctl.patching import Patched, PatchSet
from joinctl.patching.changes import settings
from joinctl.versions import Version

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def preview(
    patches: PatchSet, targets: Mapping[str, dict[str, Any] | None], version: Version
) -> tuple[list[Text], list[Problem]]:
    """The lines to print, and the problems of applying.

    `targets` has each unpatched object that this node gets, or None for one that could not be built.
    """
    lines = list(_order(patches, targets))
    problems: list[Problem] = []
    for target, before in targets.items():
        if not patches.files_for(target):
            continue
        lines += [Text(), Text(target, style="bold")]
        if before is None:
            lines.append(Text("  cannot be shown until the errors are fixed", style="red"))
            continue
        try:
            patched = patches.apply(target, before, version)
        except InputError as error:
            problems += error.problems
            lines.append(Text("  cannot be patched", style="red"))
            continue
        problems += patched.problems
        lines += _changes(before, patched)
    return lines, problems


def _order(patches: PatchSet, targets: Mapping[str, dict[str, Any] | None]) -> Iterator[Text]:
    if patches.files:
        yield Text("Patches, in the order applied", style="bold")
    width = max((len(file.path) for file in patches.files), default=0)
    for file in patches.files:
        line = f"  {file.path:{width}}  {file.type:9}  {file.target}"
        yield Text(line) if file.target in targets else Text(f"{line} (not on this node)", style="dim")


def _changes(before: dict[str, Any], patched: Patched) -> Iterator[Text]:
    old, new = (masked(dump(value)).splitlines() for value in (before, patched.value))
    diff = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    if not diff:
        yield Text("  no change")
        return
    for line in diff:
        yield Text(line, style=_COLOURS.get(line[0], ""))
    found = settings(patched)
    if found:
        yield Text("Set by", style="bold")
    width = max((len(setting.field) for setting in found), default=0)
    for setting in found:
        yield Text(f"  {setting.field:{width}}  {setting.source}")
