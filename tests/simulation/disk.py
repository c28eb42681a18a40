"""A node's files, in memory, with the simulation's times."""

import contextlib
import fnmatch
from pathlib import Path

from joinctl.engine.compare import Entry, in_place_of
from joinctl.engine.disk import Disk, Times
from joinctl.engine.wants import Directory, File, Link

_FOLDER, _NOTHING = Entry(is_directory=True), Entry()


class MemoryDisk(Disk):
    """Its keys are text, since a Path is slow to compare. `step` is called before each change that joinctl makes."""

    def __init__(self, world, step):
        self.world, self.step = world, step
        self.stored, self.written, self.children = {}, {}, {}

    def put(self, path, content, mode=0o600):
        """As an operator's editor would."""
        self._set(Path(path), Entry(content=content.encode() if isinstance(content, str) else content, mode=mode))

    def look(self, path):
        entry = self.stored.get(str(path), _NOTHING)
        if entry.link:
            target = self.look(entry.link)
            return Entry(content=target.content, mode=target.mode, link=entry.link)
        return entry

    def read(self, path):
        return self.look(path).content

    def exists(self, path):
        return str(path) in self.stored

    def is_file(self, path):
        return self.read(path) is not None

    def entries(self, folder):
        return sorted(self.children.get(str(folder), {}).values())

    def glob(self, folder, pattern):
        if pattern.startswith("**/"):
            return [each for path in self.entries(folder) for each in self.glob(path, pattern)] + self.glob(
                folder, pattern[3:]
            )
        return [path for path in self.entries(folder) if fnmatch.fnmatchcase(path.name, pattern)]

    def resolve(self, path):
        return self.look(path).link or path

    def times(self, path):
        return Times(*[self.written.get(str(self.resolve(path)), 0)] * 2)

    def make(self, want):
        self.step(f"write {want.path}")
        if isinstance(want, File):
            file = in_place_of(self.look(want.path), want)
            self._set(self.resolve(want.path), Entry(content=file.content, mode=file.mode))
        elif isinstance(want, Link | Directory):
            self._set(want.path, Entry(link=want.target) if isinstance(want, Link) else _FOLDER)
        else:
            self.delete(want.path)

    def move(self, path, target):
        self.step(f"move {path}")
        self._set(target, self.stored[str(path)])
        self.delete(path)

    def delete(self, path):
        if self.stored.pop(str(path), None):
            del self.children[str(Path(path).parent)][str(path)]

    def sync(self, path):
        assert self.exists(path)

    def may_write(self, folder):
        return True

    def lock(self, folder):
        return contextlib.nullcontext()

    def _set(self, path, entry):
        if not self.exists(path.parent) and path.parent != path:
            self._set(path.parent, _FOLDER)
        self.stored[str(path)], self.written[str(path)] = entry, self.world.moment()
        self.children.setdefault(str(path.parent), {})[str(path)] = path
