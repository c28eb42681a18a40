"""The states of the machine that init ran on, and of a cluster that was rebuilt from one survivor."""

import hashlib
import itertools

import pytest

from lab import services
from lab.cluster import Cluster
from lab.process import wait_for
from tests.e2e.unattended import (
    assert_finished,
    files,
    fix_of,
    init_args,
    insist,
    join_args,
    kill,
    leftovers,
    outcome,
    refusal,
    voters,
)

pytestmark = pytest.mark.slow

ETCD = "/etc/kubernetes/manifests/etcd.yaml"


@pytest.fixture
def lab(module_lab):
    yield module_lab
    module_lab.remove(*module_lab.machines.values())


def test_a_killed_kubeadm_init_is_finished_with_the_taint_and_then_cloned_and_moved(lab):
    node = lab.node("cp1")
    args = init_args(lab, node)
    kill(node, "[wait-control-plane]", *args, tool="kubeadm")
    assert insist(None, node, *args) == []
    cluster = Cluster(lab, node)
    assert_finished(cluster, node, control_plane=True)

    # With a second voter, the endpoint's member could be removed, and the cluster would go down with it.
    second = lab.node("cp2")
    cluster.join(second, control_plane=True)
    clone = lab.clone(node, "clone", same_id=True)
    assert insist(cluster, clone, *join_args(cluster)) == ["AddressChanged"]
    assert voters(cluster) == ["cp1", "cp2"]
    cluster.wait_ready(node, clone)
    second.run("joinctl", "reset", "-f")
    lab.remove(second, clone)

    lab.move(node)
    assert insist(None, node, *init_args(lab, node)) == ["AddressChanged"]
    assert_finished(Cluster(lab, node), node, control_plane=True)


def test_a_killed_init_is_not_finished_as_another_cluster(lab):
    node = lab.node("cp1")
    kill(node, "[wait-control-plane] done", *init_args(lab, node))
    others = [
        {"cluster": {"etcd": {"local": {"dataDir": "/srv/etcd"}}}},
        {"endpoint": "cp1:6443"},
        {"cluster": {"networking": {"serviceSubnet": "10.200.0.0/16"}}},
    ]
    before = files(node)
    for other in others:
        status, code, problem = refusal(node, *init_args(lab, node, **other))
        assert (status, code, fix_of(problem)) == (2, "OtherCluster", ["joinctl", "reset"])
    assert refusal(node, *join_args(Cluster(lab, node)))[:2] == (2, "OtherRole")
    assert files(node) == before

    assert insist(None, node, *init_args(lab, node, **others[-1])) == ["OtherCluster"]
    assert_finished(Cluster(lab, node), node, control_plane=True)
    assert "10.200.0.1" in node.run("openssl", "x509", "-text", "-in", "/etc/kubernetes/pki/apiserver.crt").stdout


def test_reset_after_force_new_cluster_takes_out_the_live_member(lab):
    """etcd 3.5.16 keeps the dropped members in its database, so one that joins again is there twice."""
    lost, survivor = lab.nodes("cp1", "cp2")

    def first_id(token):
        return hashlib.sha1(f"https://{lost.endpoint(2380)}{token}".encode()).hexdigest()

    # The stale entry is to come first in the database, where a search by peer URL finds it.
    token = next(str(number) for number in itertools.count() if first_id(number).startswith("100"))
    config = {"etcd": {"local": {"extraArgs": [{"name": "initial-cluster-token", "value": token}]}}}
    endpoint = services.load_balancer(lab, [lost, survivor]).endpoint()
    cluster = Cluster.init(lab, lost, tool="joinctl", endpoint=endpoint, cluster=config)
    cluster.join(survivor, control_plane=True)
    assert first_id(token)[:16] in [f"{member['ID']:x}" for member in cluster.etcd_members()]
    cluster.first = survivor

    lost.stop()
    manifest = survivor.read(ETCD)
    forced = manifest.replace("    - etcd\n", "    - etcd\n    - --force-new-cluster\n")
    assert forced != manifest
    survivor.run("mv", survivor.write("/etc/edited", forced), ETCD)
    wait_for("a cluster of one", lambda: voters(cluster) == ["cp2"], every=1)
    lost.start()
    lost.run("joinctl", "reset", "-f")
    assert voters(cluster) == ["cp2"]

    wait_for("the API server", lambda: cluster.kubectl("get", "--raw=/readyz"), every=1)
    cluster.join(lost, control_plane=True)
    assert outcome(lost, "reset", "-f")["ok"]
    assert leftovers(lost) == []
    assert voters(cluster) == ["cp2"]
    cluster.kubectl("create", "configmap", "still-writable", via=survivor)
