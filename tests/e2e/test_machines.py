"""Machines that differ from the lab's usual one. They share a cluster, whose first node has containerd 2."""

import json
import os
import re

import pytest

from lab import containerd2
from lab.cluster import Cluster, taints
from lab.config import init_config
from lab.process import wait_for
from lab.sandbox import Sandbox
from tests.e2e.unattended import POOL, assert_finished, join_args, outcome, refusal


def succeed_quietly(node, *args):
    """The lab's host may have cgroup v1, which is rightly warned of."""
    result = outcome(node, *args)
    assert result["error"] is None
    assert [warning for warning in result["warnings"] if "cgroup v1" not in warning["cause"]] == []


@pytest.fixture(scope="module")
def cluster(module_lab):
    first = containerd2.add(module_lab, "cp1")
    first.start()
    config = first.write("/root/init.yaml", init_config(module_lab, first))
    succeed_quietly(first, "init", "--config", config)
    return Cluster(module_lab, first)


@pytest.mark.slow
def test_containerd_2_joins_without_a_warning_and_its_cgroup_driver_counts(cluster):
    node = containerd2.add(cluster.lab, "w1")
    config = node.folder / "upper/etc/containerd/config.toml"
    config.write_text(config.read_text().replace("SystemdCgroup = true", "SystemdCgroup = false"))
    node.start()
    succeed_quietly(node, *join_args(cluster, *POOL))
    assert_finished(cluster, node, control_plane=False)
    info = cluster.get("node", node.name)["status"]["nodeInfo"]
    assert info["containerRuntimeVersion"].startswith("containerd://2.")
    assert "cgroupDriver: systemd" in node.read("/var/lib/kubelet/config.yaml")
    cluster.let_scheduler_try(node)
    assert 'cgroupDriver="cgroupfs"' in node.logs("kubelet", 1000)


@pytest.mark.slow
def test_an_rpm_machine_with_a_read_only_usr_and_no_systemd_resolved(cluster):
    shared = cluster.get("configmap", "kubelet-config", namespace="kube-system")
    shared["data"]["kubelet"] += "resolvConf: /run/systemd/resolve/resolv.conf\n"  # As kubeadm on Ubuntu leaves it.
    cluster.kubectl("replace", "-f", "-", input=json.dumps(shared))
    node = cluster.lab.node("w2", kubeadm=True)
    node.sh("sed -i s,/etc/default/,/etc/sysconfig/, /usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf")
    node.write("/etc/sysconfig/kubelet", "KUBELET_EXTRA_ARGS=--register-with-taints=rpm=yes:NoSchedule\n")
    node.sh("mount --bind -o ro /usr /usr")

    init = ["init", "phase", "preflight", "--config", "/root/init.yaml"]
    node.write(init[-1], init_config(cluster.lab, node))
    status, code, problem = refusal(node, *init)
    assert (status, code) == (2, "ReadOnlyPath")
    moved = {"extraArgs": [{"name": "flex-volume-plugin-dir", "value": problem["fix"].split()[-1]}]}
    node.write(init[-1], init_config(cluster.lab, node, cluster={"controllerManager": moved}))
    node.run("joinctl", *init)

    cluster.join(node)
    assert "rpm=yes:NoSchedule" in taints(cluster.get("node", node.name))
    cluster.let_scheduler_try(node)


def test_without_systemd_a_join_is_refused_unless_told_not_to(cluster):
    node = cluster.lab.node("w3")
    node.run("systemctl", "stop", "kubelet")
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run/systemd && exec joinctl "$@"', "-"]
    refused = node.run(*hidden, *join_args(cluster), check=False)
    assert (refused.returncode, node.exists("/var/lib/kubelet/config.yaml")) == (2, False), refused
    (advised,) = re.findall(r"--ignore-preflight-errors=[\w-]+", refused.stderr)

    # What a power cut leaves of the serving certificate that a kubelet has just made.
    for name in ("kubelet.crt", "kubelet.key"):
        node.write(f"/var/lib/kubelet/pki/{name}", "")
    node.service("join", *hidden, *join_args(cluster, advised))
    wait_for("the request to start it", lambda: "start it yourself, now" in node.logs("join"))
    node.run("systemctl", "daemon-reload")  # The hidden systemd has not seen the drop-in that joinctl wrote.
    node.run("systemctl", "start", "kubelet")
    wait_for("the join to end", lambda: "has joined" in node.logs("join"))


def test_a_replaced_file_keeps_its_selinux_label(tmp_path):
    """Without a policy the label is only an attribute. It takes root to set it, so this is in the lab's tier."""
    label = b"system_u:object_r:container_file_t:s0\0"
    with Sandbox(tmp_path) as box:
        box.run("joinctl", "init", "phase", "kubelet-config")
        file = box.path("/var/lib/kubelet/config.yaml")
        os.setxattr(file, "security.selinux", label)
        box.write("/etc/patches/kubeletconfiguration.yaml", "maxPods: 7\n")
        box.run("joinctl", "init", "phase", "kubelet-config", "--patches=/etc/patches")
        assert "maxPods: 7" in file.read_text()
        assert os.getxattr(file, "security.selinux") == label
