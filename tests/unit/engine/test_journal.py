import os

import pytest

from joinctl.engine import disk, events
from joinctl.engine.changes import Changes
from joinctl.engine.journal import Journal
from joinctl.engine.wants import Absent, File, Link


class Killed(BaseException):
    pass


def state(folder):
    return {path.name: disk.look(path) for path in folder.iterdir()}


@pytest.mark.parametrize("last_sync", range(1, 22))
def test_a_run_that_ends_at_any_sync_can_be_put_back_by_the_next(tmp_path, monkeypatch, last_sync):
    folder, syncs = tmp_path / "files", []
    old = [File(path=folder / name, content=name.encode(), mode=0o640) for name in ("kept", "replaced", "removed")]
    Changes().apply(*old, Link(path=folder / "link", target=folder / "kept"))
    before, changes = state(folder), Changes()
    changes.journal = Journal(tmp_path / "journal")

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
    Changes().put_back(Journal(tmp_path / "journal"))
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
