"""The work on etcd's data, which etcd's own programs do. They only ever get a copy, in a folder of its own."""

import re
import secrets
import shutil
import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from joinctl.engine import files
from joinctl.engine.waiting import NotYet, until
from joinctl.errors import JoinctlError, Problem
from joinctl.etcd import wal
from joinctl.host import deadlines
from joinctl.host.one_off import Ended, NotInImage
from joinctl.node.member import LocalMember

BUMP = 1_000_000_000  # Over a week of 1,000 writes a second.
_LONGEST = 1800
_FAILED = "EtcdProgramFailed"
_METRICS = "metrics:0"  # A socket in the program's working directory.
_APPLIED = re.compile(rb"^etcd_server_proposals_applied_total (\S+)\n", re.MULTILINE)


class Runner(Protocol):
    @property
    def folder(self) -> Path: ...

    def running(self, command: Sequence[str], folders: Sequence[Path]) -> AbstractContextManager[Ended]: ...


@dataclass(frozen=True)
class Restorer:
    """A program of an image that can restore a snapshot and bump its revision."""

    runner: Runner
    program: str

    @classmethod
    def find(cls, runner: Runner) -> "Restorer | None":
        """Many images of etcd 3.5 lack etcdutl, and 3.6 took the command from etcdctl.

        A program that lacks the command or a flag ends with status 1. Raises NotYet if one was killed.
        """
        for found in (cls(runner, "etcdutl"), cls(runner, "etcdctl")):
            with suppress(NotInImage):
                status, words = found.run(BUMP, ["--help"], [])
                if status not in (0, 1):
                    raise NotYet(f"{found.program} ended with status {status}", code=_FAILED, detail=words)
                if status == 0:
                    return found
        return None

    def run(self, bump: int, arguments: Sequence[str], folders: Sequence[Path]) -> tuple[int, tuple[str, ...]]:
        command = [self.program, "snapshot", "restore", f"--bump-revision={bump}", "--mark-compacted", *arguments]
        with self.runner.running(command, folders) as ended:
            return until(lambda: ended() or _busy(self.program), timeout=deadlines.etcd(_LONGEST))


@dataclass(frozen=True)
class StagingArea:
    """Each new folder is on the file system of the one whose place it will take."""

    local: LocalMember
    name: str
    runner: Runner  # For the image that the member runs.

    @property
    def folder(self) -> Path:
        return self.local.data_dir / ".joinctl-work"

    @property
    def snapshot(self) -> Path:
        return self.folder / "snapshot.db"

    @property
    def replacements(self) -> dict[Path, Path]:
        """The new folder for each of the member's."""
        log, member = self.local.wal_dir, self.local.folder
        apart = {log: log.with_name(".joinctl-wal")} if log and not log.is_relative_to(member) else {}
        return {member: self.folder / "data/member", **apart}

    def clear(self) -> None:
        for folder in filter(Path.exists, (*self.replacements.values(), self.folder)):
            with files.explained("remove", folder):
                shutil.rmtree(folder)

    def restore(self, restorer: Restorer, bump: int, *, hashed: bool = True) -> None:
        """From `snapshot`. A new token gives a new cluster ID, by which etcd turns the old members away."""
        url = self.local.peer_url
        arguments = [
            *(str(self.snapshot), *self._flags(), f"--initial-cluster-token=joinctl-{secrets.token_hex(8)}"),
            *(f"--initial-cluster={self.name}={url}", f"--initial-advertise-peer-urls={url}"),
            *([] if hashed else ["--skip-hash-check"]),
        ]
        status, words = restorer.run(bump, arguments, self._mounts())
        if status:
            fix = "correct what it names, or try another snapshot or a later image of etcd"
            raise _failure(f"{restorer.program} could not restore the snapshot", fix, words)

    def recover(self, restorer: Restorer, bump: int) -> None:
        """Applies the member's whole log to a copy of its database, and restores that copy as a snapshot."""
        for live, new in self.replacements.items():
            with files.explained("copy", live):
                shutil.copytree(live, new, ignore=shutil.ignore_patterns("*.tmp"))
        try:
            self._replay(wal.commit_all(self._new_wal))
        except wal.Damaged as error:
            raise self._unreadable_log((str(error),)) from None
        files.move(self.replacements[self.local.folder] / "snap/db", self.snapshot)
        for new in self.replacements.values():
            shutil.rmtree(new)
        self.restore(restorer, bump, hashed=False)

    def _replay(self, last_index: int) -> None:
        """etcd applies what is committed as it starts. Its metrics tell how far it is, and need no quorum or password.

        Nobody else can reach this etcd, and without certificates it reaches no peer.
        """
        command = [
            *("etcd", *self._flags(), "--quota-backend-bytes=-1"),
            "--backend-batch-limit=1",  # Without a quorum it ends abruptly, so each write must be on disk at once.
            *("--listen-peer-urls=unix://peer:0", "--listen-client-urls=unix://client:0"),
            *(
                f"--listen-metrics-urls=unix://{_METRICS}",
                f"--advertise-client-urls={','.join(self.local.client_urls)}",
            ),
        ]

        def has_applied_all() -> None:
            if _applied_index(self.runner.folder / _METRICS) >= last_index:
                return
            if end := ended():
                raise self._unreadable_log(end[1])
            _busy("etcd")

        with self.runner.running(command, self._mounts()) as ended:
            until(has_applied_all, timeout=deadlines.etcd(_LONGEST))

    def _unreadable_log(self, words: tuple[str, ...]) -> JoinctlError:
        restore = f"joinctl etcd restore {self.local.folder}/snap/db --ignore-preflight-errors=SnapshotUnhashed"
        fix = f"recover on another member; or give up the last writes, which only the log has, with `{restore}`"
        return _failure("etcd cannot apply this member's log", fix, words)

    @property
    def _new_wal(self) -> Path:
        member = self.local.folder
        log = self.local.wal_dir or member / "wal"
        return self.replacements.get(log) or self.replacements[member] / log.relative_to(member)

    def _flags(self) -> list[str]:
        return [f"--name={self.name}", f"--data-dir={self.folder / 'data'}", f"--wal-dir={self._new_wal}"]

    def _mounts(self) -> list[Path]:
        return list(dict.fromkeys(live.parent for live in self.replacements))


def _applied_index(metrics: Path) -> int:
    """0 while etcd does not answer."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(5)
        connection.connect(str(metrics))
        connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        if found := _APPLIED.search(b"".join(iter(lambda: connection.recv(1 << 16), b""))):
            return int(float(found[1]))
    return 0


def _busy(program: str) -> tuple[int, tuple[str, ...]]:
    raise NotYet(f"{program} is at work on the data", code=_FAILED, fix="check the disk's speed")


def _failure(cause: str, fix: str, words: tuple[str, ...]) -> JoinctlError:
    return JoinctlError(Problem(code=_FAILED, cause=f"{cause}; the member's data is untouched", fix=fix, detail=words))
