"""The changes that lead from what is on disk to what is wanted."""

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from joinctl.engine.wants import Directory, File, Link, Want


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What is at a path. The content and the mode are those of a link's target."""

    content: bytes | None = field(default=None, repr=False)
    mode: int = 0
    link: Path | None = None
    is_directory: bool = False


Look = Callable[[Path], Entry]


@dataclass(frozen=True, kw_only=True)
class Change:
    want: Want
    found: Entry
    what: str  # An imperative.

    @property
    def detail(self) -> str:
        if not isinstance(self.want, File) or self.want.opaque:
            return ""
        return diff((self.found.content or b"").decode(errors="replace"), self.want.content.decode())


def compare(wants: Iterable[Want], look: Look) -> list[Change]:
    found = [(_keeping(want, entry := look(want.path)), entry) for want in wants]
    return [Change(want=want, found=entry, what=what) for want, entry in found if (what := _step(want, entry))]


def diff(old: str, new: str) -> str:
    return "\n".join(list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:])


def _keeping(want: Want, found: Entry) -> Want:
    """A settings file that means the same keeps its bytes, and one that someone has made more private stays so."""
    if not isinstance(want, File) or want.opaque or (held := found.content) is None:
        return want
    same = held == want.content or want.meaning(held) == want.meaning(want.content)
    return replace(want, content=held if same else want.content, mode=want.mode & (found.mode | 0o400))


def _step(want: Want, found: Entry) -> str:
    if isinstance(want, File):
        same = (found.content, found.mode) == (want.content, want.mode)
        return "" if same else f"write {want.path} ({want.mode:04o})"
    if isinstance(want, Directory):
        return "" if found.is_directory else f"create {want.path}/ ({want.mode:04o})"
    if isinstance(want, Link):
        return "" if found.link == want.target else f"link {want.path} to {want.target}"
    return f"remove {want.path}" if found.link or found.content is not None else ""
