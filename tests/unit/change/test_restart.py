"""`restart`, on the simulation."""

import pytest

from tests.simulation.commands import FLAGS, Command, encryption, keys_file
from tests.simulation.sequences import JOURNAL, Fault
from tests.unit.change.test_apply import SCHEDULER, instances, restarted

pytestmark = pytest.mark.cluster_wide

ALL = [*FLAGS, "kubelet"]
KEYS = ("identity", "k1")


def restart(cluster, node, *words, fault=None):
    return cluster.attempt(Command(node, "restart"), fault, ["restart", "--yes", *words])


@pytest.mark.parametrize(
    ("node", "named", "expected"),
    [("cp2", [], ALL), ("w1", [], ["kubelet"]), ("cp1", ["kube-scheduler", "etcd"], ["etcd", "kube-scheduler"])],
)
def test_the_named_components_restart_in_order_and_no_file_changes(cluster, node, named, expected):
    before, state = instances(cluster.world[node]), cluster.state(node)
    unasked, dry = cluster.run(node, "restart", *named), restart(cluster, node, *named, "--dry-run")
    assert (unasked["code"], dry["restarts"]) == ("NotConfirmed", expected)
    assert restarted(before, cluster.world[node]) == []
    result = restart(cluster, node, *named)
    assert [each.split()[-1] for each in result["changes"]] == expected
    assert (sorted(restarted(before, cluster.world[node])), cluster.state(node)) == (sorted(expected), state)
    assert (cluster.broken, "lease" in str(result["phases"])) == ([], node != "w1")


def test_a_node_that_kubeadm_made_needs_no_adoption(simulate):
    cluster = simulate("cp1", remembers=False)
    state = cluster.state("cp1")
    assert (restart(cluster, "cp1")["exit"], cluster.state("cp1"), cluster.broken) == (0, state, [])


@pytest.mark.parametrize("kind", [None, "kill", "power-cut"])
@pytest.mark.parametrize("step", [2, 5, 8])
def test_rollback_still_undoes_the_change_before_it(alone, kind, step):
    state = alone.state("cp1")
    alone.play(Command("cp1", "patch", "kube-scheduler", 7))
    assert restart(alone, "cp1", fault=kind and Fault(kind, step))["exit"] == (137 if kind else 0)
    alone.heal()
    assert (alone.run("cp1", "apply")["alreadyDone"], restart(alone, "cp1")["exit"]) == (True, 0)
    assert (alone.play(Command("cp1", "rollback")), alone.state("cp1")) == ([None], state)


def test_etcd_is_left_running_while_the_quorum_needs_it(cluster):
    before, result = instances(cluster.world["cp1"]), restart(cluster, "cp1", fault=Fault("outage", 0))
    assert (result["code"], restarted(before, cluster.world["cp1"])) == ("EtcdQuorumAtRisk", [])


def test_a_stopped_kubelet_goes_first_or_is_refused(alone):
    alone.world["cp1"].state = "dead"
    assert restart(alone, "cp1", "kube-scheduler")["code"] == "KubeletStopped"
    assert restart(alone, "cp1", "kube-scheduler", "kubelet")["restarts"] == ["kubelet", "kube-scheduler"]
    assert alone.broken == []


def test_an_edited_file_goes_through_the_guards_and_is_loaded(alone):
    alone.play(Command("cp1", "encrypt", "kube-apiserver", KEYS))
    node = alone.world["cp1"]
    node.disk.put(keys_file(KEYS), encryption("k1"))
    assert restart(alone, "cp1", "kube-apiserver")["code"] == "EncryptionKeyMissing"
    node.disk.put(keys_file(KEYS), encryption(*KEYS, "k2"))
    assert restart(alone, "cp1", "kube-apiserver", fault=Fault("kill", "wait"))["exit"] == 137
    assert restart(alone, "cp1", "kube-scheduler")["restarts"] == ["kube-apiserver", "kube-scheduler"]
    assert b"k2" in node.process("kube-apiserver").files["encryption-provider-config"]
    assert (alone.run("cp1", "diff")["exit"], node.disk.exists(JOURNAL)) == (0, False)


def test_an_edited_file_is_put_back_if_its_component_fails(alone):
    alone.play(Command("cp1", "encrypt", "kube-apiserver", KEYS))
    node, state = alone.world["cp1"], alone.state("cp1")
    node.disk.put(keys_file(KEYS), edited := encryption(*KEYS, "k2"))

    class Crasher:
        def tick(self):
            if (each := node.process("kube-apiserver")) and b"k2" in each.files["encryption-provider-config"]:
                node.end("kube-apiserver", 1)

    alone.world.watchers.append(Crasher())
    result = restart(alone, "cp1", "kube-apiserver")
    assert (result["code"], result["rolledBack"]) == ("ComponentCrashing", True)
    assert node.disk.read(f"/var/lib/kubelet/joinctl-rejected{keys_file(KEYS)}") == edited.encode()
    assert node.disk.read(keys_file(KEYS)) == state[keys_file(KEYS)].content


def test_what_is_refused_restarts_nothing(alone):
    unknown = restart(alone, "cp1", "scheduler")
    assert (unknown["exit"], "choose from etcd, kube-apiserver" in unknown["said"]) == (3, True)
    alone.attempt(Command("cp1", "patch", "kubelet", 7), Fault("kill", "restart the kubelet"))
    assert restart(alone, "cp1")["code"] == "UnfinishedChange"
    alone.play(Command("cp1", "rollback"))
    alone.world["cp1"].disk.put(SCHEDULER, "{")
    broken = restart(alone, "cp1")
    assert (broken["code"], broken["changes"]) == ("HandEdit", [])
