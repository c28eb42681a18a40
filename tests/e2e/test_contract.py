"""A machine that a release left half done is finished by the current code."""

import json

import pytest

from lab.cluster import Cluster, taints
from lab.process import wait_for
from tests.e2e.changing import MANIFESTS, is_settled, patches
from tests.e2e.unattended import KILLED, RECORD, assert_finished, interrupt, join_args, outcome, voters
from tests.unit.contract import releases, stored

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("release", releases.RELEASES)
def test_a_control_plane_join_that_it_began_is_finished(release, lab, tmp_path):
    cp1, node = lab.nodes("cp1", "cp2", kubeadm=True)
    cluster = Cluster.init(lab, cp1, tool="joinctl")
    releases.install(release, node, tmp_path)

    args = join_args(cluster, control_plane=True)
    assert interrupt(node, "manifests/etcd.yaml", *args).returncode == KILLED
    assert json.loads(node.read(RECORD))["etcd"] == "learner"
    (learner,) = (member["ID"] for member in cluster.etcd_members() if member.get("isLearner"))

    node.run("rm", releases.RELEASED)
    node.run("joinctl", *args)
    assert_finished(cluster, node, control_plane=True)
    assert voters(cluster) == ["cp1", "cp2"]
    assert learner in [member["ID"] for member in cluster.etcd_members()]


def machine(open_lab, release):
    """An empty one, with the name and address of the recorded node, and its archive."""
    lab = open_lab(stored.VERSION)
    node = lab.node(stored.NAME)
    node.write(stored.ARCHIVE, stored.archive(release), mode=0o600)
    return lab, node


def restored(lab, node):
    node.run("joinctl", "etcd", "restore", stored.ARCHIVE, "--yes")
    cluster = Cluster(lab, node)
    assert cluster.get("secret", "vault")["data"] == {"word": "c3dvcmRmaXNo"}
    assert not node.exists(RECORD)
    assert is_settled(node), node.run("joinctl", "diff", check=False)
    return cluster


def flags(node, program):
    return set(wait_for(program, lambda: node.sh(f"cat /proc/$(pidof {program})/cmdline")).stdout.split("\0"))


def start_on(cluster, release, state):
    """All starts anew on that disk. A component that ran on would find each of its files written since its start."""
    node = cluster.first
    node.run("systemctl", "stop", "kubelet")
    stored.lay(node, release, state)
    node.sh("ctr -n k8s.io tasks list -q | xargs -n1 ctr -n k8s.io tasks kill --signal KILL", check=False)
    node.run("systemctl", "start", "kubelet")
    wait_for("the API server", lambda: cluster.kubectl("get", "--raw=/readyz"), timeout=120)
    wait_for("the controller manager", lambda: flags(node, "kube-controller-manager"))


def kill_apply(cluster, release):
    node = cluster.first
    start_on(cluster, release, "killed-apply")
    wait_for("the killed apply's scheduler", lambda: "--profiling=false" in flags(node, "kube-scheduler"))


def labels(cluster):
    return cluster.get("node", stored.NAME)["metadata"]["labels"]


@pytest.mark.parametrize("release", stored.RELEASES)
def test_its_restore_is_finished_and_its_applies_are_rolled_back(release, open_lab):
    lab, node = machine(open_lab, release)
    node.run("systemctl", "stop", "kubelet")
    stored.lay(node, release, "killed-restore")
    node.run("systemctl", "daemon-reload")
    cluster = restored(lab, node)
    assert len(node.sh("ls -d /var/lib/etcd/member.before-*").stdout.split()) == 1, "it began again"

    kill_apply(cluster, release)
    node.run("joinctl", "rollback", "--yes")
    assert flags(node, "kube-scheduler") & {"--profiling=false", "--v=3"} == {"--v=3"}
    assert is_settled(node), node.run("joinctl", "diff", check=False)

    start_on(cluster, release, "applied")
    node.run("joinctl", "rollback", "--yes")
    assert "--v=3" not in flags(node, "kube-scheduler")
    assert "maxPods" not in node.read(f"{stored.OWN}/config.yaml") + cluster.kubectl("get", "cm", "-A", "-oyaml").stdout
    assert labels(cluster).keys() & {"example.com/pool", "example.com/tier"} == {"example.com/pool"}
    assert is_settled(node), node.run("joinctl", "diff", check=False)


@pytest.mark.parametrize("release", stored.RELEASES)
def test_its_archive_makes_a_new_machine_and_its_apply_is_finished(release, open_lab):
    lab, node = machine(open_lab, release)
    cluster = restored(lab, node)
    assert "pool=a:NoSchedule" in taints(cluster.get("node", node.name))
    assert labels(cluster)["example.com/tier"] == "gold"
    assert ("--v=1" in flags(node, "kube-controller-manager"), "--v=3" in flags(node, "kube-scheduler")) == (True, True)
    assert {"podPidsLimit: 4096", "maxPods: 77"} <= set(node.read(f"{stored.OWN}/config.yaml").splitlines())
    assert "NO_PROXY" in node.read(f"{MANIFESTS}/kube-apiserver.yaml")

    kill_apply(cluster, release)
    later = (patches(node, stored.LATER_PATCHES), f"--node-label={stored.LATER_LABEL}=b")
    assert outcome(node, "apply", "--yes", *later)["error"] is None
    assert (labels(cluster)[stored.LATER_LABEL], is_settled(node)) == ("b", True)
    node.run("joinctl", "rollback", "--yes")
    assert "--profiling=false" not in flags(node, "kube-scheduler")
