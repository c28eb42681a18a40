"""What a restore starts from: a plain snapshot, or an archive that also has what a new machine needs.

An archive is a tar file of `snapshot.db`, `node.json`, `files/PATH` for each file, and last `index.json`.
"""

import hashlib
import io
import re
import tarfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from joinctl.engine import files, stored, waiting
from joinctl.engine.ownership import Owner
from joinctl.engine.wants import File
from joinctl.errors import InputError, Problem, Source
from joinctl.etcd import snapshot
from joinctl.etcd.client import Etcd
from joinctl.etcd.snapshot import HASH_BYTES, Saved
from joinctl.etcd.store import UNREADABLE, Contents, Database
from joinctl.node.remembered import Remembered

_SNAPSHOT, _NODE, _INDEX = "snapshot.db", "node.json", "index.json"
MOST_FILE_BYTES = 16 << 20
_PACKED = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bzip2", b"PK\x03\x04": "zip"}
_PLAIN_PATH = re.compile(r"(?:(?!\.\.?(?:/|$))[^/\x00-\x1f]+(?:/(?!$)|$))+")
_ANOTHER = "copy it again, or use an earlier snapshot"


@dataclass(frozen=True, kw_only=True)
class Backup:
    path: Path
    start: int  # Of the snapshot, in that file.
    size: int
    sha256: str
    hashed: bool  # A database that was copied from a member's folder has no hash.
    contents: Contents
    # An archive's.
    taken: float | None = None
    node: Remembered | None = None
    files: tuple[File, ...] = field(default=(), repr=False)
    kubelet_files: tuple[File, ...] = field(default=(), repr=False)

    @contextmanager
    def database(self) -> Iterator[Database]:
        with _opened(self.path) as file:
            yield Database(file, self.start)

    def copy_snapshot(self, target: Path) -> None:
        with _opened(self.path) as file, files.writing(target, 0o600) as copy:
            copy.writelines(_counted("copying the snapshot", file, self.start, self.size))


def save_archive(
    etcd: Etcd, target: Path, node: Remembered, carried: Sequence[File], of_kubelet: Sequence[File] = ()
) -> Saved:
    others = {_NODE: node.file(target), **{f"files{file.path}": file for file in (*carried, *of_kubelet)}}
    index = {
        "takenAt": int(time.time()),
        "sha256": {name: _sha256(file.content) for name, file in others.items()},
        "kubelet": [f"files{file.path}" for file in of_kubelet],
        "owners": {name: [file.owner.uid, file.owner.gid] for name, file in others.items() if file.owner},
    }
    others[_INDEX] = stored.file(target, index)
    with snapshot.saving(etcd, target) as (file, stream):
        file.seek(tarfile.BLOCKSIZE)  # The header has the size, so it is written afterwards.
        saved = stream()
        file.write(bytes(-saved.size % tarfile.BLOCKSIZE))
        with tarfile.open(fileobj=file, mode="w") as tar:
            for name, each in others.items():
                tar.addfile(_header(name, len(each.content), each.mode), io.BytesIO(each.content))
        size = file.tell()
        file.seek(0)
        file.write(_header(_SNAPSHOT, saved.size, 0o600).tobuf(tarfile.GNU_FORMAT))
    return replace(saved, size=size)


def read(path: Path) -> Backup:
    """Checks all of it, with flat memory. Raises InputError."""
    if not path.is_file():
        cause = "it is a folder" if path.is_dir() else "it is no regular file" if path.exists() else "no such file"
        raise _invalid(
            path, "SnapshotUnreadable", cause, "name one file that `joinctl etcd snapshot FILE` or etcdctl wrote"
        )
    with _opened(path) as file:
        head = file.read(tarfile.BLOCKSIZE)
        if packer := next((name for magic, name in _PACKED.items() if head.startswith(magic)), None):
            raise _invalid(path, "SnapshotUnreadable", f"it is compressed with {packer}", "decompress it first")
        return _archive(path, file) if head[257:262] == b"ustar" else _snapshot(path, file, 0, path.stat().st_size)


def _snapshot(path: Path, file: BinaryIO, start: int, size: int) -> Backup:
    try:
        needed = Database.size_of(file, start)
    except UNREADABLE:
        cause = "it is neither a snapshot of etcd nor an archive of joinctl's" if size else "it is empty"
        raise _invalid(path, "SnapshotUnreadable", cause, _ANOTHER) from None
    hashed = size % 512 == HASH_BYTES
    if size < needed or (size % 512 and not hashed):
        raise _invalid(path, "SnapshotCorrupt", f"it is cut short or was added to: it has {size:,} bytes", _ANOTHER)
    digest, length = hashlib.sha256(), size - HASH_BYTES * hashed
    for part in _counted("checking the snapshot", file, start, length):
        digest.update(part)
    if hashed and file.read(HASH_BYTES) != digest.digest():
        raise _invalid(path, "SnapshotCorrupt", "it does not match its hash", _ANOTHER)
    contents = Database(file, start).contents()
    return Backup(path=path, start=start, size=size, sha256=digest.hexdigest(), hashed=hashed, contents=contents)


def _archive(path: Path, file: BinaryIO) -> Backup:
    file.seek(0)
    with tarfile.open(fileobj=file, mode="r:") as tar:
        entries = _entries(path, tar)
    if _SNAPSHOT not in entries:
        raise _invalid(path, "SnapshotUnreadable", f"this tar file has no {_SNAPSHOT}", "unpack the snapshot from it")

    def content(name: str, digest: str = "") -> bytes:
        entry = entries.get(name)
        data = b"".join(_parts(file, entry.offset_data, min(entry.size, MOST_FILE_BYTES))) if entry else None
        if data is None or digest not in ("", _sha256(data)):
            cause = f"its {name} does not match its hash" if entry else f"it is cut short, and lacks its {name}"
            raise _invalid(path, "SnapshotCorrupt", cause, _ANOTHER)
        return data

    with stored.opened(content(_INDEX), path, "archive", "restore it with the joinctl that wrote it") as index:
        taken, found = float(index["takenAt"]), {name: content(name, each) for name, each in index["sha256"].items()}
        node = Remembered.parse(found.pop(_NODE), path)
        of_kubelet = set(index.get("kubelet", ()))
        owners = {name: Owner(uid=int(uid), gid=int(gid)) for name, (uid, gid) in index.get("owners", {}).items()}
    carried = {
        name: File(path=Path(name[5:]), content=data, mode=entries[name].mode, owner=owners.get(name), opaque=True)
        for name, data in found.items()
        if name.startswith("files/")
    }
    return replace(
        _snapshot(path, file, entries[_SNAPSHOT].offset_data, entries[_SNAPSHOT].size),
        taken=taken,
        node=node,
        files=tuple(each for name, each in carried.items() if name not in of_kubelet),
        kubelet_files=tuple(each for name, each in carried.items() if name in of_kubelet),
    )


def _entries(path: Path, tar: tarfile.TarFile) -> dict[str, tarfile.TarInfo]:
    """The files, by name. Refuses any entry that joinctl would not have written, whether the index lists it or not."""
    found: dict[str, tarfile.TarInfo] = {}
    for entry in (entry for entry in tar if not entry.isdir() or ".." in entry.name.split("/")):
        name = entry.name.removeprefix("./")
        faults = {
            "has a path that is absolute, or has `..` or a control character": not _PLAIN_PATH.fullmatch(name),
            "is a link, a device or a sparse file": not entry.isfile() or entry.issparse(),
            f"has the mode {entry.mode:04o}, with a setuid, setgid or sticky bit": entry.mode & 0o7000,
            "lies in /proc, /sys or /dev": name.startswith(("files/proc/", "files/sys/", "files/dev/")),
            "has the place of another entry": any(_overlap(name, other) for other in found),
        }
        if fault := next((fault for fault, applies in faults.items() if applies), None):
            fix = "use an archive as `joinctl etcd snapshot FILE --with-pki` wrote it"
            raise _invalid(path, "SnapshotUnsafe", f"its entry {entry.name!r} {fault}", fix)
        found[name] = entry
    return found


def _overlap(name: str, other: str) -> bool:
    return f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    with files.explained("read", path):
        file = path.open("rb")
    with file:
        try:
            yield file
        except (*UNREADABLE, tarfile.TarError) as error:
            raise _invalid(path, "SnapshotCorrupt", f"it is cut short or damaged: {error}", _ANOTHER) from None


def _parts(file: BinaryIO, start: int, size: int) -> Iterator[bytes]:
    file.seek(start)
    for offset in range(0, size, 1 << 20):
        waiting.pause(0)
        yield file.read(min(1 << 20, size - offset))


def _counted(what: str, file: BinaryIO, start: int, size: int) -> Iterator[bytes]:
    with snapshot.counting(what, size) as advance:
        for part in _parts(file, start, size):
            yield part
            advance(len(part))


def _header(name: str, size: int, mode: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size, header.mode, header.mtime = size, mode, int(time.time())
    return header


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _invalid(path: Path, code: str, cause: str, fix: str) -> InputError:
    return InputError(Problem(code=code, cause=cause, fix=fix, source=Source(str(path))))
