"""One init and join for each less usual kind of cluster, and an upgrade by kubeadm."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from lab import binaries
from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.config import init_config
from lab.process import wait_for
from lab.services import external_etcd

pytestmark = pytest.mark.slow


def joined(lab, first, *, check=(), **config):
    """A cluster by joinctl alone: two control planes and a worker, all Ready."""
    second, worker = lab.nodes("cp2", "worker")
    cluster = Cluster.init(lab, first, tool="joinctl", args=["--upload-certs", *check], **config)
    cluster.join(second, *check, control_plane=True)
    cluster.join(worker)
    cluster.wait_ready(first, second, worker)
    cluster.kubectl("get", "nodes", via=second)
    for node in (first, second):
        assert f"{CONTROL_PLANE}:NoSchedule" in taints(cluster.get("node", node.name))
    return cluster


@pytest.mark.parametrize("version", binaries.VERSIONS[:-1])
def test_each_older_version(open_lab, version):
    lab = open_lab(version)
    cluster = joined(lab, lab.node("cp1"))
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.items("nodes")} == {f"v{version}"}
    assert len(cluster.etcd_members()) == 2
    # Without room at birth, a kubelet that reads its static pods before it has reported rejects them for good.
    with cluster.watch() as watch:
        assert {"cpu", "memory", "pods"} <= watch.first_version("cp2")["status"]["allocatable"].keys()


def test_ipv6(open_lab):
    lab = open_lab(family="ipv6")
    cluster = joined(lab, lab.node("cp1"))
    assert [member["peerURLs"][0][:9] for member in cluster.etcd_members()] == ["https://["] * 2
    assert ":" in cluster.get("service", "kubernetes")["spec"]["clusterIP"]


def test_dual_stack(open_lab):
    lab = open_lab(family="dual")
    cluster = joined(lab, lab.node("cp1"))
    ranges = wait_for("the worker's pod ranges", lambda: cluster.get("node", "worker")["spec"].get("podCIDRs"))
    assert [":" in each for each in ranges] == [False, True]


def test_external_etcd(lab):
    first, etcd = lab.node("cp1"), external_etcd(lab)
    etcd.admit(first)
    joined(lab, first, check=["--ignore-preflight-errors=ExternalEtcdVersion"], cluster=etcd.config)
    second, key = lab.machines["cp2"], etcd.config["etcd"]["external"]["keyFile"]
    assert second.read(key) == first.read(key)
    assert not any(node.exists("/etc/kubernetes/manifests/etcd.yaml") for node in (first, second))


def sign_requests(cluster):
    """Plays the external CA, whose key the test has moved to /root."""
    for request in cluster.items("csr"):
        if request["status"].get("conditions") and "certificate" not in request["status"]:
            ca = ("-CA", "/etc/kubernetes/pki/ca.crt", "-CAkey", "/root/ca.key", "-extfile", "/root/client.cnf")
            pem = base64.b64decode(request["spec"]["request"]).decode()
            signed = cluster.first.run("openssl", "x509", "-req", *ca, input=pem).stdout
            request["status"]["certificate"] = base64.b64encode(signed.encode()).decode()
            path = f"/apis/certificates.k8s.io/v1/certificatesigningrequests/{request['metadata']['name']}/status"
            cluster.kubectl("replace", "--raw", path, "-f", "-", input=json.dumps(request))


def issue_control_plane_files(lab, first, node):
    """Leaves what an external CA would hand to a joining control plane: all but the CA's key."""
    pki = "/etc/kubernetes/pki"
    for name in (
        "ca.crt",
        "sa.key",
        "sa.pub",
        "front-proxy-ca.crt",
        "front-proxy-ca.key",
        "etcd/ca.crt",
        "etcd/ca.key",
    ):
        node.write(f"{pki}/{name}", first.read(f"{pki}/{name}"), mode=0o600)
    node.write(f"{pki}/ca.key", first.read("/root/ca.key"), mode=0o600)
    config = node.write("/root/init.yaml", init_config(lab, node, endpoint=first.endpoint()))
    for phase in ("certs", "kubeconfig"):
        node.run("kubeadm", "init", "phase", phase, "all", "--config", config)
    node.run("rm", f"{pki}/ca.key", "/etc/kubernetes/super-admin.conf")


def test_external_ca(lab):
    first, worker = lab.nodes("cp1", "worker")
    config = first.write("/root/init.yaml", init_config(lab, first))
    for phase in ("certs", "kubeconfig"):
        first.run("joinctl", "init", "phase", phase, "all", "--config", config)
    first.run("mv", "/etc/kubernetes/pki/ca.key", "/root/ca.key")
    first.write("/root/client.cnf", "extendedKeyUsage=clientAuth\n")

    cluster = Cluster.init(lab, first, tool="joinctl", args=[])
    assert not first.exists("/etc/kubernetes/pki/ca.key")
    assert "--cluster-signing-key-file=\n" in first.read("/etc/kubernetes/manifests/kube-controller-manager.yaml")
    with ThreadPoolExecutor() as pool:
        join = pool.submit(cluster.join, worker)
        wait_for("the worker's join", lambda: sign_requests(cluster) or join.done(), timeout=90, every=1)
    join.result()
    cluster.wait_ready(first, worker)

    second = lab.node("cp2")
    issue_control_plane_files(lab, first, second)
    second.run("joinctl", "join", *cluster.join_args(), "--control-plane")
    cluster.wait_ready(second)
    assert not second.exists("/etc/kubernetes/pki/ca.key")
    assert {member["name"] for member in cluster.etcd_members()} == {"cp1", "cp2"}
    assert f"{CONTROL_PLANE}:NoSchedule" in taints(cluster.get("node", "cp2"))


def test_kubeadm_upgrades_the_cluster_and_nodes_keep_their_settings(open_lab):
    lab = open_lab("1.33.4")
    first, worker = lab.nodes("cp1", "worker")
    # kubeadm's upgrade insists on CoreDNS.
    cluster = Cluster.init(lab, first, tool="joinctl", addons=True, kubelet={"providerID": "hcloud://1"})
    cluster.join(worker, "--provider-id=hcloud://2", "--node-taint=pool=batch:PreferNoSchedule")
    cluster.wait_ready(first, worker)

    for node, upgrade in ((first, ["apply", "v1.34.3", "--yes"]), (worker, ["node"])):
        node.install("1.34.3", programs=["kubeadm"])
        node.run("kubeadm", "upgrade", *upgrade, timeout=600)
    # A new kubelet restarts the API server, so the kubelets come last.
    for node in (first, worker):
        node.install("1.34.3")
        node.run("systemctl", "restart", "kubelet")

    def upgraded():
        return {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.items("nodes")} == {"v1.34.3"}

    wait_for("the new kubelets", upgraded)
    assert '"v1.34.3"' in wait_for("the API server", lambda: cluster.kubectl("get", "--raw=/version")).stdout
    for node, provider, taint in ((first, "hcloud://1", CONTROL_PLANE), (worker, "hcloud://2", "pool")):
        config = yaml.safe_load(node.read("/var/lib/kubelet/config.yaml"))
        assert config["providerID"] == provider
        assert [each["key"] for each in config["registerWithTaints"]] == [taint]
    shared = wait_for("the API server", lambda: cluster.get("configmap", "kubelet-config", namespace="kube-system"))
    assert "hcloud" not in shared["data"]["kubelet"]
