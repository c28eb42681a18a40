"""etcd's write-ahead log, and the one record that joinctl adds to a copy of it.

etcd syncs an entry before the write is acknowledged, and stores only later that the entry is committed. So after a
crash, acknowledged writes lie beyond the stored commit index, and a member without a quorum never applies them.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf.message import DecodeError

from joinctl.engine import files, waiting
from joinctl.host.rpc import Messages, Protocol

_MESSAGES: Messages = {
    "Record": {"kind": (1, "int64"), "crc": (2, "uint32"), "data": (3, "bytes")},
    "Entry": {"kind": (1, "int32"), "term": (2, "uint64"), "index": (3, "uint64"), "data": (4, "bytes")},
    "State": {"term": (1, "uint64"), "vote": (2, "uint64"), "commit": (3, "uint64")},
    "Snapshot": {"index": (1, "uint64"), "term": (2, "uint64")},
    "Request": {"v2": (2, "bytes")},  # A bare v2 request has its method there, and the newer kind a whole v2 request.
}
_Record, _Entry, _State, _Snapshot, _Request = map(Protocol("walpb", _MESSAGES, {}).classes.__getitem__, _MESSAGES)
_ENTRY, _STATE, _CRC, _SNAPSHOT = 2, 3, 4, 5
_FRAME, _SECTOR = 8, 512


class Damaged(Exception):
    """The log cannot be read, and the cause is no write that a power cut has torn."""


def commit_all(folder: Path) -> int:
    """Appends a record that sets the commit index to the last index, and returns that index."""
    segments = sorted(folder.glob("*.wal"))
    state, entry, crc, end = _State(), _Entry(), 0, 0
    for segment in segments:
        waiting.pause(0)
        with files.explained("read", segment), segment.open("rb") as file:
            for record in _records(file, may_be_torn=segment == segments[-1]):
                crc, end = record.crc, file.tell()
                if record.kind == _ENTRY:  # A new leader may overwrite entries, so the last is not the highest.
                    entry = _parse(_Entry, record.data, file)
                elif record.kind == _STATE:
                    state = _parse(_State, record.data, file)
                elif record.kind == _SNAPSHOT and _parse(_Snapshot, record.data, file).term > entry.term:
                    entry = _Entry()  # A later leader's snapshot has replaced the entries so far.
    if not state.term:
        raise Damaged(f"{folder} has no log")
    state.term, state.commit = max(state.term, entry.term), max(state.commit, entry.index)
    data = state.SerializeToString()
    with files.explained("write", segments[-1]), segments[-1].open("r+b") as file:
        file.seek(end)
        file.write(_framed(_Record(kind=_STATE, crc=_crc32c(data, crc), data=data).SerializeToString()))
        file.truncate()
    return int(state.commit)


def replays_v2(folder: Path) -> bool:
    """Whether a request of the v2 API follows the last snapshot, so that etcd meets it at each start.

    3.5 logs one whenever a member starts. The log may be in use. False if it cannot be read.
    """
    request = snapshot = 0
    segments = sorted(folder.glob("*.wal"))
    with suppress(OSError, Damaged):
        for segment in reversed(segments):
            lowest = math.inf
            with segment.open("rb") as file:
                for record in _records(file, may_be_torn=segment == segments[-1]):
                    if record.kind == _SNAPSHOT:
                        snapshot = max(snapshot, _parse(_Snapshot, record.data, file).index)
                    elif record.kind == _ENTRY:
                        entry = _parse(_Entry, record.data, file)
                        lowest = min(lowest, entry.index)
                        if not entry.kind and _parse(_Request, entry.data, file).v2:
                            request = max(request, entry.index)
            if lowest <= snapshot:
                break
        return request > snapshot
    return False


def _records(file: BinaryIO, *, may_be_torn: bool) -> Iterator[Any]:
    """Those of one segment. As for etcd, a record is torn if it is cut short, or invalid with a sector of zeros.

    Only such records are checksummed here, which is slow in Python. etcd checks the others as it reads the log.
    """
    crc, size = 0, os.fstat(file.fileno()).st_size
    while frame := int.from_bytes(file.read(_FRAME), "little"):
        length, padding, start = frame & (1 << 56) - 1, frame >> 56 & 7, file.tell()
        if may_be_torn and start + length + padding > size:
            return
        data = file.read(min(length + padding, size))
        if may_be_torn and _has_empty_sector(data, start) and not _follows(data[:length], crc):
            return
        record = _parse(_Record, data[:length], file)
        crc = record.crc
        yield record


def _has_empty_sector(data: bytes, start: int) -> bool:
    return any(not any(data[max(at, 0) : at + _SECTOR]) for at in range(-(start % _SECTOR), len(data), _SECTOR))


def _follows(data: bytes, crc: int) -> bool:
    """Each record has the checksum of all data so far. A segment's first record only repeats it."""
    try:
        record = _Record.FromString(data)
    except DecodeError:
        return False
    return bool(record.kind == _CRC or record.crc == _crc32c(record.data, crc))


def _parse(message: Any, data: bytes, file: BinaryIO) -> Any:
    try:
        return message.FromString(data)
    except DecodeError:
        raise Damaged(f"{Path(file.name).name} is damaged before byte {file.tell()}") from None


def _framed(record: bytes) -> bytes:
    padding = -len(record) % _FRAME
    frame = len(record) | ((0x80 | padding) << 56 if padding else 0)
    return frame.to_bytes(_FRAME, "little") + record + bytes(padding)


def _crc32c(data: bytes, crc: int) -> int:
    crc ^= 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def _remainder(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


_CRC_TABLE = tuple(map(_remainder, range(256)))
