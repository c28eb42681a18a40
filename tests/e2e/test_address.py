"""A control plane gets another address."""

import re
import time

import pytest

from lab.cluster import Cluster
from lab.process import wait_for
from lab.services import external_etcd, load_balancer
from tests.e2e.unattended import files, fix_of, kill, outcome, refusal
from tests.e2e.writer import writing

pytestmark = pytest.mark.slow

FLAG = "--apiserver-advertise-address"


@pytest.fixture
def lab(module_lab):
    yield module_lab
    module_lab.remove(*module_lab.machines.values())


def finding(node):
    (found,) = (each for each in outcome(node, "doctor")["findings"] if each["check"] == "machine")
    assert found["code"] == "AddressChanged"
    return found


def follow_doctor(node):
    result = outcome(node, *fix_of(finding(node))[1:], "--yes")
    assert result["ok"], result["error"]
    print(
        f"{node.name} moved in {result['seconds']} s:",
        *(f"{each['name']} {each['seconds']}" for each in result["phases"]),
    )
    return result


def assert_at(cluster, node, address, *, was, kept=0):
    def reported():
        return node.address in str(cluster.get("node", node.name)["status"]["addresses"])

    (member,) = (each for each in cluster.etcd_members() if each["name"] == node.name)
    assert (member["peerURLs"], member["clientURLs"]) == ([f"https://{address}:2380"], [f"https://{address}:2379"])
    certificates = "for f in /etc/kubernetes/pki/{,etcd/}*.crt; do openssl x509 -in $f -noout -text; done"
    held = node.sh(f"{certificates}; cat /etc/kubernetes/{{*.conf,manifests/*}} /var/lib/kubelet/*.{{env,yaml}}").stdout
    assert f"IP Address:{address}" in held
    assert len(re.findall(rf"{re.escape(was)}\b", held)) == kept
    wait_for("the Node to have its address", reported)


def test_the_only_control_plane_is_down_at_a_new_address(lab):
    """kubeadm made it, with no endpoint; it has a hand edit, and was never adopted."""
    node = lab.node("cp1")
    cluster = Cluster.init(lab, node, cluster={"controlPlaneEndpoint": None})
    cluster.kubectl("create", "configmap", "before")
    node.run("sed", "-i", "s/--leader-elect=true/&\\n    - --v=3/", "/etc/kubernetes/manifests/kube-scheduler.yaml")
    was = node.address
    lab.move(node)
    assert follow_doctor(node)["moved"]["endpoint"] == f"https://{node.endpoint()}"
    cluster = Cluster(lab, node)
    cluster.get("configmap", "before")
    assert_at(cluster, node, node.address, was=was)
    assert node.endpoint() in cluster.get("configmap", "cluster-info", namespace="kube-public")["data"]["kubeconfig"]
    assert "--v=3" in node.read("/etc/kubernetes/manifests/kube-scheduler.yaml")


def test_the_endpoint_moves_along_and_a_killed_move_is_finished(lab):
    node, worker, late = lab.nodes("cp1", "w1", "w2")
    args = ("--node-ip", node.address)
    cluster, first = Cluster.init(lab, node, tool="joinctl", args=args, addons=True), node.address
    cluster.join(worker)
    node.run("joinctl", "apply", "--yes", "--node-label=a=b")
    lab.move(node)

    before = files(node)
    assert refusal(node, "apply", "--yes", FLAG, "10.77.0.250")[:2] == (3, "AddressNotLocal")
    assert refusal(node, "apply", "--yes", FLAG, node.address, "--node-label=c=d")[:2] == (2, "AddressChanged")
    assert refusal(node, "apply", FLAG, node.address)[1] == "NotConfirmed"
    assert outcome(node, "apply", "--dry-run", FLAG, node.address)["wouldChange"]
    assert node.run("joinctl", "diff", FLAG, node.address, check=False).returncode == 6
    assert files(node) == before

    kill(node, "write /etc/kubernetes/manifests/etcd.yaml", "apply", "--yes", FLAG, node.address)
    assert refusal(node, "rollback", "--yes")[1] == "AddressChanged"
    second = node.address
    lab.move(node)  # And once more, with the move half done.
    kill(node, "give etcd the peer URL", "apply", "--yes", FLAG, node.address)
    result = follow_doctor(node)

    cluster = Cluster(lab, node)
    for was in (first, second):
        assert_at(cluster, node, node.address, was=was)
        assert was not in cluster.kubectl("get", "configmaps", "-A", "-o", "yaml").stdout
    assert node.run("joinctl", "diff", check=False).returncode == 0
    assert outcome(node, "apply", "--yes", FLAG, node.address)["alreadyDone"]
    assert refusal(node, "rollback", "--yes")[1] == "NothingToRollBack"

    worker.sh(result["moved"]["onOtherNodes"])
    cluster.join(late)
    cluster.let_scheduler_try(worker)
    wait_for("the worker's kube-proxy to follow", lambda: node.endpoint() in worker.run("iptables-save").stdout)
    wait_for("doctor to find nothing", lambda: outcome(node, "doctor")["findings"] == [], every=2)


def test_one_of_two_and_one_of_three(lab):
    cp1, cp2, cp3 = lab.nodes("cp1", "cp2", "cp3")
    balancer = load_balancer(lab, [cp1])
    cluster = Cluster.init(lab, cp1, tool="joinctl", endpoint=balancer.endpoint())
    cluster.join(cp2, control_plane=True)

    was = cp2.address
    lab.move(cp2)  # The quorum goes with it.
    assert follow_doctor(cp2)["moved"]["onOtherNodes"] is None
    assert_at(cluster, cp2, cp2.address, was=was)

    wait_for("the load balancer", lambda: cluster.kubectl("get", "nodes"))
    cluster.join(cp3, control_plane=True)
    with writing(cluster):
        twin = lab.clone(cp3, "twin", same_id=True)
        twin.run("hostname", "cp3")
        assert refusal(twin, "apply", "--yes", FLAG, twin.address)[1] == "NodeInUse"
        lab.remove(twin)

        was = cp3.address
        lab.move(cp3)
        follow_doctor(cp3)
        assert_at(cluster, cp3, cp3.address, was=was)

        cp2.run("ip", "address", "add", "10.77.0.200/24", "dev", "eth0")  # It is up, and keeps the old one too.
        cp2.run("joinctl", "apply", "--yes", FLAG, "10.77.0.200")
        assert_at(cluster, cp2, "10.77.0.200", was=cp2.address, kept=1)  # In etcd's peer certificate.
    for node in (cp1, cp2, cp3):
        assert node.run("joinctl", "diff", check=False).returncode == 0
        assert [each for each in outcome(node, "doctor")["findings"] if each["severity"] == "error"] == []


def test_with_external_etcd(lab):
    node, etcd = lab.node("cp1"), external_etcd(lab)
    etcd.admit(node)
    Cluster.init(lab, node, tool="joinctl", args=(), cluster=etcd.config)
    lab.move(node)
    follow_doctor(node)
    Cluster(lab, node).kubectl("create", "configmap", "after")
    assert node.run("joinctl", "diff", check=False).returncode == 0


def test_all_have_moved(lab):
    """The move comes first, as doctor advises, and finds no quorum."""
    cp1, cp2 = lab.nodes("cp1", "cp2")
    cluster, was = Cluster.init(lab, cp1, tool="joinctl", init={"timeouts": {"etcdAPICall": "5s"}}), cp1.address
    cluster.join(cp2, control_plane=True)
    cluster.kubectl("create", "configmap", "before")
    time.sleep(1)  # A move cuts the power, and etcd stores that a write is committed only with its next batch.
    for node in (cp1, cp2):
        lab.move(node)
    _, code, problem = refusal(cp1, "apply", "--yes", FLAG, cp1.address)
    assert code == "EtcdUnreachable"
    cp1.run(*fix_of(problem), "--yes")
    follow_doctor(cp1)
    cluster = Cluster(lab, cp1)
    cluster.get("configmap", "before")
    assert_at(cluster, cp1, cp1.address, was=was)
