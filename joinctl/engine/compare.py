"""The changes that lead from what is on disk to what is wanted."""

import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from joinctl.engine.ownership import Owner
from joinctl.engine.redaction import diff as diff
from joinctl.engine.wants import Directory, File, Link, Want

_KEY = b"PRIVATE KEY-----"


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What is at a path. The content, the mode and the owner are those of a link's target."""

    content: bytes | None = field(default=None, repr=False)
    mode: int = 0
    owner: Owner | None = None
    link: Path | None = None
    is_directory: bool = False


Look = Callable[[Path], Entry]


@dataclass(frozen=True, kw_only=True)
class FileChange:
    want: Want
    found: Entry
    what: str  # An imperative.

    @property
    def detail(self) -> str:
        if not isinstance(self.want, File) or self.want.opaque:
            return ""
        return diff((self.found.content or b"").decode(errors="replace"), self.want.content.decode())


def compare(wants: Iterable[Want], look: Look) -> list[FileChange]:
    found = [(_keeping(want, entry := look(want.path)), entry) for want in wants]
    return [FileChange(want=want, found=entry, what=what) for want, entry in found if (what := _step(want, entry))]


def in_place_of(found: Entry, want: File) -> File:
    """The file with the owner, group and mode of the one that it replaces, as when kubeadm writes into that.

    One that all may read gets the wanted mode if it was empty, as a mount leaves it, or if it gets its first key.
    """
    if (held := found.content) is None:
        return want
    if want.exact:
        return replace(want, owner=want.owner or found.owner)
    is_first = (want.content and not held) or (_KEY in want.content and _KEY not in held)
    return replace(want, mode=want.mode if is_first and found.mode & stat.S_IROTH else found.mode, owner=found.owner)


def _keeping(want: Want, found: Entry) -> Want:
    """A settings file that means the same keeps its bytes."""
    if not isinstance(want, File) or (held := found.content) is None:
        return want
    same = held == want.content or (not want.opaque and want.meaning(held) == want.meaning(want.content))
    return in_place_of(found, replace(want, content=held) if same else want)


def _step(want: Want, found: Entry) -> str:
    if isinstance(want, File):
        same = (found.content, found.mode, found.owner) == (want.content, want.mode, want.owner)
        return "" if same else f"write {want.path} ({want.mode:04o})"
    if isinstance(want, Directory):
        return "" if found.is_directory else f"create {want.path}/ ({want.mode:04o})"
    if isinstance(want, Link):
        return "" if found.link == want.target else f"link {want.path} to {want.target}"
    return f"remove {want.path}" if found.link or found.content is not None else ""
