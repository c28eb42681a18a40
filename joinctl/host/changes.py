"""The one path by which a run changes anything, so that a dry run, a first run and a second run cannot drift apart."""

import difflib
import stat
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from joinctl import events, waiting
from joinctl.host import files
from joinctl.wants import Absent, Directory, File, Link, Want

T = TypeVar("T")


class Changes:
    """Compares what is wanted with what is there, and makes up the difference, or in a dry run only reports it."""

    def __init__(self, *, dry_run: bool = False) -> None:
        self.dry_run = dry_run
        self.count = 0
        self.before_first: Callable[[], None] | None = None
        self._pretended: dict[Path, bytes | None] = {}
        self._lock = threading.Lock()

    def read(self, path: Path) -> bytes | None:
        return self._pretended[path] if path in self._pretended else files.read(path)

    def act(self, what: str, action: Callable[[], T], *, detail: str = "") -> T | None:
        """One change. `what` is an imperative, such as "restart the kubelet". A dry run gives None."""
        waiting.pause(0)
        result = None
        if not self.dry_run:
            self._begin()
            result = action()
        with self._lock:
            self.count += 1
        if self.dry_run:
            events.emit("proposal", f"would {what}", detail=detail)
        else:
            events.emit("change", what)
        return result

    def then(self, action: Callable[[], T]) -> T | None:
        """A wait or a check that only makes sense once the changes before it are real. A dry run gives None."""
        return None if self.dry_run else action()

    def apply(self, *wants: Want) -> None:
        for want in wants:
            if isinstance(want, File):
                self._file(want)
            elif isinstance(want, Directory):
                self._directory(want)
            elif isinstance(want, Link):
                self._link(want)
            else:
                self._absent(want)

    def _begin(self) -> None:
        with self._lock:
            if self.before_first:
                self.before_first()
                self.before_first = None

    def _file(self, want: File) -> None:
        def write() -> None:
            files.make_directory(want.path.parent, want.parent_mode)
            files.write(want.path, want.content, want.mode)

        old = self.read(want.path)
        if old == want.content and (want.path in self._pretended or _mode(want.path) == want.mode):
            return
        detail = "" if want.opaque else diff((old or b"").decode(errors="replace"), want.content.decode())
        self.act(f"write {want.path} ({want.mode:04o})", write, detail=detail)
        self._pretend(want.path, want.content)

    def _directory(self, want: Directory) -> None:
        if not want.path.is_dir():
            self.act(f"create {want.path}/ ({want.mode:04o})", lambda: files.make_directory(want.path, want.mode))

    def _link(self, want: Link) -> None:
        if not (want.path.is_symlink() and want.path.readlink() == want.target):
            self.act(f"link {want.path} to {want.target}", lambda: files.link(want.path, want.target))
            self._pretend(want.path, self.read(want.target))

    def _absent(self, want: Absent) -> None:
        def remove() -> None:
            with files.explained("remove", want.path):
                want.path.unlink(missing_ok=True)

        if want.path.is_symlink() or self.read(want.path) is not None:
            self.act(f"remove {want.path}", remove)
            self._pretend(want.path, None)

    def _pretend(self, path: Path, content: bytes | None) -> None:
        if self.dry_run:
            self._pretended[path] = content


def diff(old: str, new: str) -> str:
    return "\n".join(list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:])


def _mode(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)
