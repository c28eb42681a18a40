"""A highly available cluster that joinctl alone built, and what kubeadm can do with it. The tests share it."""

import pytest

from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.process import wait_for
from lab.services import load_balancer

OWN = {"providerID": "hcloud://1", "registerWithTaints": [{"key": "first", "effect": "PreferNoSchedule"}]}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def founded(module_lab):
    """The cluster, and its first Node as first stored, read while the balancer has only that API server."""
    lab = module_lab
    cp1, cp2, cp3, worker = lab.nodes("cp1", "cp2", "cp3", "worker")
    balancer = load_balancer(lab, [cp1, cp2, cp3])
    cluster = Cluster.init(lab, cp1, tool="joinctl", endpoint=balancer.endpoint(), kubelet=OWN)
    with cluster.watch() as watch:
        first = watch.first_version("cp1")
    cluster.join(cp2, control_plane=True)
    cluster.join(cp3, control_plane=True)
    cluster.join(worker)
    cluster.wait_ready(cp1, cp2, cp3, worker)
    return cluster, first


@pytest.fixture
def cluster(founded):
    return founded[0]


def test_the_first_node_is_born_tainted_and_keeps_its_values_to_itself(founded):
    cluster, first = founded
    assert {f"{CONTROL_PLANE}:NoSchedule", "first:PreferNoSchedule"} <= set(taints(first))
    assert first["spec"]["providerID"] == "hcloud://1"
    for name in ("cp2", "worker"):
        node = cluster.get("node", name)
        assert "providerID" not in node["spec"]
        assert "first:PreferNoSchedule" not in taints(node)


def test_kubeadm_renews_every_certificate(cluster):
    node, pki = cluster.first, "/etc/kubernetes/pki"
    paths = [f"{pki}/apiserver.crt", f"{pki}/etcd/peer.crt", "/etc/kubernetes/admin.conf"]
    before = [node.read(path) for path in paths]
    result = node.run("kubeadm", "certs", "renew", "all")
    assert result.stdout.count(" renewed\n") == 11
    assert "Error reading configuration" not in result.output
    assert all(node.read(path) != old for path, old in zip(paths, before, strict=True))
    node.run("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "get", "nodes")


def test_kubeadm_joins_a_worker_and_a_control_plane(cluster):
    lab = cluster.lab
    worker, control_plane = lab.nodes("worker2", "cp4")
    cluster.join(worker, tool="kubeadm")
    cluster.join(control_plane, tool="kubeadm", control_plane=True)
    cluster.wait_ready(worker, control_plane)
    assert {member["name"] for member in cluster.etcd_members()} == {"cp1", "cp2", "cp3", "cp4"}
    wait_for("cp4's API server", lambda: cluster.kubectl("get", "nodes", via=control_plane))
    cluster.retire(worker)
    cluster.retire(control_plane)
    # etcd may have lost its leader with cp4.
    wait_for("the API server", lambda: cluster.kubectl("get", "--raw=/readyz"))


def test_the_cluster_serves_without_its_first_control_plane(cluster):
    wait_for("three members", lambda: len(cluster.etcd_members()) == 3)
    cluster.first.stop()
    label = ("label", "node", "worker", "written=without-cp1", "--overwrite", "--request-timeout=5s")
    wait_for("a write through the load balancer", lambda: cluster.kubectl(*label), timeout=90, every=1)
    # Any request may still be lost while the balancer and etcd notice the loss, so each step is retried.
    worker = wait_for("a read through the load balancer", lambda: cluster.get("node", "worker"))
    assert worker["metadata"]["labels"]["written"] == "without-cp1"

    def runs_a_new_pod():
        cluster.let_scheduler_try(cluster.lab.machines["worker"])
        return True

    wait_for("another scheduler to take over", runs_a_new_pod, timeout=180)
