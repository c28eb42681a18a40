"""Making one member the only one, and when that is refused, with real members on loopback."""

import hashlib
import json
import shutil
from base64 import b64encode
from contextlib import ExitStack, closing
from dataclasses import replace
from http.client import HTTPConnection

import pytest

from joinctl.engine.waiting import until
from joinctl.errors import JoinctlError
from joinctl.etcd import snapshot, wal
from joinctl.etcd.programs import BUMP, Restorer
from joinctl.etcd.store import Database, contents_of
from joinctl.etcd.survey import Survey
from lab.process import wait_for
from tests.parity.etcd_cluster import PLAIN, Member, etcdctl, plainest_tool, running, version

KEYS = {f"key{number}" for number in range(5)}
UNSAVED = "--backend-batch-interval=1h"  # Writes stay in the log alone, as those of the last 100 ms always do.
ROOT = "--user=root:secret"


def last_segment(member):
    return max((member.wal or member.folder / "member/wal").glob("*.wal"))


def fill(writer, reader):
    assert all(writer.put(key) for key in KEYS)
    wait_for("the database", lambda: contents_of(reader.folder / "member/snap/db").revision == 1 + len(KEYS))


def digests(member):
    folders = member.staging().replacements
    found = (path for folder in folders for path in folder.rglob("*") if path.is_file() and path.suffix != ".tmp")
    return {path: hashlib.sha1(path.read_bytes()).digest() for path in found}


@pytest.mark.parametrize("survivor_is", ["voter", pytest.param("learner", marks=pytest.mark.slow)])
def test_all_are_killed_and_a_survivor_keeps_every_acknowledged_write(tmp_path, survivor_is):
    with running(tmp_path, 3 if survivor_is == "voter" else 1, UNSAVED, wal_apart=survivor_is == "voter") as members:
        if survivor_is == "learner":
            members.append(Member(tmp_path, "learner", False))
            until(lambda: members[0].etcd.add_learner(members[1].peer), timeout=20)
            peers = ",".join(f"{member.name}={member.peer}" for member in members)
            members[1].start(f"--initial-cluster={peers}", "--initial-cluster-state=existing", UNSAVED)
        *lost, survivor = members
        keys = [f"key{number:02}" for number in range(20)]
        assert all(lost[0].put(key) for key in keys)
        seen = lost[0].header()
        wait_for("the last write to reach the survivor", lambda: b"key19" in last_segment(survivor).read_bytes())
        for member in (survivor, *lost):
            member.stop()
        before = digests(survivor)
        survivor.recover()
        assert digests(survivor) == before
        assert [member.name for member in survivor.start_on_new_data()] == [survivor.name]
        assert (sorted(survivor.keys()), survivor.header()["revision"]) == (keys, seen["revision"] + BUMP)
        assert b"compacted" in etcdctl("--endpoints", survivor.url, "get", "key01", "--rev=21", check=False).stderr
        for member in lost:
            member.start()
        assert lost[0].members()  # The old cluster lives on, and cannot change the new one.
        assert (lost[0].put("old"), survivor.put("new")) == (True, True)
        assert survivor.keys() == {*keys, "new"}


@pytest.mark.slow
def test_entries_that_a_new_leader_has_overwritten_stay_lost(tmp_path):
    with running(tmp_path, 3, UNSAVED, "--election-timeout=1500") as members:
        leader = next(each for each in members if (own := each.etcd.status_at(each.url)).leader == own.member_id)
        others = [member for member in members if member is not leader]
        host, port = leader.url.removeprefix("http://").split(":")
        for member in others:
            member.stop()
        with ExitStack() as stack:  # It logs these before it notices that it is alone.
            for _ in range(30):
                connection = stack.enter_context(closing(HTTPConnection(host, int(port))))
                connection.request("POST", "/v3/kv/put", json.dumps({"key": b64encode(b"refused").decode()}))
            wait_for("the entries", lambda: last_segment(leader).read_bytes().count(b"refused") == 30)
        leader.stop()
        for member in others:
            member.start()
        others[0].members()
        others[1].stop()
        leader.start(UNSAVED)
        wait_for("a write that needs the old leader", lambda: others[0].put("kept"))
        for member in (leader, others[0]):
            member.stop()
        leader.recover()
        leader.start_on_new_data()
        assert leader.keys() == {"kept"}


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """The folder of a killed member with two segments and etcd's own auth. Its log ends with the write of `last`."""
    with running(tmp_path_factory.mktemp("crashed"), 1, UNSAVED) as (member,):
        while len(list(member.folder.glob("member/wal/*.wal"))) < 2:
            assert member.put("big", b"x" * 1_500_000)
        shutil.copytree(member.folder, member.folder.with_name("just-cut"), ignore=shutil.ignore_patterns("*.tmp"))
        assert member.put("zeros", bytes(3000))
        for words in ("user add root:secret", "user grant-role root root", "auth enable"):
            etcdctl("--endpoints", member.url, *words.split())
        etcdctl("--endpoints", member.url, ROOT, "put", "last", input=b"y" * 3000)
    return member.folder


@pytest.mark.parametrize("tail", ["whole", "just cut", "empty sector", "cut short", "damaged"])
def test_a_torn_write_is_dropped_and_other_damage_is_named(crashed, tmp_path, tail):
    member = Member(tmp_path, "m0", False)
    source = crashed.with_name("just-cut") if tail == "just cut" else crashed
    shutil.copytree(source, member.folder, ignore=shutil.ignore_patterns("*.tmp"))
    with last_segment(member).open("r+b") as file:
        file.seek(sector := (file.read(1 << 16).find(b"y" * 3000) // 512 + 2) * 512)
        file.write({"empty sector": bytes(512), "damaged": b"z"}.get(tail, b""))
        file.truncate(sector) if tail == "cut short" else None
    if tail == "damaged":
        with pytest.raises(JoinctlError, match="cannot apply this member's log") as caught:
            member.recover()
        assert "crc mismatch" in " ".join(caught.value.problems[0].detail)
        return
    member.recover()
    expected = {"whole": {"big", "zeros", "last"}, "just cut": {"big"}}.get(tail, {"big", "zeros"})
    with (member.staging().replacements[member.local.folder] / "snap/db").open("rb") as file:
        assert {key.decode() for key, _ in Database(file).current()} - {""} == expected


@pytest.mark.parametrize("wal_apart", [False, True])
def test_a_restore_bumps_compacts_and_makes_another_cluster(tmp_path, wal_apart):
    tool = "etcdutl" if wal_apart else plainest_tool()
    with running(tmp_path, 1, wal_apart=wal_apart) as (member,):
        fill(member, member)
        before, staging = member.header(), member.staging(tool)
        restorer = Restorer.find(staging.runner)
        staging.folder.mkdir()
        staging.snapshot.write_bytes(bytes(4096))
        with pytest.raises(JoinctlError, match=f"{tool} could not restore"):
            staging.restore(restorer, BUMP)
        staging.clear()
        staging.folder.mkdir()
        snapshot.save(member.etcd, staging.snapshot)
        member.put("later")
        staging.restore(restorer, BUMP)
        member.stop()
        member.start_on_new_data()
        after = member.header()
        assert (member.keys(), after["revision"]) == (KEYS, before["revision"] + BUMP)
        assert after["cluster_id"] != before["cluster_id"]
        assert b"compacted" in etcdctl("--endpoints", member.url, "get", "key1", "--rev=6", check=False).stderr


def codes(problems):
    return [problem.code for problem in problems]


@pytest.mark.slow
def test_the_survey_sees_a_quorum_newer_data_and_a_member_that_has_restarted(tmp_path):
    with running(tmp_path, 5) as (behind, ahead, *lost):
        healthy = Survey.take(PLAIN, behind.local)
        assert (healthy.with_quorum().code, codes(healthy.against_restore())) == (
            "EtcdHasQuorum",
            ["EtcdMembersRunning"],
        )
        listed = ahead.members()  # A database knows no client URLs, and these members are not at port 2379.
        behind.stop(gently=True)
        wait_for("a write", lambda: ahead.put("key"))

        def survey():
            return Survey.take(PLAIN, replace(behind.local, stored=()), listed)

        assert "without this machine" in survey().with_quorum().cause
        for member in lost:
            member.stop()
        assert (survey().with_quorum(), codes(survey().against_restore())) == (None, [])
        assert (codes(survey().against_recovery(1)), codes(survey().against_recovery(2))) == (["EtcdNewerMember"], [])
        ahead.stop()
        assert codes(survey().against_recovery(1)) == []
        ahead.start()
        wait_for("its ports", lambda: codes(survey().against_recovery(1)) == ["EtcdMemberStarting"])


def test_the_v2_requests_of_3_5_are_replayed_until_a_snapshot_follows_them(tmp_path):
    with running(tmp_path, 1) as (member,):
        fill(member, member)
        log = member.folder / "member/wal"
        assert wal.replays_v2(log) == (version().series == (3, 5))
        member.stop()
        member.start("--snapshot-count=2")
        wait_for("a snapshot", lambda: member.put("more") and not wal.replays_v2(log))
    assert not wal.replays_v2(tmp_path / "absent")
