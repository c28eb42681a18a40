"""etcd-join in the states that a kill or a lost answer leaves, which the lab cannot cause at will."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from joinctl.cluster.transport import Unreachable
from joinctl.config import model
from joinctl.config.layout import Layout
from joinctl.config.load import Configuration
from joinctl.engine.graph import Selection
from joinctl.errors import JoinctlError, Problem
from joinctl.etcd.endpoint import Unhealthy
from joinctl.machine import Machine
from joinctl.node.etcd_members import Member, removal_problem
from joinctl.node.facts import HostFacts
from joinctl.node.installed import Installed
from joinctl.node.plan import EtcdMembers, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.phases.common.files import NodeFiles
from joinctl.phases.common.run import Run
from joinctl.phases.join import etcd_join
from joinctl.phases.join.etcd_check import Joiner

URL = "https://192.0.2.2:2380"
FIRST = Member(id=1, name="cp1", peer_urls=("https://192.0.2.1:2380",))
VOTER = Member(id=2, name="cp2", peer_urls=(URL,))
LEARNER = replace(VOTER, learner=True)
CRASH = JoinctlError(Problem(code="Crash", cause="etcd keeps crashing"))


class World:
    """etcd, and a kubelet that starts this machine's member once it has a manifest."""

    def __init__(self, folder, monkeypatch):
        self.listed, self.calls, self.down, self.fault = [FIRST], [], set(), None
        self.data = folder / "etcd/member"
        self.layout = Layout(kubernetes=folder, unfinished=folder / "record.json")
        self.manifest = self.layout.manifest("etcd")
        self.cluster_id = 7
        monkeypatch.setattr(Joiner, "connect", lambda joiner: self)
        monkeypatch.setattr(Joiner, "image", lambda joiner: "etcd:3.5.16")
        monkeypatch.setattr(etcd_join, "_UNDO_SECONDS", 0)

    def run(self, record="", *, dry_run=False, seconds=0):
        timeouts = model.Timeouts(etcd_api_call=seconds, control_plane_component_health_check=seconds)
        run = Run("join", Selection(), Machine(self.layout), dry_run=dry_run)
        cluster = model.ClusterConfiguration(
            kubernetes_version="v1.34.3", etcd=model.EtcdSettings(local=model.LocalEtcd(data_dir=str(self.data.parent)))
        )
        spec = NodeSpec(workflow="join", control_plane=True, timeouts=timeouts)
        host = HostFacts(hostname="cp2", address="192.0.2.2", layout=self.layout)
        planned = partial(plan, spec, ClusterSettings.of(Configuration(), cluster), host)
        joiner = Joiner(run.machine, planned(EtcdMembers()), planned, None, run.changes)
        files = NodeFiles(run.machine, joiner.plan, Installed(), run.changes, run.report, lambda _: False)
        crashes, pod = SimpleNamespace(check=self.start), SimpleNamespace(remove=partial(self.remove_pods, "etcd-cp2"))
        kubelet = SimpleNamespace(watch=lambda name: None, crashes=crashes, pod=lambda name: pod)
        run.join_etcd = partial(etcd_join.join_etcd, joiner, files, run.unfinished, kubelet)
        if record:
            run.unfinished.set("etcd", record)
        return run

    def leave_data(self):
        self.data.mkdir(parents=True)
        (self.data / "old").touch()

    def start(self):
        self.data.mkdir(exist_ok=True)
        self.listed = [replace(each, name="cp2") if URL in each.peer_urls else each for each in self.listed]
        if self.fault:
            raise self.fault

    def members(self):
        return self.listed

    def silent(self, members):
        return [member for member in members if member.name in self.down]

    def add_learner(self, url):
        self.calls.append("add")
        self.listed = [*self.listed, Member(id=9, peer_urls=(url,), learner=True)]
        return self.listed

    def promote(self, member):
        self.calls.append("promote")
        self.listed = [replace(each, learner=False) if each.id == member.id else each for each in self.listed]

    def remove(self, member):
        self.calls.append("remove")
        self.listed = [each for each in self.listed if each.id != member.id]

    def remove_pods(self, name):
        self.calls.append("stop")


@pytest.fixture
def world(tmp_path, monkeypatch):
    return World(tmp_path, monkeypatch)


def fails(run):
    with pytest.raises(JoinctlError) as caught:
        run.join_etcd()
    run.changes.undo()
    return caught.value


@pytest.mark.parametrize(
    ("listed", "data", "calls", "kept"),
    [
        ([], False, ["add", "promote"], False),
        ([replace(LEARNER, name="")], False, ["promote"], False),
        ([LEARNER], True, ["promote"], True),
        ([LEARNER], False, ["remove", "add", "promote"], False),
        ([], True, ["stop", "add", "promote"], False),
        ([VOTER], True, [], True),
    ],
)
def test_a_rerun_goes_on_from_where_the_last_one_stopped(world, listed, data, calls, kept):
    world.listed += listed
    if data:
        world.leave_data()
    run = world.run("learner")
    run.join_etcd()
    assert (world.calls, (world.data / "old").exists(), run.unfinished.get("etcd")) == (calls, kept, "voter")
    assert f"--initial-cluster=cp1=https://192.0.2.1:2380,cp2={URL}" in world.manifest.read_text()


@pytest.mark.parametrize("record", ["", "promoting", "voter"])
def test_data_that_may_have_voted_is_never_deleted(world, record):
    world.leave_data()
    assert fails(world.run(record)).code == "EtcdForeignData"
    assert (world.calls, (world.data / "old").exists()) == ([], True)


def test_a_voter_keeps_its_manifest_and_one_without_data_is_dead(world):
    world.listed.append(VOTER)
    assert fails(world.run()).code == "EtcdNameTaken"
    world.down = {"cp2"}
    assert "`joinctl etcd remove cp2`" in fails(world.run()).problems[0].fix
    world.leave_data()
    world.manifest.parent.mkdir()
    world.manifest.write_text("edited")
    world.run().join_etcd()
    assert (world.calls, world.manifest.read_text()) == ([], "edited")


def test_a_failure_removes_the_learner_before_it_stops_it(world):
    world.fault = CRASH
    assert fails(world.run()) is CRASH
    assert (world.calls, world.listed) == (["add", "remove", "stop"], [FIRST])
    assert not world.data.exists()
    assert not world.manifest.exists()


def test_a_learner_that_has_died_is_not_promoted(world):
    world.down = {"cp2"}
    assert fails(world.run()).code == "EtcdNotStarted"
    assert "promote" not in world.calls


@pytest.mark.parametrize("etcd_answers", [True, False])
def test_a_promotion_whose_answer_is_lost_is_not_taken_back(world, etcd_answers):
    def lost(*_):
        raise Unreachable("no answer")

    def promote(member):
        World.promote(world, member)
        world.members = world.members if etcd_answers else lost
        lost()

    world.promote = promote
    run = world.run()
    fails(run)
    assert (world.calls, world.data.exists(), world.manifest.exists()) == (["add", "promote"], True, True)
    assert run.unfinished.get("etcd") == ("voter" if etcd_answers else "promoting")


def test_another_machines_learner_is_named_and_left_alone(world):
    world.listed.append(Member(id=0xAB, peer_urls=("https://192.0.2.3:2380",), learner=True))
    (problem,) = fails(world.run()).problems
    assert (problem.code, world.calls) == ("EtcdLearnerInTheWay", [])
    assert "`joinctl etcd remove ab`" in problem.fix


def test_the_wait_outlasts_its_timeout_while_the_queue_moves(world):
    queue = [Member(id=number, peer_urls=("https://192.0.2.3:2380",), learner=True) for number in range(10, 14)]
    world.members = lambda: [*world.listed, queue.pop()] if queue else world.listed
    world.run(seconds=0.1).join_etcd()
    assert world.calls == ["add", "promote"]


def test_a_refused_learner_leaves_nothing(world):
    def refuse(url):
        raise Unhealthy("etcdserver: unhealthy cluster")

    world.add_learner = refuse
    run = world.run()
    assert fails(run).code == "EtcdRefused"
    assert not run.unfinished.get("etcd")


def test_a_dry_run_plans_every_step_and_takes_none(world, tmp_path):
    run = world.run(dry_run=True)
    run.join_etcd()
    assert (run.changes.count, world.calls, list(tmp_path.iterdir())) == (4, [], [])


@pytest.mark.parametrize(
    ("size", "down", "code"),
    [
        (1, [], "EtcdLastMember"),
        (2, [], None),
        (2, [1], "EtcdQuorumAtRisk"),
        (3, [0], None),
        (3, [1], "EtcdQuorumAtRisk"),
        (4, [1], None),
        (5, [0, 1], None),
        (5, [1, 2], "EtcdQuorumAtRisk"),
    ],
)
def test_the_first_voter_may_go_if_those_that_stay_and_answer_are_a_quorum(size, down, code):
    members = [*(Member(id=number) for number in range(size)), Member(id=99, learner=True)]
    problem = removal_problem(members[0], members, [members[index] for index in down])
    assert (problem and problem.code) == code
