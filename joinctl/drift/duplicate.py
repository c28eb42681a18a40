"""A second manifest of a component."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from joinctl.errors import Problem, Source


@dataclass(frozen=True)
class Duplicate:
    component: str
    file: Path
    is_copy: bool


def problems(found: Iterable[Duplicate], changing: Collection[str]) -> Iterator[Problem]:
    """A true copy does no harm until its component is `changing`."""
    for each in (each for each in found if each.component in changing or not each.is_copy):
        cause = (
            f"this file has the pod {each.component} too, and the kubelet may run it in place of {each.component}.yaml"
        )
        fix = f"move it out of {each.file.parent}"
        yield Problem(code="DuplicateManifest", cause=cause, fix=fix, source=Source(str(each.file)))
