"""The patches of one folder, and what they make of a target."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from joinctl.documents.limits import MAX_VALUES, too_large
from joinctl.errors import InputError, Problem, Source, errors_in
from joinctl.patching import names, tree
from joinctl.patching.files import PatchFile
from joinctl.releases import release
from joinctl.releases.table import elsewhere
from joinctl.versions import Version

MAX_FOLDER_VALUES = 3 * MAX_VALUES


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
        files, problems, size = [], [], 0
        # kubeadm sorts each folder's names by byte, and enters a subfolder when its name comes up.
        for path in sorted(contents, key=lambda path: path.encode(errors="surrogateescape").split(b"/")):
            name, base, data = str(PurePosixPath(folder, path)), PurePosixPath(path).name, contents[path]
            if problem := names.problem_with(base, Source(name)):
                problems.append(problem)
            if names.meaning(base):
                files.append(PatchFile.parse(path, name, data.encode() if isinstance(data, str) else data))
                problems += files[-1].problems
                size += sum(document.size for document in files[-1].documents)
                if size > MAX_FOLDER_VALUES:
                    cause = f"the patches have more than {MAX_FOLDER_VALUES:,} keys and values"
                    return cls(problems=too_large(Source(folder or name), cause).problems)
                if any(problem.code == "InputTooLarge" for problem in files[-1].problems):
                    break  # Each further one would take as long to refuse.
        return cls(files=tuple(files), problems=tuple(problems))

    def files_for(self, target: str) -> list[PatchFile]:
        if target not in names.TARGETS:
            raise ValueError(f"{target} is not a patch target")
        return [file for file in self.files if file.target == target]

    def apply(self, target: str, value: dict[str, Any], version: Version) -> Patched:
        """Leaves `value` alone. Raises InputError if a patch for this target is broken or cannot be applied."""
        files = self.files_for(target)
        if target == "kubeproxydaemonset" and not release(version).patches_kube_proxy:
            cause = f"this file is skipped: Kubernetes v{version.series_name} has no patch target {target}"
            fix = elsewhere(version, lambda other: other.patches_kube_proxy)
            skipped = Problem(code="PatchFileSkipped", cause=cause, fix=fix, warning=True)
            problems = [replace(skipped, source=Source(file.name)) for file in files]
            return Patched(value=copy.deepcopy(value), problems=tuple(problems))
        if broken := errors_in(problem for file in files for problem in file.problems):
            raise InputError(*broken)
        if not any(file.documents for file in files):
            return Patched(value=copy.deepcopy(value))
        from joinctl.patching import engine  # most nodes have no patches, and need not load it

        result, problems, traced = engine.apply(files, names.TARGETS[target], value, version)
        return Patched(value=result, problems=tuple(problems), traced=traced)
