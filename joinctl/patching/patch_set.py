"""The patches of one folder, and what they make of a target."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from joinctl.errors import InputError, Problem, Source, errors_in
from joinctl.patching import names, tree
from joinctl.patching.files import PatchFile
from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class Patched:
    """A patched object. `problems` may hold errors, which kubeadm would have let through to the node."""

    value: dict[str, Any]
    problems: tuple[Problem, ...] = ()
    traced: tree.Node | None = field(default=None, repr=False, compare=False)

    def origin(self, path: Sequence[str | int]) -> Source | None:
        """The patch line that set this field or list entry; None if no patch did."""
        node = tree.find(self.traced, path)
        return None if node is None else node.source


@dataclass(frozen=True, kw_only=True)
class PatchSet:
    """`files` are in the order in which they apply. `problems` has all that is wrong with names and syntax."""

    files: tuple[PatchFile, ...] = ()
    problems: tuple[Problem, ...] = ()

    @classmethod
    def of(cls, contents: Mapping[str, bytes | str], folder: str = "") -> "PatchSet":
        """From each file's path inside the folder, and its content."""
        files, problems = [], []
        # kubeadm sorts each folder's names by byte, and enters a subfolder when its name comes up.
        for path in sorted(contents, key=lambda path: path.encode(errors="surrogateescape").split(b"/")):
            name, base, data = str(PurePosixPath(folder, path)), PurePosixPath(path).name, contents[path]
            if problem := names.problem_with(base, Source(name)):
                problems.append(problem)
            if names.meaning(base):
                files.append(PatchFile.parse(path, name, data.encode() if isinstance(data, str) else data))
                problems += files[-1].problems
        return cls(files=tuple(files), problems=tuple(problems))

    def files_for(self, target: str) -> list[PatchFile]:
        if target not in names.TARGETS:
            raise ValueError(f"{target} is not a patch target")
        return [file for file in self.files if file.target == target]

    def apply(self, target: str, value: dict[str, Any], version: Version) -> Patched:
        """Leaves `value` alone. Raises InputError if a patch for this target is broken or cannot be applied."""
        files = self.files_for(target)
        if broken := errors_in(problem for file in files for problem in file.problems):
            raise InputError(*broken)
        if not any(file.documents for file in files):
            return Patched(value=copy.deepcopy(value))
        from joinctl.patching import engine  # most nodes have no patches, and need not load it

        result, problems, traced = engine.apply(files, names.TARGETS[target], value, version)
        return Patched(value=result, problems=tuple(problems), traced=traced)
