"""Making one member the only one, and when that is refused, with real members on loopback."""

import hashlib
from dataclasses import replace

import pytest

from joinctl.engine.waiting import until
from joinctl.errors import JoinctlError
from joinctl.etcd import snapshot
from joinctl.etcd.programs import BUMP
from joinctl.etcd.store import contents_of
from joinctl.etcd.survey import Survey
from lab.process import wait_for
from tests.parity.etcd_cluster import PLAIN, Member, etcdctl, running

KEYS = {f"key{number}" for number in range(5)}


def fill(writer, reader):
    assert all(writer.put(key) for key in KEYS)
    wait_for("the database", lambda: contents_of(reader.folder / "member/snap/db").revision == 1 + len(KEYS))


def digests(member):
    folders = member.workshop().replacements
    found = (path for folder in folders for path in folder.rglob("*") if path.is_file() and path.suffix != ".tmp")
    return {path: hashlib.sha1(path.read_bytes()).digest() for path in found}


@pytest.mark.parametrize("wal_apart", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_survivor_keeps_all_and_shuts_the_others_out(tmp_path, wal_apart):
    with running(tmp_path, 3, wal_apart=wal_apart) as (survivor, *lost):
        fill(lost[0], survivor)
        cluster = survivor.header()["cluster_id"]
        for member in lost:
            member.stop()
        survivor.stop(gently=True)
        before = digests(survivor)
        assert survivor.workshop().make_sole_member()
        assert digests(survivor) == before
        assert [member.name for member in survivor.start_on_new_data()] == [survivor.name]
        for member in lost:
            member.start()
        wait_for("the old members to end", lambda: all(member.process.poll() is not None for member in lost))
        assert survivor.put("new")
        assert (survivor.keys(), survivor.header()["cluster_id"]) == ({*KEYS, "new"}, cluster)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["killed", "learner"])
def test_where_the_flag_fails_the_database_is_restored(tmp_path, how):
    with running(tmp_path, 3 if how == "killed" else 1) as members:
        if how == "learner":
            members.append(Member(tmp_path, "learner", False))
            until(lambda: members[0].etcd.add_learner(members[1].peer), timeout=20)
            peers = ",".join(f"{member.name}={member.peer}" for member in members)
            members[1].start(f"--initial-cluster={peers}", "--initial-cluster-state=existing")
            wait_for("the learner", lambda: contents_of(members[1].folder / "member/snap/db"))
        *lost, survivor = members
        fill(lost[0], survivor)
        for member in (survivor, *lost):  # A follower has not yet written down that the last entry is committed.
            member.stop()
        assert not survivor.workshop().make_sole_member()
        assert len(survivor.start_on_new_data()) == len(survivor.local.stored) == 1
        for member in lost:
            member.start()
        assert lost[0].members()  # The old cluster lives on, apart.
        assert (lost[0].put("old"), survivor.put("new")) == (True, True)
        assert survivor.keys() == {*KEYS, "new"}
        assert survivor.header()["revision"] > BUMP


@pytest.mark.parametrize(("tool", "wal_apart"), [("etcdctl", False), ("etcdutl", True)])
def test_a_restore_bumps_compacts_and_makes_another_cluster(tmp_path, tool, wal_apart):
    with running(tmp_path, 1, wal_apart=wal_apart) as (member,):
        fill(member, member)
        before, workshop = member.header(), member.workshop(tool)
        workshop.folder.mkdir()
        workshop.snapshot.write_bytes(bytes(4096))
        with pytest.raises(JoinctlError, match=f"{tool} could not restore"):
            workshop.restore(BUMP)
        workshop.clear()
        workshop.folder.mkdir()
        snapshot.save(member.etcd, workshop.snapshot)
        member.put("later")
        workshop.restore(BUMP)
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
