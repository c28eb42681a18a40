"""Reading and atomically writing files. An OSError leaves here as an error that names the file and the cause."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from joinctl.engine import ownership
from joinctl.engine.ownership import Owner
from joinctl.errors import JoinctlError, Problem, Source


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        source, cause = Source(str(path)), f"cannot {action} it: {error.strerror or error}"
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            problem = Problem(code="DiskFull", cause=cause, fix="free some space, then run again", source=source)
        elif error.errno == errno.EROFS:
            fix = "mount its file system for writing, or configure a path on another"
            problem = Problem(code="FileAccess", cause=cause, fix=fix, source=source)
        else:
            fix = "run as root" if isinstance(error, PermissionError) and os.geteuid() else "check the path"
            problem = Problem(code="FileAccess", cause=cause, fix=fix, source=source)
        raise JoinctlError(problem) from None


def read(path: Path) -> bytes | None:
    with explained("read", path):
        try:
            return path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None


def entries(folder: Path) -> list[Path]:
    with explained("list", folder):
        return sorted(folder.iterdir()) if folder.is_dir() else []


def make_directory(path: Path, mode: int) -> None:
    """Like `mkdir -p`, with `mode` whatever the umask. Folders that exist keep theirs."""
    with explained("create", path):
        for folder in reversed([folder for folder in (path, *path.parents) if not folder.is_dir()]):
            folder.mkdir(mode, exist_ok=True)
            folder.chmod(mode)
            sync(folder.parent)


def write(path: Path, content: bytes, mode: int, owner: Owner | None = None) -> None:
    with writing(path, mode, owner) as file:
        file.write(content)


@contextmanager
def writing(path: Path, mode: int, owner: Owner | None = None) -> Iterator[BinaryIO]:
    """A reader sees the old file or the whole new one, also after a power cut. A link is written through.

    Without `owner` the file is this user's, whoever had it: a snapshot must not go to one who made its name first.
    """
    with (
        explained("write", path),
        _staged(path.resolve()) as draft,
        os.fdopen(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "w+b") as file,
    ):
        with explained("keep the owner, group and ACL of", path):
            ownership.give(draft, owner or _relabelled(draft, path))
        os.fchmod(file.fileno(), mode)
        yield file
        file.flush()
        os.fsync(file.fileno())


def link(path: Path, target: Path) -> None:
    with explained("link", path), _staged(path) as draft:
        draft.symlink_to(target)


def remove(path: Path) -> None:
    """A file or a link, if it is there. It stays gone after a power cut."""
    with explained("remove", path):
        if os.path.lexists(path):
            path.unlink()
            sync(path.parent)


def move(path: Path, target: Path) -> None:
    """Within one folder."""
    with explained("move", path):
        path.replace(target)
        sync(target.parent)


def draft_of(path: Path) -> Path:
    """The kubelet ignores manifests that start with a dot. The name is fixed, so a killed run's draft is reused."""
    return path.with_name(f".{path.name}.joinctl")


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def sync(path: Path) -> None:
    """Makes a file's content outlast a power cut, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _relabelled(draft: Path, path: Path) -> Owner:
    """A draft has its folder's SELinux label. The file that it replaces may have been given another, for a pod."""
    owner, label = ownership.of(draft), ownership.attributes(path).get(ownership.LABEL)
    return replace(owner, attributes={**owner.attributes, ownership.LABEL: label}) if label else owner
