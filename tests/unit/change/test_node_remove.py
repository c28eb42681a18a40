"""`node remove`, on the simulation, and its decision on rosters that the simulation cannot have."""

import socket
from types import SimpleNamespace

import pytest

from joinctl.change.decide.remove import decide
from joinctl.change.roster import Roster
from joinctl.cluster.api import path
from joinctl.errors import JoinctlError
from joinctl.node.etcd_members import Member
from joinctl.objects.versions import ROLE
from joinctl.validation.review import Review
from tests.simulation.api import ENDPOINT
from tests.simulation.commands import Command
from tests.simulation.leaving import allow_leaving
from tests.simulation.sequences import Fault, Injector

pytestmark = pytest.mark.cluster_wide

ALL = ["cp1", "cp2", "cp3", "w1"]
FOREVER = float("inf")


@pytest.fixture
def leaving(simulate):
    def make(*names, **options):
        operator = simulate(*names, **options)
        allow_leaving(operator.world)
        return operator

    return make


@pytest.fixture
def cluster(leaving):
    return leaving()


def remove(cluster, name, *flags, on="cp1"):
    return cluster.run(on, "node", "remove", name, "--yes", *flags)


def left(cluster):
    """The Nodes, and etcd's members."""
    world = cluster.world
    return [name for name in world.nodes if path("Node", name) in world.api.objects], list(world.etcd.ids)


def is_cordoned(cluster, name):
    return bool(cluster.world.api.objects[path("Node", name)].get("spec", {}).get("unschedulable"))


def power_off(cluster, *names):
    for name in names:
        cluster.world[name].power_off()
    cluster.world.advance(1)


def at(cluster, text, action):
    """Acts once, before the first step whose description has the text."""

    def step(_, what):
        if text in what:
            cluster.world.watchers.remove(watcher)
            action()

    cluster.world.watchers.append(watcher := SimpleNamespace(step=step))


def test_a_live_worker_is_shown_asked_about_drained_and_deleted(cluster):
    api = cluster.world.api
    api.run_pod("web", "w1")
    api.run_pod("cache", "w1", volumes=[{"name": "scratch", "emptyDir": {}}])
    api.run_pod("bare", "w1", None)
    api.run_pod("agent", "w1", "DaemonSet")
    api.run_pod("elsewhere", "cp2")
    unasked, dry = cluster.run("cp1", "node", "remove", "w1"), remove(cluster, "w1", "--dry-run")
    assert (unasked["code"], is_cordoned(cluster, "w1"), api.evicted) == ("NotConfirmed", False, {})
    assert "default/bare: it has no controller" in unasked["said"]
    assert "default/cache: the data in its emptyDir scratch is lost" in unasked["said"]
    result = remove(cluster, "w1")
    assert result["changes"] == dry["changes"] == ["cordon w1", "drain w1", "delete the Node w1"]
    assert (sorted(api.workloads), left(cluster)) == (["agent", "elsewhere"], (ALL[:3], ALL[:3]))
    again = remove(cluster, "w1")
    assert (again["exit"], again["alreadyDone"], again["changes"], again["removed"]) == (0, True, [], None)


def test_a_budget_is_waited_for_until_the_deadline(cluster):
    api = cluster.world.api
    api.run_pod("db", "w1")
    api.run_pod("web", "w1")
    api.budgets["db"] = cluster.world.now + 100
    result = remove(cluster, "w1", "--timeout=30s")
    assert (result["exit"], result["code"], list(api.workloads)) == (5, "EvictionRefused", ["db"])
    assert "default/db: The disruption budget db needs" in result["said"]
    assert ("kubectl uncordon w1" in result["said"], is_cordoned(cluster, "w1"), left(cluster)[0]) == (True, True, ALL)
    assert (remove(cluster, "w1")["exit"], api.workloads) == (0, {})


def test_a_pod_that_does_not_end_is_named_and_the_printed_fix_works(cluster):
    cluster.world.api.run_pod("stuck", "w1")
    cluster.world["w1"].state = "dead"
    result = remove(cluster, "w1", "--timeout=10s")
    assert (result["code"], "--skip-phases=drain" in result["said"]) == ("PodsRemain", True)
    assert (remove(cluster, "w1", "--skip-phases=drain")["exit"], left(cluster)[0]) == (0, ALL[:3])


@pytest.mark.parametrize("noticed_after", [0, 45])
def test_a_dead_control_plane_goes_though_its_pods_never_end(cluster, noticed_after):
    world, node, started = cluster.world, cluster.world["cp1"], cluster.world.now
    world.api.run_pod("web", "cp1")
    world.api.run_pod("db", "cp1")
    world.api.budgets["db"] = FOREVER
    node.power_off()
    node.is_off = not noticed_after  # The Node stays Ready until this is set.
    notice = SimpleNamespace(tick=lambda: setattr(node, "is_off", world.now - started >= noticed_after))
    world.watchers.append(notice)
    world.advance(1)
    result = remove(cluster, "cp1", on="cp2")
    assert (result["exit"], result["removed"]["alive"], left(cluster)) == (0, bool(noticed_after), (ALL[1:], ALL[1:3]))
    assert noticed_after <= world.now - started < noticed_after + 10


def test_a_live_leader_hands_over_and_the_operator_hears_what_is_left(cluster):
    result = cluster.world.run("cp2", "node", "remove", "cp1", "--yes")
    assert (result["exit"], left(cluster), cluster.world.api.evicted) == (0, (ALL[1:], ALL[1:3]), {})
    assert ("`joinctl reset`" in result["text"], "load balancer" in result["text"]) == (True, True)


def test_the_quorum_is_checked_before_anything_changes(cluster):
    power_off(cluster, "cp3")
    result = remove(cluster, "cp2", "--ignore-preflight-errors=all")
    assert (result["exit"], result["code"], result["changes"]) == (2, "EtcdQuorumAtRisk", [])
    assert [remove(cluster, name)["exit"] for name in ("cp3", "cp2")] == [0, 0]
    assert left(cluster) == (["cp1", "w1"], ["cp1"])


def test_the_quorum_is_checked_again_after_the_drain(cluster):
    cluster.world.api.run_pod("web", "cp2")
    at(cluster, "/eviction", lambda: power_off(cluster, "cp3"))
    assert (remove(cluster, "cp2")["code"], left(cluster)) == ("EtcdQuorumAtRisk", (ALL, ALL[:3]))


def test_of_two_that_remove_each_other_one_stays(cluster):
    at(cluster, "PATCH", lambda: remove(cluster, "cp1", on="cp2"))
    assert remove(cluster, "cp2")["exit"]
    assert left(cluster) == (ALL[1:], ALL[1:3])


def test_without_a_quorum_it_names_the_recovery(leaving):
    cluster = leaving("cp1", "cp2")
    power_off(cluster, "cp2")
    result = remove(cluster, "cp2")
    assert (result["code"], "joinctl etcd recover" in result["said"]) == ("EtcdNoQuorum", True)


@pytest.mark.parametrize("step", ["PATCH", "/eviction", "wait", "DELETE"])
def test_a_second_run_finishes_after_a_kill(cluster, step):
    cluster.world.api.run_pod("web", "cp3")
    cluster.world.watchers.append(Injector(cluster, Command("cp1", "remove"), Fault("kill", step)))
    assert remove(cluster, "cp3")["code"] == "Killed"
    assert (remove(cluster, "cp3", on="cp2")["exit"], left(cluster)) == (0, (["cp1", "cp2", "w1"], ALL[:2]))


def test_a_member_goes_whose_node_was_deleted(cluster):
    power_off(cluster, "cp3")
    del cluster.world.api.objects[path("Node", "cp3")]
    assert remove(cluster, "cp3")["changes"] == ["remove cp3 (https://10.0.0.3:2380) from etcd"]


@pytest.mark.parametrize(
    ("names", "on", "name", "code"),
    [
        (ALL, "cp1", "cp1", "OwnNode"),
        (["cp1", "w1"], "cp1", "cp1", "LastControlPlane"),
        (ALL, "w1", "cp2", "NotAControlPlane"),
        (ALL, "cp1", "w1,w2", "InvalidFlag"),
    ],
)
def test_what_is_refused_changes_nothing(leaving, names, on, name, code):
    result = remove(leaving(*names), name, on=on)
    assert (result["code"], result["changes"]) == (code, [])


def test_a_typo_changes_nothing_and_names_the_nearest(cluster):
    result = remove(cluster, "ww1")
    assert (result["changes"], result["warned"], "names are w1" in result["said"]) == ([], ["UnknownNode"], True)


@pytest.mark.parametrize(("endpoint", "namers"), [("", 2), ("10.0.0.1:6443", 3)])
def test_the_machine_that_is_the_endpoint_stays(leaving, endpoint, namers):
    cluster = leaving(endpoint=endpoint)
    result = remove(cluster, "cp1", on="cp2")
    assert (result["code"], result["changes"]) == ("EndpointInUse", [])
    assert (result["said"].count("names 10.0.0.1"), remove(cluster, "cp3", on="cp2")["exit"]) == (namers, 0)


@pytest.mark.parametrize("is_dead", [False, True])
def test_the_earlier_endpoint_stays_until_all_have_left_it(leaving, is_dead):
    cluster = leaving(endpoint="10.0.0.1:6443")
    assert cluster.run("cp1", "apply", "--yes", cluster.config(controlPlaneEndpoint=f"{ENDPOINT}:6443"))["exit"] == 0
    assert [cluster.run(name, "apply", "--yes")["exit"] for name in ("cp2", "cp3", "cp2")] == [0] * 3
    result = remove(cluster, "cp1", on="cp2")
    assert (result["code"], result["error"]["problems"][0]["fix"]) == ("EndpointInUse", "run `joinctl apply` on w1")
    if is_dead:
        power_off(cluster, "cp1")
        cluster.world.advance(60)
    else:
        assert cluster.run("w1", "apply", "--yes")["exit"] == 0
    assert remove(cluster, "cp1", on="cp2")["exit"] == 0


@pytest.mark.parametrize(("addresses", "code"), [(["10.0.0.2"], "EndpointInUse"), (["10.0.0.1", "10.0.0.2"], None)])
def test_an_endpoint_is_followed_through_its_name(leaving, monkeypatch, addresses, code):
    cluster = leaving(endpoint="api.example:6443")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (each, 0)) for each in addresses])
    assert remove(cluster, "cp2", "--dry-run")["code"] == code


def node(address, *, ready="True", labels=(ROLE,)):
    status = {
        "addresses": [{"address": address}],
        "conditions": [{"type": "Ready", "status": ready}],
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
    }
    return {"metadata": {"uid": address, "labels": dict.fromkeys(labels, "")}, "status": status}


def member(number, name, **fields):
    return Member(id=fields.pop("id", number), name=name, peer_urls=(f"https://10.0.0.{number}:2380",), **fields)


def decided(name, nodes, others=(), silent=(), **fields):
    """In a cluster that also has the control planes a and b."""
    nodes = {"a": node("10.0.0.1"), "b": node("10.0.0.2")} | nodes
    fields = {"serves": True, "members": (member(1, "a"), member(2, "b"), *others, *silent)} | fields
    return decide(Roster(own="a", nodes=nodes, silent=silent, **fields), name, Review())


def test_a_member_is_found_by_its_address():
    other, learner = member(3, "etcd-3"), member(4, "", learner=True)
    nodes = {"c": node("10.0.0.3"), "d": node("10.0.0.4", labels=())}
    assert [decided(name, nodes, [other, learner]).members for name in "cd"] == [(other,), (learner,)]
    with pytest.raises(JoinctlError, match="etcd-3 is the etcd member of c"):
        decided("etcd-3", nodes, [other])


def test_a_machine_that_has_taken_over_the_address_keeps_its_member_and_the_endpoint():
    nodes = {"old": node("10.0.0.3", ready="Unknown"), "new": node("10.0.0.3")}
    endpoints = {"controlPlaneEndpoint": ("10.0.0.3", frozenset(["10.0.0.3"]))}
    assert decided("old", nodes, [member(3, "etcd-3")], endpoints=endpoints).members == ()


def test_a_worker_at_a_dead_members_address_is_not_its_machine():
    stale, nodes = member(3, "c"), {"w": node("10.0.0.3", labels=())}
    assert [decided(name, nodes, silent=(stale,)).members for name in "wc"] == [(), (stale,)]


def test_a_machine_that_joined_twice_loses_both_members_the_silent_first():
    live, stale = member(3, "c"), member(9, "c")
    assert decided("c", {"c": node("10.0.0.3")}, [live], (stale,)).members == (stale, live)


def test_with_an_external_etcd_only_the_last_api_server_is_kept():
    external = {"members": (), "has_external_etcd": True}
    assert decided("b", {}, **external).is_control_plane
    with pytest.raises(JoinctlError, match="last API server"):
        decided("b", {}, serves=False, **external)
