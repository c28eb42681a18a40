"""The member list in etcd's database file: the only witness of who else there is when the local member is down.

The file is a bbolt B+tree. Its `members` bucket holds one JSON value a member.
"""

import json
import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

from joinctl.cluster.etcd_members import Member

_PAGE = struct.Struct("=QHHI")  # Number, flags, elements, further pages.
_META = struct.Struct("=III4xQ24xQ")  # Magic, version, page size, root page, transaction.
_BRANCH = struct.Struct("=8xQ")  # The child's page.
_LEAF = struct.Struct("=4xIII")  # The key's offset from the element, the key's size, the value's size.
_BUCKET = struct.Struct("=Q8x")  # The root page, or 0 if that page follows.
_MAGIC, _VERSION, _IS_BRANCH = 0xED0CDAED, 2, 1
_MOST_PAGES = 1024


def stored_members(data_dir: Path) -> list[Member] | None:
    """Only their IDs and peer URLs: etcd 3.5.16 stores no later change here, not even a promotion.

    None if there is no database, or none that can be read.
    """
    try:
        with (data_dir / "member/snap/db").open("rb") as file:
            return _members(lambda offset, size: os.pread(file.fileno(), size, offset)) or None
    except (OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError, struct.error):
        return None


def _members(read: Callable[[int, int], bytes]) -> list[Member]:
    def meta(offset: int) -> tuple[int, int, int]:
        magic, version, size, root, transaction = _META.unpack(read(offset + _PAGE.size, _META.size))
        if (magic, version) != (_MAGIC, _VERSION) or size > 1 << 16:
            raise ValueError("not a bbolt file")
        return transaction, root, size

    def page(number: int) -> bytes:
        further = _PAGE.unpack(read(number * page_size, _PAGE.size))[3]
        return read(number * page_size, min(further + 1, _MOST_PAGES) * page_size)

    def entries(data: bytes) -> Iterator[tuple[bytes, bytes]]:
        _, flags, count, _ = _PAGE.unpack_from(data)
        for element in range(_PAGE.size, _PAGE.size + count * _LEAF.size, _LEAF.size):
            if flags & _IS_BRANCH:
                yield from entries(page(_BRANCH.unpack_from(data, element)[0]))
            else:
                offset, key_size, value_size = _LEAF.unpack_from(data, element)
                value = element + offset + key_size
                yield data[element + offset : value], data[value : value + value_size]

    _, root, page_size = max(meta(0), meta(meta(0)[2]))  # Transactions write the first two pages in turn.
    bucket = dict(entries(page(root)))[b"members"]
    (number,) = _BUCKET.unpack_from(bucket)
    values = [json.loads(value) for _, value in entries(page(number) if number else bucket[_BUCKET.size :])]
    return [Member(id=int(value["id"]), peer_urls=(value["peerURLs"][0], *value["peerURLs"][1:])) for value in values]
