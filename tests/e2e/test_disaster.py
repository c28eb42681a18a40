"""One cluster through a wrong peer URL, a lost quorum and a lost machine. Each test builds on the one before it."""

import base64
import json

import pytest

from lab import images
from lab.cluster import Cluster
from lab.process import wait_for
from lab.services import load_balancer
from tests.certificates import ENCRYPTION, PKI, issue
from tests.e2e.test_recovery import ALL, assert_settled, config_maps, etcdctl, processes, revision
from tests.e2e.unattended import files, fix_of, join_args, outcome, refusal, voters
from tests.e2e.writer import start_writer, writes

KEYS, ENV_FILE, ARCHIVE = "/etc/server/keys.yaml", "/etc/default/kubelet", "/root/cluster.tar"
KUBELET_CONFIG = "/etc/kubernetes/kubelet-config.yaml"
RESTORE = ("etcd", "restore", ARCHIVE, "--yes")
OTHER_KEY = ENCRYPTION.replace("c2l4dGVlbiBieXRlcyBhYQ==", base64.b64encode(b"sixteen bytes bb").decode())
SERVER_FILES = {
    KEYS: ENCRYPTION,
    "/etc/server/old-sa.pub": issue("old").pem.decode(),
    "/etc/server/admission.yaml": "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\n"
    "plugins: [{name: ResourceQuota, path: quota.yaml}]\n",
    "/etc/server/quota.yaml": "apiVersion: apiserver.config.k8s.io/v1\nkind: ResourceQuotaConfiguration\n",
}
SERVER_FLAGS = [
    ("encryption-provider-config", KEYS),
    ("admission-control-config-file", "/etc/server/admission.yaml"),
    ("service-account-key-file", "/etc/server/old-sa.pub"),
    ("service-account-key-file", f"{PKI}/sa.pub"),
]
PROXY = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "proxy", "namespace": "default"},
    "spec": {
        "hostNetwork": True,
        "containers": [{"name": "main", "image": images.WORKLOAD}],
        "volumes": [{"name": "settings", "hostPath": {"path": "/etc/proxy", "type": "Directory"}}],
    },
}
PROXY_FILES = {"/etc/kubernetes/manifests/proxy.yaml": json.dumps(PROXY), "/etc/proxy/proxy.cfg": "listen 443\n"}


@pytest.fixture(scope="module")
def cluster(module_lab):
    nodes = module_lab.nodes("cp1", "cp2", "cp3")
    tag = "3.6.4-0"  # It has no program that restores.
    archive = images.etcd_image(tag).archive(f"registry.k8s.io/etcd:{tag}")
    for node in nodes:
        node.run("ctr", "-n", "k8s.io", "images", "import", "-", input=archive)
    for node in nodes[:2]:
        for path, text in SERVER_FILES.items():
            node.write(path, text)
    nodes[0].write(ENV_FILE, f'KUBELET_EXTRA_ARGS="--node-ip={nodes[0].address} --node-labels=example.com/a=b"\n')
    server = {
        "extraArgs": [{"name": name, "value": value} for name, value in SERVER_FLAGS],
        "extraVolumes": [{"name": "server", "hostPath": "/etc/server", "mountPath": "/etc/server"}],
    }
    settings = {"apiServer": server, "etcd": {"local": {"imageTag": tag}}}
    endpoint = load_balancer(module_lab, nodes).endpoint()
    return Cluster.init(module_lab, nodes[0], tool="joinctl", endpoint=endpoint, cluster=settings)


def test_a_peer_url_that_is_not_the_manifests_is_named_and_mended(cluster):
    cp1, cp2 = cluster.first, cluster.lab["cp2"]

    def findings():
        return [each for each in outcome(cp1, "doctor")["findings"] if each["check"] == "etcd"]

    wait_for("etcd's mirror pod", lambda: cluster.get("pod", "etcd-cp1", namespace="kube-system"))
    etcdctl(cp1, "member", "update", f"{cluster.etcd_members()[0]['ID']:x}", "--peer-urls=http://localhost:2380")
    (found,) = findings()
    assert (found["code"], found["severity"], "localhost:2380" in found["cause"]) == ("EtcdPeerURL", "error", True)
    error = outcome(cp2, *join_args(cluster, control_plane=True))["error"]
    assert (error["exitCode"], error["phase"], error["problems"][0]["cause"]) == (2, "check-etcd", found["cause"])
    assert voters(cluster) == ["cp1"]
    assert outcome(cp1, *fix_of(found)[1:], "--dry-run")["changes"]
    assert outcome(cp1, *fix_of(found)[1:])["changes"]
    assert (findings(), outcome(cp1, *fix_of(found)[1:])["changes"]) == ([], [])
    cluster.join(cp2, control_plane=True)


def test_all_members_are_killed_and_recover_loses_no_acknowledged_write(cluster):
    """Two members are a quorum only together, so each acknowledged write has reached both."""
    cp1, cp2 = cluster.first, cluster.lab["cp2"]
    start_writer(cluster, cp1, cp1.endpoint(), every=0)
    wait_for("twenty writes", lambda: len(writes(cp1)) > 20)
    seen = revision(cp1)
    cp1.sh("kill -9 $(pidof etcd)")
    cp2.stop()
    cp1.run("systemctl", "stop", "writer")

    ctr, image = ("ctr", "-n", "k8s.io", "images"), "registry.k8s.io/etcd:3.6.5-0"
    cp1.run(*ctr, "tag", image, "example.com/aside:1")
    cp1.run(*ctr, "rm", image)
    kubelet = cp1.run("pidof", "kubelet").stdout
    refused = outcome(cp1, "etcd", "recover", "--yes")
    assert (refused["error"]["code"], refused["changed"]) == ("ImagePull", False)
    assert (image in refused["error"]["problems"][0]["cause"], cp1.run("pidof", "kubelet").stdout) == (True, kubelet)
    cp1.run(*ctr, "tag", "example.com/aside:1", image)

    assert outcome(cp1, "etcd", "recover", "--yes")["error"] is None
    assert writes(cp1).keys() <= wait_for("the load balancer", lambda: config_maps(cluster))
    assert (voters(cluster), revision(cp1) > seen + 10**9) == (["cp1"], True)
    assert_settled(cp1)


def test_a_restore_whose_data_needs_another_key_is_refused(cluster):
    node = cluster.first
    cluster.kubectl("create", "secret", "generic", "vault", "--from-literal=word=swordfish")
    for path, text in PROXY_FILES.items():
        node.write(path, text)
    node.write(KUBELET_CONFIG, node.read("/var/lib/kubelet/config.yaml") + "maxPods: 77\nproviderID: lab://old\n")
    node.write(ENV_FILE, node.read(ENV_FILE).replace("--node-ip", f"--config={KUBELET_CONFIG} --node-ip"))
    node.run("joinctl", "etcd", "snapshot", ARCHIVE, "--with-pki")
    node.run("tar", "-C", "/root", "-xf", ARCHIVE, "snapshot.db")
    before = processes(node), files(node)
    for file, keys in ((ARCHIVE, OTHER_KEY), ("/root/snapshot.db", ENCRYPTION.replace("one", "two"))):
        node.write(KEYS, keys)
        status, code, problem = refusal(node, "etcd", "restore", file, "--yes", ALL)
        assert (status, code, problem["source"], node.read(KEYS)) == (2, "EncryptionKeyMissing", KEYS, keys)
        assert "secrets need the aescbc key one" in problem["cause"]
    assert (processes(node), files(node)) == before


def test_an_archive_brings_every_file_to_a_new_machine(cluster):
    old, new = cluster.first, cluster.lab["cp3"]
    new.run("sh", "-c", f"base64 -d >{ARCHIVE}", input=old.run("base64", ARCHIVE).stdout)
    old.stop()
    new.write(ENV_FILE, "KUBELET_EXTRA_ARGS=\n")
    new.write(KEYS, OTHER_KEY)
    _, code, problem = refusal(new, *RESTORE)
    assert (code, new.exists(PKI), new.run(*fix_of(problem)).stdout) == ("EncryptionKeyMissing", False, ENCRYPTION)
    both = json.dumps({"name": "newer", "secret": base64.b64encode(b"sixteen bytes cc").decode()})
    new.write(KEYS, keys := ENCRYPTION.replace("keys: [", f"keys: [{both}, "))

    assert outcome(new, *RESTORE)["error"] is None
    cluster.first = new
    expected = SERVER_FILES | PROXY_FILES | {KEYS: keys}
    assert {path: new.read(path) for path in expected} == expected
    assert wait_for("the load balancer", lambda: cluster.get("secret", "vault"))["data"] == {"word": "c3dvcmRmaXNo"}
    stored = cluster.get("node", "cp3")
    assert stored["metadata"]["labels"]["example.com/a"] == "b"
    assert (stored["status"]["capacity"]["pods"], stored["spec"].get("providerID")) == ("77", None)
    assert old.address not in new.read(ENV_FILE) + json.dumps(stored["status"]["addresses"])
    wait_for("the other static pod", lambda: cluster.get("pod", "proxy-cp3")["status"]["phase"] == "Running")
    assert_settled(new)
