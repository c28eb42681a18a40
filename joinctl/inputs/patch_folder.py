"""Reads a `--patches` folder from disk."""

import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from joinctl.documents.limits import MAX_BYTES, MAX_DEPTH, too_large
from joinctl.errors import InputError, Problem, Source
from joinctl.patching import PatchSet, names

MAX_ENTRIES = 20_000
MAX_TOTAL_BYTES = 16 * 1024 * 1024


def read_patches(directory: Path) -> PatchSet:
    """Never raises for the user's mistakes: a missing folder or an unreadable file is one of the set's problems."""
    problems: list[Problem] = []
    contents: dict[str, bytes] = {}
    total = 0
    try:
        for count, path in enumerate(_entries(directory, problems, 0), start=1):
            relative = path.relative_to(directory)
            is_patch = names.meaning(path.name)
            if not _is_folder(path) and (is_patch or not any(part.startswith(".") for part in relative.parts)):
                data = _read(path, problems) if is_patch else b""
                if data is not None:
                    contents[str(relative)], total = data, total + len(data)
            if count > MAX_ENTRIES or total > MAX_TOTAL_BYTES:
                cause = f"the folder has more than {MAX_ENTRIES:,} entries or {MAX_TOTAL_BYTES >> 20} MiB of patches"
                raise too_large(Source(str(directory)), cause)
    except InputError as error:
        return PatchSet(problems=error.problems)
    patches = PatchSet.of(contents, str(directory))
    if not patches.files and not patches.problems and not problems:
        fix = "a patch is named like kube-apiserver.yaml or kubeletconfiguration+merge.yaml"
        cause = "there are no patches in this folder"
        problems.append(
            Problem(code="PatchFolderEmpty", cause=cause, fix=fix, source=Source(str(directory)), warning=True)
        )
    return replace(patches, problems=(*problems, *patches.problems))


def _entries(folder: Path, problems: list[Problem], depth: int) -> Iterator[Path]:
    if depth > MAX_DEPTH:
        raise too_large(Source(str(folder)), f"folders are nested more than {MAX_DEPTH} levels deep")
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        fix = "give the folder that holds the patches, not a file" if isinstance(error, NotADirectoryError) else ""
        problems.append(_unreadable(folder, error.strerror, fix))
        return
    for path in paths:
        # A ConfigMap volume keeps its files in a folder named ..TIME, and links to each. kubeadm applies them twice.
        if path.name.startswith("..") or path.name == ".git":
            continue
        yield path
        if not _is_folder(path):
            continue
        if not path.is_symlink() or path.readlink().parts[:1] == ("..data",):
            yield from _entries(path, problems, depth + 1)
        else:
            cause, fix = "this link to a folder is not followed, as with kubeadm", "link to each file instead"
            problems.append(
                Problem(code="PatchFileSkipped", cause=cause, fix=fix, source=Source(str(path)), warning=True)
            )


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:
        return False  # reading it will give the reason


def _read(path: Path, problems: list[Problem]) -> bytes | None:
    try:
        status = path.stat()
        if stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            with path.open("rb") as file:
                return file.read(min(status.st_size, MAX_BYTES + 1))
        problems.append(_unreadable(path, "Not a regular file"))
    except OSError as error:
        problems.append(_unreadable(path, error.strerror))
    return None


def _unreadable(path: Path, reason: str | None, fix: str = "") -> Problem:
    fix = fix or "check the path, any link on the way, and the permissions"
    return Problem(code="PatchUnreadable", cause=f"cannot read patches: {reason}", fix=fix, source=Source(str(path)))
