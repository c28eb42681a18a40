"""A machine's files: looking at a path, and making it what is wanted."""

import os
import stat
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from joinctl.engine import files, lock, ownership
from joinctl.engine.compare import Entry, in_place_of
from joinctl.engine.wants import Directory, File, Link, Want


class Times(NamedTuple):
    """When a file, or the link to it, last changed."""

    changed: float = 0
    written: float = 0  # Earlier for a file that was moved here, which keeps the time of its content.


class Disk:
    """The real files. A failure is raised as an error that names the file."""

    def look(self, path: Path) -> Entry:
        with files.explained("read", path):
            if path.is_dir():
                return Entry(is_directory=True)
            content, link = files.read(path), path.readlink() if path.is_symlink() else None
            if content is None:
                return Entry(link=link)
            return Entry(content=content, mode=stat.S_IMODE(path.stat().st_mode), owner=ownership.of(path), link=link)

    def read(self, path: Path) -> bytes | None:
        return files.read(path)

    def exists(self, path: Path) -> bool:
        """A broken link does too."""
        return os.path.lexists(path)

    def is_file(self, path: Path) -> bool:
        return path.is_file()

    def entries(self, folder: Path) -> list[Path]:
        return files.entries(folder)

    def glob(self, folder: Path, pattern: str) -> list[Path]:
        return sorted(folder.glob(pattern))

    def resolve(self, path: Path) -> Path:
        return Path(os.path.realpath(path))

    def times(self, path: Path) -> Times:
        if not path.exists():
            return Times()
        found = (path.stat(), path.lstat())
        return Times(max(each.st_ctime for each in found), max(min(each.st_ctime, each.st_mtime) for each in found))

    def make(self, want: Want) -> None:
        if isinstance(want, File):
            files.make_directory(want.path.parent, want.parent_mode)
            file = in_place_of(self.look(want.path), want)
            files.write(file.path, file.content, file.mode, file.owner)
        elif isinstance(want, Directory):
            files.make_directory(want.path, want.mode)
        elif isinstance(want, Link):
            files.make_directory(want.path.parent, 0o755)
            files.link(want.path, want.target)
        else:
            files.remove(want.path)

    def move(self, path: Path, target: Path) -> None:
        files.move(path, target)

    def sync(self, path: Path) -> None:
        with files.explained("sync", path):
            files.sync(path)

    def may_write(self, folder: Path) -> bool:
        return os.access(next(path for path in (folder, *folder.parents) if path.exists()), os.W_OK)

    def lock(self, folder: Path) -> AbstractContextManager[None]:
        return lock.exclusive(folder)
