"""Who a member is and who else there is, by etcd's own files: the only witnesses when that member is down.

The database is a bbolt B+tree. Its `members` bucket holds one JSON value a member.
"""

import json
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from joinctl.node.etcd_members import Member

_PAGE = struct.Struct("=QHHI")  # Number, flags, elements, further pages.
_META = struct.Struct("=III4xQ16xQQ")  # Magic, version, page size, root page, pages in all, transaction.
_BRANCH = struct.Struct("=8xQ")  # The child's page.
_LEAF = struct.Struct("=4xIII")  # The key's offset from the element, the key's size, the value's size.
_BUCKET = struct.Struct("=Q8x")  # The root page, or 0 if that page follows.
_MAGIC, _VERSION, _IS_BRANCH = 0xED0CDAED, 2, 1
_MOST_PAGES = 16384  # A leaf may hold four values of etcd's largest size.
_REVISION_BYTES = 17
UNREADABLE = (OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError, struct.error)
# In protobuf, a record of type 1 with its checksum and data, which is the two IDs.
_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_METADATA = re.compile(rb"\x08\x01\x10%b\x1a.\x08(?P<member>%b)\x10(?P<cluster>%b)" % ((_VARINT,) * 3), re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Contents:
    members: tuple[Member, ...]
    revision: int
    applied_index: int  # The last entry of the raft log that the database holds.
    version: str  # Such as 3.5.0: the oldest series of etcd that reads it. Empty if the cluster never agreed on one.


def stored_members(data_dir: Path) -> list[Member] | None:
    """Only their IDs and peer URLs: etcd 3.5.16 stores no later change here, not even a promotion.

    None if there is no database, or none that can be read.
    """
    with suppress(*UNREADABLE), (data_dir / "member/snap/db").open("rb") as file:
        return Database(file).members() or None
    return None


def contents_of(database: Path) -> Contents | None:
    with suppress(*UNREADABLE), database.open("rb") as file:
        return Database(file).contents()
    return None


def stored_identity(wal_dir: Path) -> tuple[int, int] | None:
    """The cluster's ID and the member's own, with which each file of the write-ahead log begins."""
    for path in sorted(wal_dir.glob("*.wal"), reverse=True):
        with suppress(OSError), path.open("rb") as file:
            if found := _METADATA.search(file.read(128)):
                return _varint(found["cluster"]), _varint(found["member"])
    return None


def _varint(data: bytes) -> int:
    return sum((byte & 0x7F) << 7 * position for position, byte in enumerate(data))


class Database:
    """Reads a database or a snapshot in place. Anything may raise one of UNREADABLE."""

    def __init__(self, file: BinaryIO, start: int = 0) -> None:
        self._descriptor, self._start = file.fileno(), start
        _, root, self._page_size, _ = _newest_meta(file, start)
        self._buckets = dict(self._entries(self._page(root)))

    @staticmethod
    def size_of(file: BinaryIO, start: int = 0) -> int:
        """The least that it can have when it is whole."""
        *_, page_size, pages = _newest_meta(file, start)
        return pages * page_size

    def members(self) -> list[Member]:
        values = [json.loads(value) for _, value in self._bucket(b"members")]
        return [
            Member(id=int(value["id"]), peer_urls=(value["peerURLs"][0], *value["peerURLs"][1:])) for value in values
        ]

    def contents(self) -> Contents:
        meta, cluster = dict(self._bucket(b"meta")), dict(self._bucket(b"cluster"))
        newest, _ = next(self._bucket(b"key", backwards=True), (b"", b""))
        compacted = meta.get(b"finishedCompactRev", b"")  # That may have dropped the newest, if it was a deletion.
        return Contents(
            members=tuple(self.members()),
            revision=max(1, *(int.from_bytes(revision[:8], "big") for revision in (newest, compacted))),
            applied_index=int.from_bytes(meta.get(b"consistent_index", b""), "big"),
            version=(meta.get(b"storageVersion") or cluster.get(b"clusterVersion", b"")).decode(),
        )

    def values(self, *keys: bytes) -> Iterator[bytes]:
        """All that the history has for these keys, the oldest first, each inside etcd's record of it."""
        starts = tuple(bytes([0x0A, len(key)]) + key for key in keys)  # In protobuf, for a key of under 128 bytes.
        return (record for _, record in self._bucket(b"key") if record.startswith(starts))

    def current(self) -> Iterator[tuple[bytes, bytes]]:
        """Each key that is not deleted, with its last value. The latest write comes first."""
        from google.protobuf.message import DecodeError

        from joinctl.etcd.wire import ETCD

        seen = set()
        for revision, record in self._bucket(b"key", backwards=True):
            try:
                pair = ETCD.classes["KeyValue"].FromString(record)
            except DecodeError as error:
                raise ValueError(error) from None
            if pair.key not in seen:
                seen.add(pair.key)
                if len(revision) == _REVISION_BYTES:  # A deletion has one more.
                    yield pair.key, pair.value

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, self._start + offset)

    def _page(self, number: int) -> bytes:
        further = _PAGE.unpack(self._read(number * self._page_size, _PAGE.size))[3]
        return self._read(number * self._page_size, min(further + 1, _MOST_PAGES) * self._page_size)

    def _bucket(self, name: bytes, *, backwards: bool = False) -> Iterator[tuple[bytes, bytes]]:
        bucket = self._buckets[name]
        (number,) = _BUCKET.unpack_from(bucket)
        return self._entries(self._page(number) if number else bucket[_BUCKET.size :], backwards)

    def _entries(self, data: bytes, backwards: bool = False) -> Iterator[tuple[bytes, bytes]]:
        _, flags, count, _ = _PAGE.unpack_from(data)
        for element in range(_PAGE.size, _PAGE.size + count * _LEAF.size, _LEAF.size)[:: -1 if backwards else 1]:
            if flags & _IS_BRANCH:
                yield from self._entries(self._page(_BRANCH.unpack_from(data, element)[0]), backwards)
            else:
                offset, key_size, value_size = _LEAF.unpack_from(data, element)
                value = element + offset + key_size
                yield data[element + offset : value], data[value : value + value_size]


def _newest_meta(file: BinaryIO, start: int) -> tuple[int, int, int, int]:
    def meta(offset: int) -> tuple[int, int, int, int]:
        data = os.pread(file.fileno(), _META.size, start + offset + _PAGE.size)
        magic, version, page_size, root, pages, transaction = _META.unpack(data)
        if (magic, version) != (_MAGIC, _VERSION) or page_size > 1 << 16:
            raise ValueError("not a bbolt file")
        return transaction, root, page_size, pages

    return max(meta(0), meta(meta(0)[2]))  # Transactions write the first two pages in turn.
