"""The record of the files that a join took from the cluster, by which reset tells them from the operator's own."""

from collections.abc import Sequence
from pathlib import Path

from joinctl.config.layout import Layout
from joinctl.engine import stored
from joinctl.engine.changes import Changes
from joinctl.engine.wants import File, Reader


def write(files: Sequence[File], layout: Layout, changes: Changes) -> None:
    """The record comes first, so a run that is cut short leaves no file that it lacks."""
    if files:
        paths = {*listed(layout, changes.read), *(file.path for file in files)}
        changes.apply(stored.file(layout.received, {"paths": sorted(map(str, paths))}), *files)


def listed(layout: Layout, read: Reader) -> list[Path]:
    if not (data := read(layout.received)):
        return []
    with stored.opened(data, layout.received, "list of the files that the join wrote", "move it away") as value:
        return [Path(path) for path in value["paths"]]
