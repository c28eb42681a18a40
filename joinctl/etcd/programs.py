"""The work on etcd's data, which etcd's own programs do. They only ever get a copy, in a folder of its own."""

import secrets
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from joinctl.engine import events, files
from joinctl.engine.waiting import NotYet, until
from joinctl.errors import JoinctlError, Problem
from joinctl.etcd.store import contents_of
from joinctl.etcd.wire import ETCD
from joinctl.host.one_off import Ended, NotInImage
from joinctl.host.rpc import Failed
from joinctl.node.member import LocalMember

BUMP = 1_000_000_000  # Over a week of 1,000 writes a second.
_LONGEST = 1800
_FAILED = "EtcdProgramFailed"


class Runner(Protocol):
    @property
    def folder(self) -> Path: ...

    def running(self, command: Sequence[str], folders: Sequence[Path]) -> AbstractContextManager[Ended]: ...


@dataclass(frozen=True)
class Workshop:
    """Each new folder is on the file system of the one whose place it will take."""

    local: LocalMember
    name: str
    runner: Runner

    @property
    def folder(self) -> Path:
        return self.local.data_dir / ".joinctl-work"

    @property
    def snapshot(self) -> Path:
        return self.folder / "snapshot.db"

    @property
    def replacements(self) -> dict[Path, Path]:
        """The new folder for each of the member's."""
        wal, member = self.local.wal_dir, self.local.folder
        apart = {wal: wal.with_name(".joinctl-wal")} if wal and not wal.is_relative_to(member) else {}
        return {member: self.folder / "data/member", **apart}

    def clear(self) -> None:
        for folder in filter(Path.exists, (*self.replacements.values(), self.folder)):
            with files.explained("remove", folder):
                shutil.rmtree(folder)

    def restore(self, bump: int, *, hashed: bool = True) -> None:
        """From `snapshot`. A new token gives a new cluster ID, by which etcd turns the old members away."""
        url = self.local.peer_url
        arguments = [
            *("snapshot", "restore", str(self.snapshot), *self._flags()),
            *(f"--initial-cluster={self.name}={url}", f"--initial-advertise-peer-urls={url}"),
            *(f"--initial-cluster-token=joinctl-{secrets.token_hex(8)}", f"--bump-revision={bump}", "--mark-compacted"),
            *([] if hashed else ["--skip-hash-check"]),
        ]
        for program in ("etcdutl", "etcdctl"):  # Many images of 3.5 lack the first, and 3.6 took this from the second.
            with suppress(NotInImage), self.runner.running([program, *arguments], self._mounts()) as ended:
                status, words = until(lambda: ended() or _busy(program), timeout=_LONGEST)  # noqa: B023
                if status:
                    raise _failure(f"{program} could not restore the snapshot", words)
                return
        raise _failure("etcd's image has neither etcdutl nor etcdctl", ())

    def make_sole_member(self) -> bool:
        """From the member's own data. Tells whether the cluster has kept its ID, and so knows whom it has removed.

        --force-new-cluster panics on a learner, and leaves members in a database that is ahead of its log, as one is
        after a power cut. Then the database, with all that the log could add, is restored as a snapshot instead.
        """
        database = self.replacements[self.local.folder] / "snap/db"
        for live, new in self.replacements.items():
            with files.explained("copy", live):
                shutil.copytree(live, new, ignore=shutil.ignore_patterns("*.tmp"), copy_function=_copy)
        before = contents_of(database)
        self._force()
        after = contents_of(database)
        if before and after and len(after.members) == 1 and after.applied_index > before.applied_index:
            return True
        events.note("--force-new-cluster left no clean member, so the database is restored as a snapshot")
        files.move(database, self.snapshot)
        for new in self.replacements.values():
            shutil.rmtree(new)
        self.restore(BUMP, hashed=False)
        return False

    def _force(self) -> None:
        """Nobody else can reach this etcd, and without certificates it reaches no peer."""
        command = [
            *("etcd", *self._flags(), "--force-new-cluster"),
            "--snapshot-count=1",  # Or its next start would replay the log, and for a moment know the old members.
            "--quota-backend-bytes=-1",
            *("--listen-peer-urls=unix://peer:0", "--listen-client-urls=unix://client:0"),
            f"--advertise-client-urls={','.join(self.local.client_urls)}",
        ]
        channel = ETCD.at_socket(str(self.runner.folder / "client:0"))

        def has_settled() -> None:
            try:
                if end := ended():
                    events.note(f"etcd ended with status {end[0]}: {' '.join(end[1][-1:])}")
                else:
                    channel.call("MemberList", {"linearizable": True}, 5)
            except Failed:
                _busy("etcd")

        with self.runner.running(command, self._mounts()) as ended:
            until(has_settled, timeout=_LONGEST)

    def _flags(self) -> list[str]:
        wal, member = self.local.wal_dir, self.local.folder
        new_wal = wal and (self.replacements.get(wal) or self.replacements[member] / wal.relative_to(member))
        return [f"--name={self.name}", f"--data-dir={self.folder / 'data'}", *([f"--wal-dir={new_wal}"] if wal else [])]

    def _mounts(self) -> list[Path]:
        return list(dict.fromkeys(live.parent for live in self.replacements))


def _copy(source: str, target: str) -> None:
    files.sync(Path(shutil.copy2(source, target)))


def _busy(program: str) -> tuple[int, tuple[str, ...]]:
    raise NotYet(f"{program} is at work on the data", code=_FAILED, fix="check the disk's speed")


def _failure(cause: str, words: tuple[str, ...]) -> JoinctlError:
    fix = "correct what it names, or try another snapshot or a later image of etcd; the member's data is untouched"
    return JoinctlError(Problem(code="EtcdProgramFailed", cause=cause, fix=fix, detail=words))
