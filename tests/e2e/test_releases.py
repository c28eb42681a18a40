"""A whole cluster of the newest release at hand. JOINCTL_LAB_BINARIES names a folder with another's programs."""

import json

import pytest

from joinctl.versions import Version
from lab import binaries, containerd2
from lab.cluster import Cluster
from lab.config import init_config
from lab.process import wait_for

pytestmark = pytest.mark.slow
# kubeadm refuses cgroup v1 for a newer kubelet even with failCgroupV1: false.
KUBEADM = "--ignore-preflight-errors=SystemVerification"


def test_joinctl_makes_a_cluster_that_both_tools_join_without_a_false_warning(open_lab):
    version = binaries.compared()[-1]
    lab = open_lab(version)
    nodes = first, second, third, ours, theirs = [containerd2.add(lab, n) for n in ("cp1", "cp2", "cp3", "w1", "w2")]
    lab.start(*nodes)

    config = first.write("/root/init.yaml", init_config(lab, first, addons=True, kubelet={"failCgroupV1": False}))
    results = [first.run("joinctl", "init", "--config", config, "--upload-certs", "--output=json")]
    cluster = Cluster(lab, first)
    cluster.wait_joinable()
    cluster.join(second, KUBEADM, tool="kubeadm", control_plane=True)
    cluster.kubectl("delete", "clusterrolebinding", "kubeadm:apiserver-kubelet-client")  # As after an older kubeadm.
    results.append(cluster.join(third, "--output=json", control_plane=True))
    results.append(cluster.join(ours, "--output=json"))
    cluster.join(theirs, KUBEADM, tool="kubeadm")
    cluster.wait_ready(*nodes)

    # The swap is the host's.
    warnings = [warning for result in results for warning in json.loads(result.stdout)["warnings"]]
    assert [warning for warning in warnings if warning["code"] != "Swap"] == []
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.items("nodes")} == {f"v{version}"}
    assert [member.get("isLearner") for member in cluster.etcd_members()] == [None] * 3
    if own := binaries.own_etcd(version):
        logged = cluster.kubectl("logs", "-n", "kube-system", "etcd-cp3").stdout
        runs = str(Version.find(lab.run(own / "etcd", "--version").stdout)).removeprefix("v")
        assert f'"etcd-version":"{runs}"' in logged
    for node in (first, second, third):  # Each API server may call kubelets, whichever tool made its certificate.
        wait_for("a log", lambda node=node: cluster.kubectl("logs", "-n", "kube-system", "etcd-cp1", via=node).stdout)
    cluster.kubectl("rollout", "status", "-n", "kube-system", "daemonset/kube-proxy", "--timeout=100s")
    cluster.let_scheduler_try(ours)
