"""The collection over real SSH, on one control plane and its workers. The tests are the steps of one story."""

import hashlib
import json
import re
from types import SimpleNamespace

import pytest

from lab import binaries, images, kubelet_packages
from lab.cluster import Cluster, taints
from lab.config import init_config
from lab.controller import Controller, changed, recap
from lab.process import wait_for
from lab.services import file_server
from tests.e2e.changing import files, instances

# It notes every command line, and each secret that comes the proper way.
SPY = """#!/bin/sh
echo "$*" >>/root/argv; printenv JOINCTL_TOKEN JOINCTL_CERTIFICATE_KEY >>/root/secrets
exec /opt/joinctl/bin/python -m joinctl "$@"
"""
POOL = {"joinctl_labels": {"example.com/pool": "a"}, "joinctl_taints": ["pool=a:PreferNoSchedule"]}


@pytest.fixture(scope="module")
def site(module_lab):
    lab = module_lab
    nodes, controller = lab.nodes("cp1", "w1"), Controller(lab)
    controller.admit(*nodes)
    controller.install()
    for node in nodes:
        node.write("/usr/local/bin/joinctl", SPY, mode=0o755)
    config = init_config(lab, nodes[0], init={"bootstrapTokens": None, "certificateKey": None})
    controller.write("cluster.yaml", config)
    controller.inventory({"cp1": {}, "w1": POOL})
    built = controller.play("cluster", "-vvv")
    cluster = Cluster(lab, nodes[0])
    return SimpleNamespace(lab=lab, nodes=nodes, controller=controller, config=config, built=built, cluster=cluster)


def state(site):
    return [(files(node), instances(node)) for node in site.nodes]


def test_empty_machines_become_a_cluster_and_the_token_is_nowhere(site):
    site.cluster.wait_ready(*site.nodes)
    worker = site.cluster.get("node", "w1")
    assert ("pool=a:PreferNoSchedule" in taints(worker), worker["metadata"]["labels"]["example.com/pool"]) == (
        True,
        "a",
    )
    (token,) = site.nodes[1].read("/root/secrets").split()
    assert re.fullmatch(r"\w{6}\.\w{16}", token)
    logs = [node.sh("cat /root/argv; journalctl --no-pager").stdout for node in site.nodes]
    assert ("join " in logs[1], [token in each for each in (*logs, site.built.output)]) == (True, [False] * 3)
    assert token[:6] not in site.cluster.kubectl("get", "secrets", "-A").stdout


def test_a_second_run_changes_nothing_in_four_tasks(site):
    again = site.controller.play("cluster")
    assert (changed(again), again.stdout.count("\nTASK [")) == ([], 4)


def test_check_mode_shows_each_nodes_own_diff_and_changes_nothing(site):
    before = state(site)
    site.controller.write("changed.yaml", site.config + "maxPods: 77\n")
    site.controller.sh("echo x >password; ansible-vault encrypt --vault-password-file password changed.yaml")
    shown = site.controller.play(
        "cluster", "--check --diff -e joinctl_config=changed.yaml --vault-password-file password"
    )
    line = f"+ maxPods: 77   # /root/site/changed.yaml:{site.config.count(chr(10)) + 1}"
    assert shown.stdout.count(f"/var/lib/kubelet/config.yaml\n  {line}") == 1
    assert shown.stdout.count(f"/var/lib/kubelet/config.yaml,\nConfigMap kube-system/kubelet-config\n  {line}") == 1
    assert (changed(shown), state(site)) == (["cp1", "w1"], before)


def test_a_mistake_or_an_unreachable_host_stops_the_run_before_any_change(site):
    before, controller = state(site), site.controller
    controller.write(
        "patches/kube-scheduler+json.yaml", "- {op: add, path: /spec/containers/0/command/-, value: --vv=2}"
    )
    controller.inventory({"cp1": {"joinctl_patches": "patches"}, "w1": {}})
    refused = controller.play("cluster", check=False)
    assert refused.returncode
    assert re.search(
        r"/root/site/patches/kube-scheduler\+json.yaml:1: .* no flag --vv \[UnknownFlag]\s+fix: ", refused.stdout
    )
    controller.inventory({"cp1": {}, "w1": {}, "w9": {"ansible_host": "w1", "ansible_port": 2222}})
    stopped = controller.play("cluster", check=False)
    assert (bool(stopped.returncode), recap(stopped)["w9"]["unreachable"], state(site)) == (True, 1, before)


@pytest.mark.slow
def test_an_old_worker_of_kubeadms_is_adopted_and_upgraded_once_its_budget_allows(site):
    lab, cluster, controller, old = site.lab, site.cluster, site.controller, binaries.VERSIONS[-2]
    worker = lab.node("w2", version=old, kubeadm=True)
    cluster.token = cluster.first.run("joinctl", "token", "create").stdout.strip()
    cluster.join(worker, tool="kubeadm")
    controller.admit(worker)
    kubelet_packages.serve(lab, (old, lab.version), [worker])
    pod = {
        "nodeName": "w2",
        "terminationGracePeriodSeconds": 1,
        "containers": [{"name": "db", "image": images.WORKLOAD}],
    }
    chosen, metadata = {"matchLabels": {"app": "db"}}, {"name": "db", "labels": {"app": "db"}}
    spec = {"selector": chosen, "template": {"metadata": metadata, "spec": pod}}
    cluster.apply({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec})
    cluster.kubectl("create", "pdb", "db", "--selector=app=db", "--min-available=1")
    wait_for("its pod", lambda: cluster.get("pdb", "db")["status"]["currentHealthy"])
    controller.inventory({"cp1": {}, "w1": {"joinctl_taints": ["pool=b:NoSchedule"]}, "w2": {}})

    def seen():
        node = cluster.get("node", "w2")
        return node["status"]["nodeInfo"]["kubeletVersion"], node["spec"].get("unschedulable")

    refused = controller.play("cluster", "-e joinctl_drain_timeout=1s", check=False)
    assert (bool(refused.returncode), "[EvictionRefused]" in refused.stdout) == (True, True), refused
    assert (seen(), old in worker.run("kubelet", "--version").stdout) == ((f"v{old}", True), True)
    cluster.kubectl("delete", "pdb", "db")
    assert "w2" in changed(controller.play("cluster"))
    assert (seen(), worker.run("apt-mark", "showhold").stdout) == ((f"v{lab.version}", None), "kubelet\n")
    first = cluster.get("node", "w1")
    assert (taints(first), "example.com/pool" in first["metadata"]["labels"]) == (["pool=b:NoSchedule"], False)


@pytest.mark.slow
def test_a_hook_that_installs_nothing_is_no_upgrade(site):
    lab, controller, old = site.lab, site.controller, binaries.VERSIONS[-2]
    worker = lab.node("w3", version=old)
    site.cluster.token = site.cluster.first.run("joinctl", "token", "create").stdout.strip()
    site.cluster.join(worker)
    controller.admit(worker)
    controller.inventory({"cp1": {}, "w3": {}}, joinctl_kubelet_hook="hook.yml")
    controller.write("hook.yml", json.dumps([{"debug": {"var": "joinctl_kubelet_version"}}]))
    refused = controller.play("cluster", "--limit w3", check=False)
    assert f"the installed kubelet is v{old}, and not v{lab.version}" in refused.stdout
    worker.write(f"/opt/kubelet-{lab.version}", (binaries.kubernetes() / "kubelet").read_bytes(), mode=0o755)
    controller.write(
        "hook.yml", json.dumps([{"command": "mv /opt/kubelet-{{ joinctl_kubelet_version }} /usr/bin/kubelet"}])
    )
    controller.play("cluster", "--limit w3")
    assert not site.cluster.get("node", "w3")["spec"].get("unschedulable")


@pytest.mark.slow
def test_a_dead_worker_is_removed_and_secrets_get_encrypted_and_a_new_key(site):
    controller, first = site.controller, site.cluster.first
    site.lab["w3"].stop()
    controller.inventory({"cp1": {}, "w3": {}}, joinctl_encrypt_secrets=True)
    assert "[LastControlPlane]" in controller.play("remove", "-e joinctl_remove=cp1", check=False).stdout
    assert first.exists("/etc/kubernetes/admin.conf"), "a removal that is refused resets nothing"
    controller.play("remove", "-e joinctl_remove=w3")
    assert "w3" not in site.cluster.kubectl("get", "nodes").stdout
    controller.inventory({"cp1": {}}, joinctl_encrypt_secrets=True)
    keys = []
    for name, arguments in (("cluster", ""), ("rotate", "-e joinctl_key=encryption")):
        controller.play(name, arguments)
        keys += json.loads(first.run("joinctl", "encryption", "status", "-o", "json").stdout)["controlPlanes"]["cp1"]
    assert (len(keys), len(set(keys)), changed(controller.play("cluster"))) == (2, 2, [])


@pytest.mark.slow
def test_joinctl_comes_from_a_file_a_url_or_a_package(site):
    lab, controller, content = site.lab, site.controller, b"#!/bin/sh\n"
    host, server = lab.host("cp9"), file_server(lab, {"joinctl": content})
    controller.admit(host)
    controller.write("joinctl", content)
    controller.write("tree/usr/bin/joinctl", content)
    controller.write(
        "tree/DEBIAN/control", "Package: joinctl\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\n"
    )
    controller.sh("dpkg-deb --build tree joinctl.deb")
    host.sh("rm /etc/apt/sources.list; mkdir -p /var/cache/apt /var/lib/apt/lists")
    by_url = {"joinctl_url": server.url("joinctl"), "joinctl_checksum": hashlib.sha256(content).hexdigest()}
    controller.inventory({"cp9": by_url | {"joinctl_checksum": "0" * 64}})
    assert controller.play("cluster", "--tags install", check=False).returncode
    for source, path in (
        ({"joinctl_file": "joinctl"}, "local/bin"),
        (by_url, "local/bin"),
        ({"joinctl_package": "joinctl.deb"}, "bin"),
    ):
        controller.inventory({"cp9": source})
        assert "joinctl is not here yet" in controller.play("cluster", "--check --diff").stdout
        assert not host.exists(f"/usr/{path}/joinctl")
        assert [changed(controller.play("cluster", "--tags install")) for _ in range(2)] == [["cp9"], []]
        assert host.sh(f"cat /usr/{path}/joinctl; rm /usr/{path}/joinctl").stdout.encode() == content
