"""Joins on the older releases, where kubeadm orders its phases and configures the kubelet differently."""

import pytest
import yaml

from lab.cluster import CONTROL_PLANE, Cluster, taints

CRI_ANNOTATION = "kubeadm.alpha.kubernetes.io/cri-socket"


def uses_local_api_server(node):
    server = yaml.safe_load(node.read("/etc/kubernetes/kubelet.conf"))["clusters"][0]["cluster"]["server"]
    return server == f"https://{node.endpoint()}"


@pytest.mark.slow
@pytest.mark.parametrize(("version", "local"), [("1.31.4", False), ("1.32.3", False), ("1.33.4", True)])
def test_a_control_plane_and_a_worker_join_as_with_kubeadm_but_without_the_gap(open_lab, version, local):
    lab = open_lab(version)
    first, ours, theirs, worker = lab.nodes("cp1", "by-joinctl", "by-kubeadm", "worker")
    cluster = Cluster.init(lab, first)
    cluster.set_bait()
    with cluster.watch() as watch:
        cluster.join(ours, control_plane=True)
        cluster.wait_ready(ours)
        cluster.let_scheduler_try(ours)
        cluster.join(theirs, tool="kubeadm", control_plane=True)
        cluster.join(worker)
        cluster.wait_ready(theirs, worker)

        born = watch.first_version(ours.name)
        assert f"{CONTROL_PLANE}:NoSchedule" in taints(born)
        assert CONTROL_PLANE in born["metadata"]["labels"]
        assert watch.bound(ours.name) == []
        assert CONTROL_PLANE not in watch.first_version(theirs.name)["metadata"]["labels"]
        socket = cluster.get("node", theirs.name)["metadata"]["annotations"][CRI_ANNOTATION]
        for node in (ours, worker):
            assert watch.first_version(node.name)["metadata"]["annotations"][CRI_ANNOTATION] == socket

    assert uses_local_api_server(ours) == uses_local_api_server(theirs) == local
    voters = {member["name"] for member in cluster.etcd_members() if not member.get("isLearner")}
    assert voters == {first.name, ours.name, theirs.name}
