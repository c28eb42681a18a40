"""Renewal on running nodes, in order. The cluster is kubeadm's, so its control plane remembers nothing."""

import json
import re
import shlex
from pathlib import Path

import pytest

from lab.cluster import Cluster
from lab.lab import together
from lab.process import wait_for
from tests.certificates import ENCRYPTION, LEAVES, PKI, redate

pytestmark = pytest.mark.slow

PYTHON = "/opt/joinctl/bin/python"
KUBELET_PEM = "/var/lib/kubelet/pki/kubelet-client-current.pem"
PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
KEYS = "/etc/encryption/config.yaml"
UNITS = Path(__file__).parents[2] / "systemd"


@pytest.fixture(scope="module")
def cluster(module_lab):
    first = module_lab.node("cp1")
    first.write(KEYS, ENCRYPTION)
    volume = {"name": "keys", "hostPath": KEYS, "mountPath": KEYS, "pathType": "File"}
    server = {"extraArgs": [{"name": "encryption-provider-config", "value": KEYS}], "extraVolumes": [volume]}
    return Cluster.init(module_lab, first, tool="kubeadm", cluster={"apiServer": server})


def renew(node, *arguments, check=True):
    result = node.run("joinctl", "certs", "renew", *arguments, "-o", "json", check=check)
    print(result)
    return json.loads(result.stdout)


def processes(node):
    return {name: node.run("pidof", name, check=False).stdout for name in (*PODS, "kubelet")}


def restarted(node, before):
    return {name for name, pid in processes(node).items() if pid != before[name]}


def contents(node):
    return node.run("sha256sum", *LEAVES, *(path.replace(".crt", ".key") for path in LEAVES)).stdout.splitlines()


def advice(node):
    """The first command in each of doctor's fixes for a certificate."""
    findings = json.loads(node.run("joinctl", "doctor", "-o", "json", check=False).stdout)["findings"]
    fixes = [each["fix"] for each in findings if each["check"] == "certificates"]
    return sorted({re.findall("`(.+?)`", fix)[0] for fix in fixes})


def is_renewing(cluster, name, namespace):
    """Only a client whose credentials are accepted can move its Lease."""

    def renewed():
        return cluster.get("lease", name, namespace=namespace)["spec"]["renewTime"]

    first = wait_for(f"Lease {name}", renewed)
    return wait_for(f"{name} to renew its Lease", lambda: renewed() != first, every=1)


def test_the_timer_renews_what_is_due_and_nothing_else(cluster):
    node = cluster.first
    for unit in UNITS.iterdir():
        node.write(f"/etc/systemd/system/{unit.name}", unit.read_text())
    node.sh("systemctl daemon-reload && systemctl enable --now joinctl-renew.timer")
    redate(node, PYTHON, 20, f"{PKI}/apiserver.crt", f"{PKI}/etcd/peer.crt")
    before, files = processes(node), contents(node)
    assert advice(node) == ["joinctl certs renew all"]
    node.run("systemctl", "start", "joinctl-renew.service")
    changed = {line.split()[1].removeprefix(f"{PKI}/") for line in set(contents(node)) - set(files)}
    assert changed == {"apiserver.crt", "apiserver.key", "etcd/peer.crt", "etcd/peer.key"}
    assert (restarted(node, before), advice(node)) == (set(), [])
    assert renew(node, "all", "--if-expiring-within=30d")["changed"] is False


def test_renewing_all_restarts_two_components_and_so_does_its_rollback(cluster):
    node = cluster.first
    before, files = processes(node), contents(node)
    assert renew(node, "all")["warnings"] == []
    assert restarted(node, before) == {"kube-controller-manager", "kube-scheduler"}
    assert set(contents(node)).isdisjoint(files)
    before = processes(node)
    node.run("joinctl", "rollback", "--yes")
    assert (contents(node), restarted(node, before)) == (files, {"kube-controller-manager", "kube-scheduler"})


def test_a_renewal_that_fails_half_way_is_put_back(cluster):
    """A folder stands where the new certificate is drafted, so the run ends between a key and its certificate."""
    node, draft = cluster.first, f"{PKI}/.front-proxy-client.crt.joinctl"
    files = contents(node)
    node.run("mkdir", draft)
    failed = renew(node, "all", check=False)
    node.run("rmdir", draft)
    assert (failed["error"]["code"], failed["rolledBack"], contents(node)) == ("FileAccess", True, files)


def test_an_expired_worker_comes_back_as_the_same_node(cluster):
    first, worker = cluster.first, cluster.lab.node("w1")
    cluster.join(worker)
    uid = cluster.get("node", "w1")["metadata"]["uid"]
    redate(first, PYTHON, -1, first.write("/root/w1.pem", worker.read(KUBELET_PEM)))
    worker.run("sh", "-c", f"cat >{KUBELET_PEM} && systemctl restart kubelet", input=first.read("/root/w1.pem"))
    assert advice(worker) == ["joinctl certs renew kubelet.conf"]
    assert renew(worker, "all", check=False)["error"]["code"] == "TokenNeeded"
    wrong = renew(worker, "kubelet.conf", "--token=zzzzzz.0123456789abcdef", check=False)
    assert wrong["error"]["code"] == "Unauthorized"
    renew(worker, "kubelet.conf", "--token", first.run("joinctl", "token", "create").stdout.strip())
    assert is_renewing(cluster, "w1", "kube-node-lease")
    assert (cluster.get("node", "w1")["metadata"]["uid"], advice(worker)) == (uid, [])
    assert renew(worker, "kubelet.conf")["changed"], "a certificate that is still valid needs no token"


def test_a_control_plane_that_boots_with_everything_expired_is_repaired(cluster):
    node = cluster.first
    uid = cluster.get("node", "cp1")["metadata"]["uid"]
    redate(node, PYTHON, -1, *LEAVES, KUBELET_PEM)
    node.stop()
    node.start()
    commands = advice(node)
    assert commands == ["joinctl certs renew all", "joinctl certs renew kubelet.conf"]
    assert renew(node, *shlex.split(commands[0])[3:])["warnings"] == []
    assert (cluster.get("node", "cp1")["metadata"]["uid"], advice(node)) == (uid, [])
    assert is_renewing(cluster, "cp1", "kube-node-lease")
    assert all(is_renewing(cluster, name, "kube-system") for name in PODS[2:])
    files = contents(node)
    node.run("joinctl", "rollback", "--yes")
    assert contents(node) == files, "expired certificates never come back"


@pytest.fixture(scope="module")
def second(cluster):
    """kubeadm's upload lacks the encryption configuration, and the fix is to upload with joinctl."""
    node = cluster.lab.node("cp2")
    refused = cluster.join(node, control_plane=True, check=False)
    assert (refused.returncode, "[SharedFileMissing]" in refused.stderr) == (2, True)
    fix = shlex.split(re.findall("`(joinctl init .+?)`", refused.stderr)[0])
    cluster.certificate_key = cluster.first.run(*fix).stdout.split()[-1]
    cluster.join(node, control_plane=True)
    return node


def test_a_joined_control_plane_reads_encrypted_secrets(cluster, second):
    cluster.kubectl("create", "secret", "generic", "sealed", "--from-literal=a=b")
    assert cluster.kubectl("get", "secret/sealed", "-ojsonpath={.data.a}", via=second).stdout == "Yg=="


def test_two_expired_control_planes_are_repaired_one_after_the_other(cluster, second):
    first, nodes = cluster.first, (cluster.first, second)
    for node in nodes:
        redate(node, PYTHON, -1, *filter(node.exists, LEAVES), KUBELET_PEM)
    together(lambda node: node.stop(), nodes)
    together(lambda node: node.start(), nodes)
    assert "NotChecked" in {warning["code"] for warning in renew(first, "all")["warnings"]}
    renew(second, "all")
    assert all(is_renewing(cluster, node.name, "kube-node-lease") for node in nodes)
    assert all(is_renewing(cluster, name, "kube-system") for name in PODS[2:])
