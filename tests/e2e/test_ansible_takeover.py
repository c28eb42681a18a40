"""cluster.yml on what kubeadm made: one control plane without an endpoint, with a hand edit, and a worker."""

import pytest

from lab.cluster import Cluster
from lab.config import init_config
from lab.controller import Controller, changed
from lab.process import wait_for
from lab.services import load_balancer
from tests.e2e.changing import MANIFESTS, running


@pytest.mark.slow
def test_one_run_adopts_it_carries_a_new_endpoint_through_and_joins_a_control_plane(lab):
    first, second, worker = nodes = lab.nodes("cp1", "cp2", "w1", kubeadm=True)
    cluster = Cluster.init(lab, first, args=(), addons=True, cluster={"controlPlaneEndpoint": None})
    cluster.join(worker, tool="kubeadm")
    first.sh(f"sed -i 's/^    - kube-scheduler$/&\\n    - --v=3/' {MANIFESTS}/kube-scheduler.yaml")
    wait_for("the edit to run", lambda: "--v=3" in first.run("ps", "-eo", "args").stdout)
    endpoint, controller = load_balancer(lab, [first, second]).endpoint(), Controller(lab)
    controller.admit(*nodes)
    controller.install()
    controller.inventory({node.name: {} for node in nodes})
    controller.write("cluster.yaml", init_config(lab, first, endpoint=endpoint, addons=True))

    shown = controller.play("cluster", "--check --diff")
    assert f"Would point its kubeconfigs, kubelet and kube-proxy at {endpoint}" in shown.stdout
    assert ("+ controlPlaneEndpoint" in shown.stdout, "- --v=3" in shown.stdout) == (True, False)
    assert not any(node.exists("/var/lib/kubelet/joinctl-node.json") for node in nodes)
    controller.play("cluster")
    assert endpoint in worker.read("/etc/kubernetes/kubelet.conf")
    assert ("--v=3" in running(first, "kube-scheduler"), len(cluster.etcd_members())) == (True, 2)
    assert "kubeadm-certs" not in cluster.kubectl("get", "secrets", "-A").stdout
    assert changed(controller.play("cluster")) == []
