"""Machines that have only the kubelet's package, and later runs on them. The tests run in order, on one cluster."""

import json

import pytest
import yaml

from lab.cluster import Cluster, taints
from lab.config import init_config
from lab.lab import together
from lab.process import wait_for
from tests.e2e.unattended import (
    DROP_IN,
    POOL,
    assert_finished,
    files,
    insist,
    join_args,
    kill,
    leftovers,
    node_names,
    outcome,
    refusal,
    voters,
)

SPEC = "/var/lib/kubelet/joinctl-node.json"
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml"
ETCD = "/etc/kubernetes/manifests/etcd.yaml"
AUDITED = {"apiServer": {"extraArgs": [{"name": "audit-log-maxage", "value": "42"}]}}
ELSEWHERE = "spec: {volumes: [{name: etcd-data, hostPath: {path: /srv/etcd}}]}"
PATCHES = "--patches=/root/patches"


@pytest.fixture(scope="module")
def cluster(module_lab):
    first, *_ = module_lab.nodes("cp1", "cp2", "w1", "w2")
    return Cluster.init(module_lab, first, tool="joinctl", cluster=AUDITED)


@pytest.fixture
def cp2(cluster):
    return cluster.lab["cp2"]


@pytest.fixture
def w1(cluster):
    return cluster.lab["w1"]


@pytest.fixture
def w2(cluster):
    """Empty, and unknown to the cluster."""
    node = cluster.lab["w2"]
    yield node
    node.run("joinctl", "reset", "-f")
    for name in node_names(cluster) - {"cp1", "cp2", "w1"}:
        cluster.kubectl("delete", "node", name)


def kubelet_command(node):
    pid = node.run("systemctl", "show", "--value", "--property=MainPID", "kubelet").stdout.strip()
    return node.read(f"/proc/{pid}/cmdline").split("\0")


def is_active(node):
    return node.run("systemctl", "is-active", "kubelet", check=False).stdout.strip() in ("active", "activating")


def warnings(result):
    return [warning["code"] for warning in result["warnings"]]


def w1_args(cluster):
    return join_args(cluster, *POOL, "--provider-id=lab://w1")


# The kubelet's package alone


def test_a_control_plane_joins_with_patches_where_kubeadm_never_was(cluster, cp2):
    """A joiner's etcd has one more flag than the first one's, and a JSON patch counts in the joiner's."""
    command = yaml.safe_load(cluster.first.read(ETCD))["spec"]["containers"][0]["command"]
    args = join_args(cluster, PATCHES, control_plane=True)

    def patch_at(index):
        at = f"/spec/containers/0/command/{index}"
        steps = [{"op": "test", "path": at, "value": "--snapshot-count=10000"}]
        steps.append({"op": "replace", "path": at, "value": "--snapshot-count=5000"})
        cp2.write("/root/patches/etcd1+json.json", json.dumps(steps))

    cp2.write("/root/patches/etcd0.yaml", ELSEWHERE)
    patch_at(command.index("--snapshot-count=10000"))
    assert refusal(cp2, *args)[:2] == (3, "PatchFailed")
    assert files(cp2) == ""

    patch_at(command.index("--snapshot-count=10000") + 1)
    cp2.run("joinctl", *args)
    assert_finished(cluster, cp2, control_plane=True)
    assert "--snapshot-count=5000" in cp2.read(ETCD)
    assert cp2.exists("/srv/etcd/member")
    for node in (cluster.first, cp2):
        assert (node.exists("/usr/bin/kubeadm"), node.exists(DROP_IN)) == (False, True)


def test_a_worker_joins_with_the_flags_of_etc_default_kubelet(cluster, w1):
    w1.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--node-labels=example.com/rack=7\n")
    w1.write("/root/patches/kubeletconfiguration.yaml", "maxPods: 42")
    with cluster.watch() as watch:
        w1.run("joinctl", *w1_args(cluster), PATCHES)
        born = watch.first_version("w1")
    assert_finished(cluster, w1, control_plane=False)
    assert born["metadata"]["labels"]["example.com/rack"] == "7"
    assert "--node-labels=example.com/rack=7" in kubelet_command(w1)

    # Cluster API and Karpenter count from the first, and vSphere's controller finds the machine by the second.
    (ready,) = born["status"]["conditions"]
    assert ready["lastTransitionTime"][:4] == born["metadata"]["creationTimestamp"][:4]
    assert born["status"]["nodeInfo"]["systemUUID"] == cluster.get("node", "w1")["status"]["nodeInfo"]["systemUUID"]


def test_a_kubelet_that_ran_alone_takes_another_policy_and_kubeadms_package_later(cluster, w2):
    wait_for("the kubelet to have run alone", lambda: "none" in w2.read("/var/lib/kubelet/cpu_manager_state"))
    w2.write("/root/static/kubeletconfiguration.yaml", "{cpuManagerPolicy: static, reservedSystemCPUs: '0'}")
    cluster.join(w2, "--patches=/root/static")
    assert "static" in w2.read("/var/lib/kubelet/cpu_manager_state")
    alone = kubelet_command(w2)
    w2.install_kubeadm()
    w2.run("systemctl", "restart", "kubelet")
    wait_for("the same command line", lambda: kubelet_command(w2) == alone, timeout=10)
    assert "10-kubeadm.conf" in w2.run("systemctl", "show", "--property=DropInPaths", "kubelet").stdout.split()[-1]
    w2.run("joinctl", "reset", "-f")
    assert leftovers(w2) == []

    cluster.join(w2)
    assert not w2.exists(DROP_IN)
    assert kubelet_command(w2) == alone


# A second run


def test_a_member_whose_data_a_patch_moved_is_known_again(cluster, cp2):
    result = outcome(cp2, *join_args(cluster, PATCHES, control_plane=True))
    assert (result["error"], result["alreadyDone"]) == (None, True)
    assert "NotApplied" not in warnings(result)


def test_changed_input_is_said_not_to_be_applied(cluster, w1):
    before = files(w1)
    assert "NotApplied" not in warnings(outcome(w1, *w1_args(cluster), PATCHES))
    result = outcome(w1, *w1_args(cluster), PATCHES, "--node-label=example.com/late=yes")
    assert (result["ok"], result["alreadyDone"], result["changed"]) == (True, True, False)
    assert "NotApplied" in warnings(result)
    assert files(w1) == before

    first = cluster.first
    changed = first.write(
        "/root/changed.yaml", init_config(cluster.lab, first, cluster=AUDITED).replace("'42'", "'43'")
    )
    result = outcome(first, "init", "--config", changed)
    assert (result["ok"], result["alreadyDone"], result["changed"]) == (True, True, False)
    assert "NotApplied" in warnings(result)
    assert "NotApplied" not in warnings(outcome(first, "init", "--config=/root/init.yaml", "--upload-certs"))


@pytest.mark.parametrize("name", ["w1", "cp1"])
def test_a_stopped_kubelet_is_started(cluster, name):
    node = cluster.lab[name]
    args = [*w1_args(cluster), PATCHES] if name == "w1" else ["init", "--config=/root/init.yaml"]
    node.run("systemctl", "stop", "kubelet")
    result = node.run("joinctl", *args)
    assert is_active(node)
    assert "Nothing was changed" not in result.output
    assert json.loads(node.read(f"/run/joinctl/{args[0]}.json"))["changed"]


def test_a_dry_run_and_a_second_reset_say_what_they_did(cluster, w2):
    def told(*args):
        result = outcome(w2, *args)
        assert result["ok"], result
        return result["changed"], result.get("wouldChange")

    assert told(*join_args(cluster), "--dry-run") == (False, True)
    assert told(*join_args(cluster))[0]
    assert told(*join_args(cluster), "--dry-run") == (False, False)
    assert told("reset", "--dry-run") == (False, True)
    assert told("reset", "-f")[0]
    assert not told("reset", "-f")[0]
    assert told("reset", "--dry-run") == (False, False)


def test_a_change_that_fails_half_way_is_a_change(cluster, w2):
    cluster.join(w2)
    broken = w2.write("/run/systemd/system/kubelet.service.d/broken.conf", "[Service]\nExecStartPre=/bin/false\n")
    result = w2.run("joinctl", "join", "phase", "register", *cluster.join_args(), check=False)
    w2.run("rm", broken)
    assert result.returncode == 1, result
    assert "Nothing was changed" not in result.output


def test_a_phase_does_not_hide_that_the_whole_run_failed(cluster, w2):
    assert refusal(w2, *join_args(cluster, "--node-name=w1"))[1] == "NodeInUse"
    w2.run("joinctl", "join", "phase", "preflight", *cluster.join_args())
    assert json.loads(w2.read("/run/joinctl/join.json"))["error"]["code"] == "NodeInUse"


# A phase on a live node


def test_a_phase_keeps_what_the_node_was_asked_to_be(cluster, w1):
    stored = w1.read(SPEC)
    assert json.loads(stored)["formatVersion"] == 1
    for node in (cluster.first, cluster.lab["cp2"], w1):
        assert node.run("stat", "--format=%a", SPEC).stdout == "600\n"
        for secret in (cluster.token.partition(".")[2], cluster.certificate_key, "PRIVATE KEY"):
            assert secret not in node.read(SPEC)

    w1.run("rm", "-r", "/root/patches")
    before = w1.read(KUBELET_CONFIG), w1.read("/var/lib/kubelet/kubeadm-flags.env")
    assert all(value in "".join(before) for value in ("maxPods: 42", "lab://w1", "example.com/pool=a"))
    w1.run("rm", KUBELET_CONFIG)
    w1.run("joinctl", "join", "phase", "kubelet-start", *cluster.join_args())
    assert (w1.read(KUBELET_CONFIG), w1.read("/var/lib/kubelet/kubeadm-flags.env")) == before


def test_a_phase_reports_only_the_taints_that_the_node_has(cluster, w1):
    result = outcome(w1, "join", "phase", "kubelet-start", *cluster.join_args(), "--node-taint=late=yes:NoSchedule")
    assert result["ok"], result
    assert "late=yes:NoSchedule" not in taints(cluster.get("node", "w1"))
    assert taints({"spec": result["node"]}) == ["pool=a:NoSchedule"]


@pytest.mark.parametrize("remembers", [True, False], ids=["remembered", "as-kubeadm-leaves-it"])
def test_a_phase_without_config_keeps_the_clusters_settings(cluster, remembers):
    def settings():
        stored = cluster.get("configmap", "kubeadm-config", namespace="kube-system")["data"]["ClusterConfiguration"]
        kubelet = cluster.get("configmap", "kubelet-config", namespace="kube-system")["data"]["kubelet"]
        return [yaml.safe_load(text) for text in (node.read(API_SERVER), stored, kubelet)]

    node = cluster.first
    before, spec = settings(), node.run("cat", SPEC, check=False).stdout
    assert "--audit-log-maxage=42" in node.read(API_SERVER)
    if not remembers:
        node.run("rm", "-f", SPEC)
    node.run("joinctl", "init", "phase", "control-plane", "apiserver")
    node.run("joinctl", "init", "phase", "upload-config", "all")
    assert settings() == before
    node.write(SPEC, spec, mode=0o600)


def test_a_downgrade_has_to_be_asked_for_by_name(cluster):
    node = cluster.first
    old = node.write("/root/old.yaml", init_config(cluster.lab, node, cluster={"kubernetesVersion": "v1.33.4"}))
    args, before = ["init", "phase", "control-plane", "apiserver", "--config", old], files(node)
    assert refusal(node, *args)[:2] == (2, "Downgrade")
    assert refusal(node, *args, "--ignore-preflight-errors=all")[:2] == (2, "Downgrade")
    asked = node.run("joinctl", *args, "--ignore-preflight-errors=Downgrade", "--dry-run")
    assert "kube-apiserver:v1.33.4" in asked.output
    assert files(node) == before


@pytest.mark.slow
def test_what_another_cluster_asked_is_not_used_and_kubeadms_reset_forgets_it(cluster, w1, w2):
    other = cluster.lab.node("other")
    other.write("/root/patches/kubeletconfiguration.yaml", "maxPods: 43")
    Cluster.init(cluster.lab, other, tool="joinctl", args=[PATCHES])
    foreign = other.read(SPEC)
    other.run("kubeadm", "reset", "-f")
    assert not other.exists(SPEC)
    cluster.lab.remove(other)

    cluster.join(w2)
    w2.write(SPEC, foreign, mode=0o600)
    w2.run("joinctl", "join", "phase", "kubelet-config", *cluster.join_args())
    assert "maxPods: 43" not in w2.read(KUBELET_CONFIG)


# Other machines and controllers


def test_a_cloud_controller_may_rewrite_its_labels_and_the_kubelet_its_address(cluster, w2):
    w2.run("ip", "address", "add", "fd77::99/64", "dev", "eth0", "nodad")
    # The join waits in `systemctl restart` while the kubelet registers, which would put its own labels back.
    gate = "[Service]\nExecStartPost=/bin/sh -c 'until [ -e /run/go ]; do sleep 0.1; done'\n"
    gate = w2.write("/run/systemd/system/kubelet.service.d/gate.conf", gate)
    keys = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region", "node.kubernetes.io/instance-type")
    flags = ("--cloud-provider=external", f"--node-ip={w2.address},fd77:0:0::99")

    def controller():
        cluster.wait_ready(w2, timeout=60)
        cluster.kubectl("label", "--overwrite", "node", "w2", *(f"{key}=real" for key in keys))
        w2.run("touch", "/run/go")

    def join():
        return outcome(w2, *join_args(cluster, *flags, *(f"--node-label={key}=guess" for key in keys)))

    result, _ = together(lambda act: act(), (join, controller))
    w2.run("rm", gate)
    assert result["error"] is None
    assert {cluster.get("node", "w2")["metadata"]["labels"][key] for key in keys} == {"real"}


@pytest.mark.parametrize("same_id", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["new-id", "same-id"])
def test_a_cloned_worker_is_not_its_original(cluster, w1, same_id):
    uid = cluster.get("node", "w1")["metadata"]["uid"]
    clone = cluster.lab.clone(w1, "clone", same_id=same_id)
    try:
        assert refusal(clone, *join_args(cluster, "--node-name=w1"))[:2] == (2, "NodeInUse")
        assert insist(cluster, clone, *join_args(cluster, *POOL)) == ["OtherNode"]
        assert_finished(cluster, clone, control_plane=False)
        assert cluster.get("node", "w1")["metadata"]["uid"] == uid
    finally:
        cluster.lab.remove(clone)
        cluster.kubectl("delete", "node", "clone", "--ignore-not-found")


def test_a_control_plane_without_its_node_does_not_become_a_worker(cluster, cp2):
    cp2.run("systemctl", "stop", "kubelet")
    cluster.kubectl("delete", "node", "cp2")
    assert refusal(cp2, *join_args(cluster))[:2] == (2, "OtherRole")
    assert "cp2" not in node_names(cluster)
    cp2.run("joinctl", "reset", "-f")
    assert voters(cluster) == ["cp1"]
    assert leftovers(cp2) == []
    assert not cp2.exists("/srv/etcd/member")


@pytest.mark.slow
def test_a_learner_whose_data_a_patch_moved_is_reset_or_finished(cluster, w2):
    w2.write("/root/patches/etcd.yaml", ELSEWHERE)
    args = join_args(cluster, PATCHES, control_plane=True)

    def kill_learner():
        kill(w2, f"write {ETCD}", *args)
        wait_for("the learner's data", lambda: w2.exists("/srv/etcd/member/snap/db"))

    kill_learner()
    w2.run("joinctl", "reset", "-f")
    assert "w2" not in voters(cluster)
    assert not w2.exists("/srv/etcd/member")
    kill_learner()
    w2.run("joinctl", *args)
    assert_finished(cluster, w2, control_plane=True)


@pytest.mark.parametrize("control_plane", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["workers", "cps"])
def test_of_two_machines_that_race_for_a_name_one_wins(cluster, control_plane):
    rivals = cluster.lab.nodes("left", "right")
    args = join_args(cluster, *([] if control_plane else POOL), control_plane=control_plane)
    try:
        results = together(lambda node: outcome(node, *args, "--node-name=prize"), rivals)
        assert sorted(result["ok"] for result in results) == [False, True], results
        (loser, lost), (winner, _) = sorted(zip(rivals, results, strict=True), key=lambda pair: pair[1]["ok"])
        assert (lost["error"]["exitCode"], lost["error"]["code"]) == (2, "NodeInUse"), lost
        assert not is_active(loser) or not loser.exists("/etc/kubernetes/kubelet.conf")

        loser.run("joinctl", *args)
        assert_finished(cluster, loser, control_plane=control_plane)
        assert cluster.get("node", "prize")["status"]["nodeInfo"]["machineID"] == winner.read("/etc/machine-id").strip()
    finally:
        for node in rivals:
            node.run("joinctl", "reset", "-f", check=False)
        cluster.lab.remove(*rivals)
        cluster.kubectl("delete", "node", "prize", "left", "right", "--ignore-not-found")
