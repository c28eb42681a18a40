"""What the collection asks of joinctl, on the simulation: `node info`, `drain`, `uncordon`, `taint`, previews."""

import pytest
import yaml

from joinctl.cluster.api import path
from tests.simulation.commands import RECORD, Command
from tests.simulation.leaving import allow_leaving
from tests.simulation.sequences import Fault
from tests.simulation.world import NEW, OLD
from tests.unit.change.test_apply import KUBELET, SCHEDULER

pytestmark = pytest.mark.cluster_wide

JOIN = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "JoinConfiguration"}


@pytest.fixture
def cluster(simulate):
    operator = simulate()
    allow_leaving(operator.world)
    return operator


def spec(cluster, name):
    return cluster.world.api.objects[path("Node", name)].setdefault("spec", {})


def cordons(cluster):
    return {row["name"]: row["drainedFor"] for row in cluster.run("cp1", "status")["nodes"] if row["cordoned"]}


def test_nodes_are_drained_together_and_a_budget_holds_only_its_own_pod(cluster):
    api = cluster.world.api
    for name, node in (("db", "cp1"), ("web", "w1"), ("other", "cp2")):
        api.run_pod(name, node)
    api.budgets["db"] = cluster.world.now + 100
    words = ("node", "drain", "cp1", "w1", "--reason=upgrade")
    assert cluster.run("cp1", *words, "--dry-run")["changes"] == ["cordon cp1", "cordon w1", "drain cp1, w1"]
    assert (cordons(cluster), api.evicted) == ({}, {})
    refused = cluster.run("cp1", *words, "--timeout=30s")
    assert (refused["code"], list(api.workloads)) == ("EvictionRefused", ["db", "other"])
    assert "--skip-phases" not in refused["said"]
    assert (cluster.run("cp1", *words)["exit"], list(api.workloads)) == (0, ["other"])
    assert cordons(cluster) == {"cp1": "upgrade", "w1": "upgrade"}
    assert not cluster.run("cp1", *words)["changed"]


def test_a_pod_that_nothing_would_start_again_stops_the_drain_before_the_cordon(cluster):
    cluster.world.api.run_pod("bare", "w1", None)
    refused = cluster.run("cp1", "node", "drain", "w1")
    assert (refused["code"], "default/bare" in refused["said"], cordons(cluster)) == ("UnmanagedPods", True, {})
    assert cluster.run("cp1", "node", "drain", "w1", "--ignore-preflight-errors=UnmanagedPods")["exit"] == 0
    assert cluster.world.api.workloads == {}


def test_a_cordon_that_was_there_before_outlives_a_drain_for_a_reason(cluster):
    spec(cluster, "cp2")["unschedulable"] = True
    cluster.run("cp1", "node", "drain", "cp3", "--reason=disk")
    for command in ("drain", "uncordon"):
        assert cluster.run("cp1", "node", command, "cp2", "cp3", "w1", "--reason=upgrade")["changed"]
    assert cordons(cluster) == {"cp2": None, "cp3": "disk"}
    assert cluster.run("cp1", "node", "uncordon", "cp2", "cp3")["changes"] == ["uncordon cp2", "uncordon cp3"]
    assert [row["drainedFor"] for row in cluster.run("cp1", "status")["nodes"]] == [None] * 4


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (("drain", "w1", "w9"), "UnknownNode"),
        (("drain",), "InvalidFlag"),
        (("uncordon", "w1,cp1"), "InvalidFlag"),
        (("taint", "w1"), "InvalidTaint"),
        (("taint", "w1", "a=b:NoSchedule", "c:Never"), "InvalidTaint"),
    ],
)
def test_a_mistake_changes_nothing(cluster, words, code):
    result = cluster.run("cp1", "node", *words)
    assert (result["exit"], result["code"], result["changes"]) == (3, code, [])


def test_taints_are_added_replaced_and_removed_beside_others(cluster):
    spec(cluster, "w1")["taints"] = [kept := {"key": "kept", "effect": "NoExecute", "timeAdded": "then"}]
    cluster.run("cp1", "node", "taint", "w1", "a=1:NoSchedule", "b:NoSchedule")
    words = ("node", "taint", "w1", "a=2:NoSchedule", "b:NoSchedule-")
    assert [cluster.run("cp1", *words)["changed"] for _ in range(2)] == [True, False]
    assert spec(cluster, "w1")["taints"] == [kept, {"key": "a", "value": "2", "effect": "NoSchedule"}]


def test_info_names_the_role_and_an_upgrade_that_was_killed(cluster):
    first, worker = (cluster.run(name, "node", "info") for name in ("cp1", "w1"))
    assert (first["role"], first["madeBy"], first["version"], first["unfinished"]) == (
        "control-plane",
        "init",
        OLD,
        None,
    )
    assert (worker["role"], worker["version"], worker["caCertHashes"]) == ("worker", None, first["caCertHashes"])
    assert cluster.attempt(Command("cp1", "upgrade"), Fault("kill", "kube-scheduler.yaml"))["code"] == "Killed"
    after = cluster.run("cp1", "node", "info")
    assert (after["unfinished"], after["upgradingTo"]) == ("upgrade", NEW)


@pytest.mark.parametrize("remembers", [True, False])
def test_diff_ahead_shows_on_each_node_what_its_apply_then_does(simulate, remembers):
    cluster = simulate("cp1", "cp2", "w1", remembers=remembers)
    if not remembers:
        cluster.edit("cp2", SCHEDULER, "- kube-scheduler\n", "- kube-scheduler\n    - --v=4\n")
    config = cluster.config(KUBELET | {"maxPods": 77})
    with_join = cluster.folder("", {"c.yaml": yaml.safe_dump_all([cluster.stored(), KUBELET | {"maxPods": 77}, JOIN])})
    before = {name: cluster.state(name) for name in ("cp2", "w1")}
    ahead = {name: cluster.run(name, "diff", "--ahead", f"--config={with_join}/c.yaml") for name in before}
    assert {name: cluster.state(name) for name in before} == before
    for name in ("cp1", "cp2", "w1"):
        assert cluster.run(name, "adopt", "--yes")["exit"] == 0
        assert cluster.read(name, RECORD)
    assert cluster.run("cp1", "apply", "--yes", config)["exit"] == 0
    for name, shown in ahead.items():
        done = cluster.run(name, "apply", "--yes")
        files = [each for each in shown["differences"] if not each["subject"].startswith("ConfigMap")]
        assert [each["subject"] for each in files] == [each["subject"] for each in done["differences"]]
        assert (shown["restarts"], "maxPods: 77" in shown["diff"]) == (done["restarts"], True) == (["kubelet"], True)


def test_only_a_dry_run_of_upgrade_node_takes_a_version(cluster):
    before = cluster.state("cp2")
    assert f"kube-scheduler:{OLD} -> {NEW}" in cluster.run("cp2", "upgrade", "node", NEW, "--dry-run")["diff"]
    assert cluster.run("cp2", "upgrade", "node", NEW)["code"] == "InvalidFlag"
    assert cluster.state("cp2") == before


def test_a_kubelet_of_the_next_minor_is_not_started_while_etcd_cannot_spare_its_member(cluster):
    world = cluster.world
    world["cp3"].unreachable.add("etcd")
    assert cluster.run("cp1", "restart", "kubelet", "--yes")["exit"] == 0
    world["cp1"].kubelet_version = NEW
    assert cluster.run("cp1", "restart", "kubelet", "--yes")["code"] == "EtcdQuorumAtRisk"
    assert world["cp1"].running_version == OLD
