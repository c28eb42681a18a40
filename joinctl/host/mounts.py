"""Unmounting, and deleting that never reaches through a mount or a link."""

import ctypes
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from joinctl.engine import files
from joinctl.errors import JoinctlError, Problem, Source

UNMOUNT_FLAGS = {"MNT_FORCE": 1, "MNT_DETACH": 2, "MNT_EXPIRE": 4, "UMOUNT_NOFOLLOW": 8}
TABLE = Path("/proc/self/mountinfo")


def below(folder: Path) -> list[Path]:
    """The mount points inside `folder`, in an order in which they can be unmounted. `folder` itself may be one.

    The kernel's table is the only witness: a bind mount from the same disk looks like any other folder.
    """
    root = folder.resolve()
    return [point for point in reversed(_points()) if root in point.parents]


def unmount_below(folder: Path, flags: Iterable[str] = ()) -> None:
    """Goes on for as long as it gets anywhere, since one mount may hide or hold another. Raises if any is left."""
    bits = sum({UNMOUNT_FLAGS[flag] for flag in flags})
    libc = ctypes.CDLL(None, use_errno=True)
    reasons: dict[Path, str] = {}
    idle_rounds = 0
    while (points := below(folder)) and idle_rounds < 2:  # MNT_EXPIRE only marks a mount the first time.
        for point in points:
            if libc.umount2(os.fsencode(point), bits):
                reasons[point] = os.strerror(ctypes.get_errno())
        idle_rounds += len(below(folder)) >= len(points)
    if points:
        raise _still_mounted({point: f"cannot unmount it: {reasons.get(point, 'it came back')}" for point in points})


def refuse_mounts(*folders: Path) -> None:
    if points := [point for folder in folders for point in below(folder)]:
        raise _still_mounted(dict.fromkeys(points, "it is a mount point in a folder that is to be emptied"))


def empty(folder: Path) -> None:
    """Deletes what is in `folder` and keeps the folder, which may be a mount point or a link."""
    refuse_mounts(folder)
    for entry in files.entries(folder):
        _delete(entry)
    if folder.is_dir():
        with files.explained("sync", folder):
            files.sync(folder)


def refuse_removal(path: Path) -> None:
    if not path.is_symlink():
        refuse_mounts(path)
        if path.resolve() in _points():
            raise _still_mounted({path: "it is a mount point, and was to be deleted"})


def remove(path: Path) -> None:
    """Deletes a file, a link or a whole folder."""
    refuse_removal(path)
    _delete(path)


def _delete(path: Path) -> None:
    with files.explained("remove", path):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _points() -> list[Path]:
    with files.explained("read", TABLE):
        fields = [line.split(b" ")[4] for line in TABLE.read_bytes().split(b"\n") if line]
    plain = [re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), field) for field in fields]
    return [Path(os.fsdecode(field)) for field in plain]


def _still_mounted(causes: dict[Path, str]) -> JoinctlError:
    fix = "end what uses it (`fuser -vm` shows that) and unmount it, then run again; nothing in it was deleted"
    return JoinctlError(
        *(Problem(code="StillMounted", cause=cause, fix=fix, source=Source(str(at))) for at, cause in causes.items())
    )
