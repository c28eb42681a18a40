import errno
import json
import os
import stat

import pytest

from joinctl.engine import events, files, lock
from joinctl.engine.changes import Changes
from joinctl.engine.disk import Disk
from joinctl.engine.ownership import Owner
from joinctl.engine.unfinished import UnfinishedRun
from joinctl.engine.wants import Absent, Directory, File, Link
from joinctl.errors import JoinctlError, Problem


def wants(root):
    return [
        File(path=root / "a/b/key", content=b"very secret", parent_mode=0o700, opaque=True),
        File(path=root / "config", content=b"plain\n", mode=0o644),
        Directory(path=root / "empty", mode=0o750),
        Link(path=root / "link", target=root / "a/b/key"),
        Absent(path=root / "old"),
    ]


def modes(root):
    return {str(path.relative_to(root)): stat.S_IMODE(path.stat().st_mode) for path in root.rglob("*")}


@pytest.mark.parametrize("umask", [0, 0o077])
def test_modes_do_not_depend_on_the_umask_and_a_second_run_changes_nothing(tmp_path, umask):
    (tmp_path / "old").touch()
    previous = os.umask(umask)
    try:
        Changes().apply(*wants(tmp_path))
    finally:
        os.umask(previous)
    assert modes(tmp_path) == {
        "a": 0o700,
        "a/b": 0o700,
        "a/b/key": 0o600,
        "config": 0o644,
        "empty": 0o750,
        "link": 0o600,
    }
    again = Changes()
    again.apply(*wants(tmp_path))
    assert again.count == 0


def test_a_dry_run_writes_nothing_shows_no_key_and_reads_its_own_pretence(tmp_path):
    (tmp_path / "old").touch()
    changes, seen = Changes(dry_run=True), []
    with events.listening(seen.append):
        changes.apply(*wants(tmp_path))
    shown = "\n".join(event.text + event.detail for event in seen)
    assert list(modes(tmp_path)) == ["old"]
    assert (len(seen), "+plain" in shown, "very secret" in shown) == (5, True, False)
    assert (changes.read(tmp_path / "link"), changes.read(tmp_path / "old")) == (b"very secret", None)


def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(JoinctlError) as caught:
        files.write(tmp_path / "file", b"new", 0o600)
    assert caught.value.code == "DiskFull"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}


def test_the_record_is_versioned_and_goes_when_closed(tmp_path):
    path = tmp_path / "kubelet/record.json"
    UnfinishedRun(path, Disk()).set("workflow", "join")
    assert json.loads(path.read_text()) == {"formatVersion": 1, "workflow": "join"}
    assert UnfinishedRun(path, Disk()).get("workflow") == "join"
    UnfinishedRun(path, Disk()).close()
    assert not path.exists()


@pytest.mark.parametrize("text", ['{"formatVersion": 2}', "{", "[]"])
def test_a_record_that_cannot_be_understood_is_not_guessed_at(tmp_path, text):
    (tmp_path / "record").write_text(text)
    with pytest.raises(JoinctlError, match="newer joinctl"):
        UnfinishedRun(tmp_path / "record", Disk()).get("workflow")


def test_two_runs_exclude_each_other(tmp_path):
    with lock.exclusive(tmp_path), pytest.raises(lock.Busy, match=f"process {os.getpid()}"), lock.exclusive(tmp_path):
        pass
    with lock.exclusive(tmp_path):
        pass


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("token zzzzzz.0123456789zzzzzz.", "token zzzzzz.***."),
        ("via http://me:hunter2@proxy:3128/", "via http://***@proxy:3128/"),
        ("x -----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY----- y", "x *** y"),
        ("key feedfacefeedface01", "key ***"),
        ("node worker.examplecluster01.internal", "node worker.examplecluster01.internal"),
    ],
)
def test_secrets_are_masked_in_every_part_of_a_problem(text, shown):
    events.keep_secret("feedfacefeedface01")
    masked = events.masked_problem(Problem(code="X", cause=text, fix=text, detail=(text,)))
    assert (masked.cause, masked.fix, masked.detail) == (shown, shown, (shown,))


KEY = b"-----BEGIN EC PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    ("held", "mode", "expected"),
    [(KEY, 0o644, 0o644), (KEY, 0o400, 0o400), (b"", 0o640, 0o640), (b"", 0o644, 0o600), (b"public", 0o644, 0o600)],
)
def test_only_a_file_that_all_may_read_is_closed_and_only_for_its_first_key(tmp_path, held, mode, expected):
    (tmp_path / "key").write_bytes(held)
    (tmp_path / "key").chmod(mode)
    changes = Changes()
    changes.apply(File(path=tmp_path / "key", content=KEY + b"new", opaque=True))
    changes.apply(File(path=tmp_path / "key", content=KEY + b"new", opaque=True))
    assert (modes(tmp_path), changes.count) == ({"key": expected}, 1)


def test_a_file_whose_owner_cannot_be_kept_is_not_replaced(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "chown", refuse)
    (tmp_path / "file").write_text("old")
    with pytest.raises(JoinctlError, match="cannot keep the owner"):
        files.write(tmp_path / "file", b"new", 0o600, Owner(uid=os.getuid() + 1, gid=0))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}
