"""Looks at a path, and makes it what is wanted."""

import stat
from pathlib import Path

from joinctl.engine import files, ownership
from joinctl.engine.compare import Entry, in_place_of
from joinctl.engine.wants import Directory, File, Link, Want


def look(path: Path) -> Entry:
    with files.explained("read", path):
        if path.is_dir():
            return Entry(is_directory=True)
        content, link = files.read(path), path.readlink() if path.is_symlink() else None
        if content is None:
            return Entry(link=link)
        return Entry(content=content, mode=stat.S_IMODE(path.stat().st_mode), owner=ownership.of(path), link=link)


def make(want: Want) -> None:
    if isinstance(want, File):
        files.make_directory(want.path.parent, want.parent_mode)
        file = in_place_of(look(want.path), want)
        files.write(file.path, file.content, file.mode, file.owner)
    elif isinstance(want, Directory):
        files.make_directory(want.path, want.mode)
    elif isinstance(want, Link):
        files.link(want.path, want.target)
    else:
        files.remove(want.path)
