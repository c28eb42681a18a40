"""What the files were before a change. Each entry is on disk before its file is touched, so it outlives a power cut."""

import base64
import threading
from collections.abc import Collection
from pathlib import Path

from joinctl.engine import stored
from joinctl.engine.compare import FileChange
from joinctl.engine.disk import Disk
from joinctl.engine.ownership import Owner
from joinctl.engine.wants import Absent, Directory, File, Json, Link, Want


class Journal:
    """One that a killed run left is carried on: the oldest content of each file is the one that is kept."""

    def __init__(self, path: Path, disk: Disk) -> None:
        self.path, self._disk, self._lock = path, disk, threading.Lock()
        self.notes: Json = {}  # What the command needs, besides the files, to finish or to go back.
        self._before: list[Want] = []
        self._value: Json = {"files": []}
        if (data := disk.read(path)) is not None:
            with stored.opened(data, path, "journal", "use the joinctl that wrote it, or move it away") as value:
                self._value, self.notes = value, dict(value["notes"])
                self._before = [want for entry in value["files"] for want in _wants(entry)]

    def keep(self, change: FileChange) -> None:
        path, found = change.want.path, change.found
        with self._lock:
            if isinstance(change.want, Directory) or any(want.path == path for want in self._before):
                return
            # A file is written through a link, so then it is the target's content that has to come back.
            is_written = isinstance(change.want, File)
            link = None if is_written else found.link
            content = None if link or found.content is None else _text(found.content)
            target = self._disk.resolve(path) if is_written and found.link and content is None else path
            entry: Json = {"path": str(target), "content": content, "mode": found.mode, "link": link and str(link)}
            if owner := found.owner:
                attributes = {name: _text(value) for name, value in owner.attributes.items()}
                entry |= {"owner": {"uid": owner.uid, "gid": owner.gid, "attributes": attributes}}
                entry |= {"removed": not is_written}
            self._value["files"].append(entry)
            self._before += _wants(entry)
            self._save()

    def note(self, **notes: object) -> None:
        with self._lock:
            self.notes |= notes
            self._save()

    def before(self) -> list[Want]:
        """What puts everything back, the latest change first."""
        return self._before[::-1]

    def pass_over(self, paths: Collection[Path]) -> None:
        """This run leaves these as they are. The stored journal still has them."""
        self._before = [want for want in self._before if want.path not in paths]

    def close(self, *, keep_as: Path | None = None) -> None:
        with self._lock:
            if keep_as and self._disk.exists(self.path):
                self._disk.move(self.path, keep_as)
            self._disk.make(Absent(path=self.path))
            self.notes, self._before, self._value = {}, [], {"files": []}

    def _save(self) -> None:
        self._disk.make(stored.file(self.path, self._value | {"notes": self.notes}))


def _wants(entry: Json) -> list[Want]:
    path = Path(entry["path"])
    if entry["link"]:
        return [Link(path=path, target=Path(entry["link"]))]
    if entry["content"] is None:
        return [Absent(path=path)]
    owner, content = _owner(entry["owner"]) if "owner" in entry else None, _bytes(entry["content"])
    # A file that was written kept its owner and mode, so another that it has now is an admin's doing, and stays.
    # An entry without an owner is from a release that did change modes.
    exact = owner is None or entry["removed"]
    return [File(path=path, content=content, mode=entry["mode"], owner=owner, exact=exact, opaque=True)]


def _owner(value: Json) -> Owner:
    attributes = {name: _bytes(text) for name, text in value["attributes"].items()}
    return Owner(uid=int(value["uid"]), gid=int(value["gid"]), attributes=attributes)


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _bytes(text: str) -> bytes:
    return base64.b64decode(text, validate=True)
