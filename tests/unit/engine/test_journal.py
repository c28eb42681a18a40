import json
import os

import pytest

from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.disk import Disk
from joinctl.engine.journal import Journal
from joinctl.engine.ownership import Owner
from joinctl.engine.wants import Absent, Directory, File, Link


class Killed(BaseException):
    pass


def state(folder):
    return {path.name: Disk().look(path) for path in folder.iterdir()}


@pytest.mark.parametrize("last_sync", range(1, 22))
def test_a_run_that_ends_at_any_sync_can_be_put_back_by_the_next(tmp_path, monkeypatch, last_sync):
    folder, syncs = tmp_path / "files", []
    old = [File(path=folder / name, content=name.encode(), mode=0o640) for name in ("kept", "replaced", "removed")]
    Changes().apply(*old, Link(path=folder / "link", target=folder / "kept"))
    before, changes = state(folder), Changes()
    changes.journal = Journal(tmp_path / "journal", Disk())

    def sync(_descriptor):
        syncs.append(1)
        if len(syncs) == last_sync:
            raise Killed

    def change():
        changes.apply(
            File(path=folder / "replaced", content=b"1"), File(path=folder / "new", content=b"\xff", opaque=True)
        )
        changes.apply(Absent(path=folder / "removed"), Link(path=folder / "link", target=folder / "new"))
        changes.apply(File(path=folder / "replaced", content=b"2"))
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(Killed):
            change()
    Changes().put_back(Journal(tmp_path / "journal", Disk()))
    assert state(folder) == before
    assert not (tmp_path / "journal").exists()


def test_one_undo_step_that_breaks_does_not_skip_the_others():
    changes, taken, seen = Changes(), [], []
    changes.on_failure(lambda: taken.append("first"))
    changes.on_failure(lambda: {}["missing"])
    with events.listening(seen.append):
        changes.undo()
    assert (taken, [event.problem.code for event in seen]) == (["first"], ["UndoFailed"])


def test_a_change_that_fails_halfway_counts_as_a_change():
    changes = Changes()
    with pytest.raises(ZeroDivisionError):
        changes.act("remove the pods", lambda: 1 / 0)
    assert changes.made == ["remove the pods"]


@pytest.mark.parametrize("made_again", [False, True])
def test_a_removed_file_comes_back_with_its_owner_and_mode(tmp_path, made_again):
    folder, changes = tmp_path / "files", Changes()
    uid = os.geteuid() or 2379  # Only root can give a file away.
    changes.apply(File(path=folder / "key", content=b"old", mode=0o640, owner=Owner(uid=uid, gid=os.getegid())))
    before, changes.journal = state(folder), Journal(tmp_path / "journal", Disk())
    changes.apply(Absent(path=folder / "key"))
    changes.apply(*[File(path=folder / "key", content=b"new")] * made_again)
    Changes().put_back(Journal(tmp_path / "journal", Disk()))
    assert (state(folder), (folder / "key").stat().st_uid) == (before, uid)


def test_a_link_to_no_file_is_that_again(tmp_path):
    folder, changes = tmp_path / "files", Changes()
    changes.apply(Directory(path=folder), Link(path=folder / "link", target=folder / "target"))
    before, changes.journal = state(folder), Journal(tmp_path / "journal", Disk())
    changes.apply(File(path=folder / "link", content=b"new"))
    Changes().put_back(Journal(tmp_path / "journal", Disk()))
    assert state(folder) == before


def test_an_entry_without_an_owner_brings_back_its_mode(tmp_path):
    entry = {"path": str(tmp_path / "file"), "content": "b2xk", "mode": 0o600, "link": None}
    (tmp_path / "journal").write_text(json.dumps({"formatVersion": 1, "notes": {}, "files": [entry]}))
    Changes().apply(File(path=tmp_path / "file", content=b"new", mode=0o644))
    Changes().put_back(Journal(tmp_path / "journal", Disk()))
    assert (Disk().look(tmp_path / "file").content, Disk().look(tmp_path / "file").mode) == (b"old", 0o600)
