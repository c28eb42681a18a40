"""Which entry of a log is the last, in the shapes that real members leave only by rare timing."""

import pytest

from joinctl.etcd import wal


def entry(term, index):
    return wal._ENTRY, wal._Entry(term=term, index=index)


def state(term, commit):
    return wal._STATE, wal._State(term=term, vote=7, commit=commit)


def snapshot(term, index):
    return wal._SNAPSHOT, wal._Snapshot(term=term, index=index)


def write(folder, *segments):
    crc = 0
    for number, records in enumerate(segments):
        frames = [wal._Record(kind=wal._CRC, crc=crc)]
        for kind, message in records:
            crc = wal._crc32c(data := message.SerializeToString(), crc)
            frames.append(wal._Record(kind=kind, crc=crc, data=data))
        content = b"".join(wal._framed(frame.SerializeToString()) for frame in frames)
        (folder / f"{number:016x}-{0:016x}.wal").write_bytes(content + bytes(1024))


@pytest.mark.parametrize(
    ("segments", "term", "commit"),
    [
        ([[entry(2, 5), state(2, 4), entry(2, 6)]], 2, 6),
        ([[entry(2, 5), entry(2, 6), entry(2, 7), state(2, 4), entry(3, 5)]], 3, 5),  # Overwritten.
        ([[entry(2, 5), state(2, 4)], [state(2, 4)]], 2, 5),  # The last segment has no entry.
        ([[entry(2, 8), entry(2, 9), state(2, 4), snapshot(3, 7), state(3, 7)]], 3, 7),  # A later leader's snapshot.
        ([[entry(2, 8), entry(2, 9), state(2, 8), snapshot(2, 8)]], 2, 9),  # Its own snapshot.
    ],
)
def test_the_added_record_commits_the_last_entry(tmp_path, segments, term, commit):
    write(tmp_path, *segments)
    assert wal.commit_all(tmp_path) == commit
    with max(tmp_path.iterdir()).open("rb") as file:
        *_, added = wal._records(file, may_be_torn=True)
    assert wal._State.FromString(added.data) == state(term, commit)[1]


@pytest.mark.parametrize("content", [None, (8).to_bytes(8, "little") + b"\xff" * 8])
def test_a_log_that_is_missing_or_damaged_is_left_as_it_is(tmp_path, content):
    if content:
        (tmp_path / "0-0.wal").write_bytes(content)
    with pytest.raises(wal.Damaged):
        wal.commit_all(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == ([content] if content else [])
