"""`upgrade`, on the simulation."""

import sys

import pytest

from tests.simulation.commands import Command
from tests.simulation.node import FATAL
from tests.simulation.sequences import Fault
from tests.simulation.world import NEW, OLD

UPGRADE = ("upgrade", "apply", NEW, "--yes")
SCHEDULER, ETCD = (f"/etc/kubernetes/manifests/{name}.yaml" for name in ("kube-scheduler", "etcd"))
PROXY = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"


def versions(node):
    return {name: node.process(name).version for name in node.sandboxes}


def fatal_patch(cluster):
    patch = f"- {{op: add, path: /spec/containers/0/command/-, value: {FATAL['kube-scheduler']}}}"
    return f"--patches={cluster.folder('cp1', {'kube-scheduler+json.yaml': patch})}"


def without_etcd_tag(cluster):
    """The release's own etcd is then due, which is of the next series."""
    stored = cluster.world.api.objects["/api/v1/namespaces/kube-system/configmaps/kubeadm-config"]
    text = stored["data"]["ClusterConfiguration"].replace("    imageTag: 3.5.26-0\n", "")
    cluster.world.api.store(stored | {"data": {"ClusterConfiguration": text}})


def test_the_add_ons_wait_for_the_last_control_plane(cluster):
    first = cluster.attempt(Command("cp1", "upgrade"))["upgrade"]
    assert (first["from"], first["controlPlanesLeft"], first["snapshot"]) == (
        OLD,
        ["cp2", "cp3"],
        "/etc/kubernetes/tmp/joinctl-upgrade-etcd-3.5.db",
    )
    assert cluster.run("cp2", "apply", "--yes")["code"] == "NotLive"
    for node in ("cp2", "cp3"):
        assert OLD in str(cluster.world.api.objects[PROXY])
        assert cluster.play(Command(node, "upgrade")) == [None]
    assert NEW in str(cluster.world.api.objects[PROXY])
    assert (cluster.play(Command("w1", "upgrade")), cluster.run("cp1", *UPGRADE)["alreadyDone"]) == ([None], True)
    assert [cluster.run(node, "diff")["exit"] for node in cluster.world.nodes] == [0] * 4


def test_previews_change_nothing(alone):
    before = alone.state("cp1")
    plan, shown = alone.run("cp1", "upgrade", "plan"), alone.world.run("cp1", "upgrade", "diff", NEW)
    assert (plan["ok"], plan["availableUpgrades"][0]["components"][0]["newVersion"]) == (True, NEW)
    assert f"+    image: registry.k8s.io/kube-scheduler:{NEW}" in shown["text"]
    assert f"joinctl upgrade apply {NEW}" in alone.world.run("cp1", "upgrade", "plan")["text"]
    assert (alone.run("cp1", *UPGRADE, "--dry-run", "--print-config")["wouldChange"], alone.state("cp1")) == (
        True,
        before,
    )


def test_the_plan_names_every_obstacle(cluster):
    cluster.edit("cp1", SCHEDULER, "- --leader-elect=true", "- --leader-elect=true\n    - --v=4")
    cluster.world["cp3"].power_off()
    cluster.world.advance(1)
    plan = cluster.run("cp1", "upgrade", "plan", "v1.35.0")
    assert {each["code"] for each in plan["findings"]} >= {
        "UpgradeSkew",
        "HandEdit",
        "ControlPlaneNodesReady",
        "EtcdUnhealthy",
    }


@pytest.mark.parametrize(
    ("node", "version", "code"),
    [("w1", NEW, "NotAControlPlane"), ("cp1", "v1.35.0", "UpgradeSkew"), ("cp1", "v1.33.1", "Downgrade")],
)
def test_an_upgrade_that_may_not_be_is_refused(cluster, node, version, code):
    result = cluster.run(node, "upgrade", "apply", version, "--yes")
    assert (result["code"], result["changed"]) == (code, False)


def test_a_component_that_fails_takes_all_of_them_back(alone):
    before, result = versions(alone.world["cp1"]), alone.run("cp1", *UPGRADE, fatal_patch(alone))
    assert (result["code"], versions(alone.world["cp1"]), alone.stored()["kubernetesVersion"]) == (
        "ComponentCrashing",
        before,
        OLD,
    )


def test_an_etcd_whose_data_has_moved_on_stays_while_the_rest_goes_back(alone):
    without_etcd_tag(alone)
    result = alone.run("cp1", *UPGRADE, fatal_patch(alone))
    assert ("EtcdStays" in result["warned"], result["kept"]) == (True, [ETCD])
    assert (versions(alone.world["cp1"])["etcd"][:3], versions(alone.world["cp1"])["kube-apiserver"]) == ("3.6", OLD)


def test_an_etcd_that_others_hold_back_goes_back(cluster):
    without_etcd_tag(cluster)
    assert "kept" not in cluster.run("cp1", *UPGRADE, fatal_patch(cluster))
    assert versions(cluster.world["cp1"])["etcd"] == "3.5.26"


def test_etcd_may_be_left_out(alone):
    without_etcd_tag(alone)
    assert (alone.run("cp1", *UPGRADE, "--etcd-upgrade=false")["exit"], versions(alone.world["cp1"])["etcd"]) == (
        0,
        "3.5.26",
    )


def test_one_that_was_killed_is_finished_only_by_the_same_version_and_one_that_is_done_stays(alone):
    alone.attempt(Command("cp1", "upgrade"), Fault("kill", "kube-scheduler.yaml"))
    assert alone.run("cp1", "upgrade", "apply", "v1.34.2", "--yes")["code"] == "UnfinishedChange"
    assert alone.attempt(Command("cp1", "upgrade"))["upgrade"]["from"] == OLD
    assert alone.run("cp1", "rollback", "--yes")["code"] == "Downgrade"


def test_phases_can_be_run_one_by_one(alone):
    for phase in ("control-plane", "kubelet-config", "addon", "bootstrap-token", "upload-config", "post-upgrade"):
        assert (
            alone.run("cp1", "upgrade", "apply", "phase", phase, *[NEW] * (phase == "control-plane"), "--yes")["exit"]
            == 0
        )
    assert (alone.stored()["kubernetesVersion"], alone.run("cp1", "diff")["exit"]) == (NEW, 0)


@pytest.mark.parametrize(
    ("name", "remembers", "code"),
    [("joinctl", True, "HandEdit"), ("kubeadm", True, None), ("kubeadm", False, "HandEdit")],
)
def test_a_hand_edit_is_kept_only_under_kubeadms_name_and_where_it_is_certain(
    simulate, monkeypatch, name, remembers, code
):
    alone = simulate("cp1", remembers=remembers)
    alone.edit("cp1", SCHEDULER, "- --leader-elect=true", "- --leader-elect=true\n    - --v=4")
    monkeypatch.setattr(sys, "argv", [name])
    assert (alone.run("cp1", *UPGRADE)["code"], "--v=4" in alone.running("cp1", "kube-scheduler")) == (code, True)


def test_a_kubelet_whose_package_has_been_replaced_is_not_restarted(simulate):
    alone = simulate("cp1", remembers=False)
    node = alone.world["cp1"]
    node.kubelet_version, started = NEW, node.started
    result = alone.run("cp1", *UPGRADE)
    assert (result["exit"], node.started, "drain it" in result["upgrade"]["next"][0]) == (0, started, True)
