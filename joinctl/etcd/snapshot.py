"""Snapshots in etcd's own format: the database, and then its SHA-256."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from joinctl.engine import events, files, waiting
from joinctl.engine.waiting import NotYet, until
from joinctl.errors import DeadlineError, PreflightError, Problem, Source
from joinctl.etcd.client import Etcd
from joinctl.etcd.store import Database
from joinctl.host import deadlines
from joinctl.node.etcd_members import Member, Status, voters

HASH_BYTES = 32
_PATIENCE = 15
_NOTABLE_BYTES = 5_000_000


@dataclass(frozen=True, kw_only=True)
class Saved:
    path: Path
    size: int
    revision: int
    sha256: str  # Of the database, as etcd gave it.
    member: Member
    version: str  # The member's.
    cluster_id: int


def save(etcd: Etcd, target: Path) -> Saved:
    """`target` is the old file or the whole, checked snapshot, whenever this ends. Its folder must exist."""
    with saving(etcd, target) as (_, stream):
        return stream()


@contextmanager
def saving(etcd: Etcd, target: Path) -> Iterator[tuple[BinaryIO, Callable[[], Saved]]]:
    """The file that will become `target`, and a call that writes a snapshot at its position."""
    try:
        member, status = until(lambda: source(etcd), timeout=deadlines.etcd(_PATIENCE), interval=0.5)
    except DeadlineError as error:
        raise (PreflightError(*error.problems) if error.code == "EtcdNoQuorum" else error) from None
    with files.explained("write", target), _alone_in(target.resolve().parent):
        check_room(target.parent, status.database_bytes, "the snapshot")
        with files.writing(target, 0o600) as file:
            yield file, lambda: _stream(etcd, member, status, file, target)


def source(etcd: Etcd) -> tuple[Member, Status]:
    """A voter that follows a leader and is not known to be corrupt: the first endpoint's, unless that lags."""
    statuses = etcd.statuses(voters(etcd.members(agreed=False)))
    following = {member: status for member, status in statuses.items() if status and status.leader}
    healthy = [(member, status) for member, status in following.items() if not _corrupt(member, status)]
    if not healthy:
        cause = "no member of etcd is healthy" if following else "etcd has no quorum"
        raise NotYet(cause, code="EtcdNoQuorum", fix="`joinctl etcd members` shows each member's health")
    latest = max(status.applied_index for _, status in healthy)
    return min(healthy, key=lambda pair: (pair[1].applied_index < latest, etcd.endpoints[0] not in pair[0].client_urls))


def _stream(etcd: Etcd, member: Member, status: Status, file: BinaryIO, path: Path) -> Saved:
    start, digest, last = file.tell(), hashlib.sha256(), b""
    try:
        what = f"saving a snapshot from {member.name}"
        with closing(etcd.snapshot(member)) as parts, counting(what, status.database_bytes) as advance:
            for part in parts:
                waiting.pause(0)
                digest.update(last)
                advance(file.write(last := part.blob))
    except NotYet as error:
        cause = f"the snapshot from {member} broke off: {error}"
        raise DeadlineError(Problem(code="EtcdUnreachable", cause=cause, fix="run this again")) from None
    if last != digest.digest():
        cause, fix = f"the snapshot from {member} does not match its hash", "run this again"
        raise PreflightError(Problem(code="SnapshotCorrupt", cause=cause, fix=fix))
    file.flush()
    return Saved(
        path=path,
        size=file.tell() - start,
        revision=Database(file, start).contents().revision,
        sha256=last.hex(),
        member=member,
        version=status.version,
        cluster_id=status.cluster_id,
    )


def check_room(folder: Path, size: int, what: str) -> None:
    """A tenth more is asked for, as a disk that is full to the brim stops etcd."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    with files.explained("measure", existing):
        free = shutil.disk_usage(existing).free
    if free < (needed := size + size // 10):
        cause = f"{what} needs {megabytes(needed)}, and {megabytes(free)} are free"
        fix = "free some space, then run again"
        raise PreflightError(Problem(code="DiskFull", cause=cause, fix=fix, source=Source(str(folder))))


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def counting(what: str, size: int) -> AbstractContextManager[Callable[[int], None]]:
    """Progress through that many bytes."""
    return events.counting(what, size, least=_NOTABLE_BYTES, shown=megabytes)


def _corrupt(member: Member, status: Status) -> bool:
    return any(f"memberID:{member.id} " in error and "CORRUPT" in error for error in status.errors)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Two runs for one file would share its draft."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS locks no folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
