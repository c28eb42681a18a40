"""A kubeadm cluster with no endpoint grows to three control planes and loses its first, with a client writing."""

import json
import time

import pytest
import yaml

from lab import virtual_ip
from lab.cluster import Cluster, is_ready
from lab.process import wait_for
from tests.e2e.changing import applied, findings, is_settled
from tests.e2e.reader import reading
from tests.e2e.unattended import outcome, refusal
from tests.e2e.writer import check_writes, start_writer

ENDPOINT = f"{virtual_ip.ADDRESS}:6443"


@pytest.fixture(scope="module")
def small(module_lab):
    cp1, w1 = module_lab.nodes("cp1", "w1", kubeadm=True)
    settings = {"controlPlaneEndpoint": None, "dns": {"disabled": True}}
    cluster = Cluster.init(module_lab, cp1, addons=True, cluster=settings)
    cluster.join(w1, tool="kubeadm")
    cluster.kubectl("-n", "kube-system", "rollout", "status", "daemonset/kube-proxy")
    for node in (cp1, w1):
        node.run("joinctl", "adopt", "--yes")
    return cluster


def with_endpoint(node, endpoint):
    printed = node.run("joinctl", "config", "print", "cluster").stdout
    documents = [each for each in yaml.safe_load_all(printed) if each]
    documents[0]["controlPlaneEndpoint"] = endpoint
    return "--config=" + node.write("/root/cluster.yaml", yaml.safe_dump_all(documents))


def called_by(node, program):
    """The API servers that it has a connection to."""
    lines = node.run("ss", "-Htnp", "state", "established", "dport = :6443").stdout.splitlines()
    return {line.split()[3] for line in lines if f'"{program}"' in line}


def wait_until_calling(node, endpoint):
    for program in ("kubelet", "kube-proxy"):
        wait_for(f"{program} to call {endpoint}", lambda program=program: called_by(node, program) == {endpoint})


def test_an_address_that_is_not_this_clusters_is_refused(small):
    cp1, w1 = small.first, small.lab["w1"]
    for endpoint, code in ((w1.endpoint(10250), "EndpointUntrusted"), (w1.endpoint(), "EndpointUnreachable")):
        assert refusal(cp1, "apply", "--yes", with_endpoint(cp1, endpoint))[:2] == (2, code)
    assert is_settled(cp1)


@pytest.mark.slow
def test_a_folder_that_was_not_edited_is_taken_back(small):
    cp1 = small.first
    folder = virtual_ip.prepare(small.lab, cp1, "CHANGE-ME")
    result = outcome(cp1, "apply", "--yes", with_endpoint(cp1, ENDPOINT), f"--patches={folder}")
    print(result["error"])
    assert (result["rolledBack"], is_settled(cp1)) == (True, True)


@pytest.mark.slow
def test_a_new_endpoint_is_rolled_back(small):
    cp1, w1 = small.first, small.lab["w1"]
    applied(cp1, with_endpoint(cp1, ENDPOINT), f"--patches={virtual_ip.prepare(small.lab, cp1)}")
    applied(w1)
    assert refusal(cp1, "rollback", "--yes")[1] == "EndpointInUse"
    for node in (w1, cp1):
        node.run("joinctl", "rollback", "--yes")
    wait_until_calling(w1, cp1.endpoint())
    assert (virtual_ip.is_held_by(cp1), is_settled(cp1), is_settled(w1)) == (False, True, True)
    assert ENDPOINT not in small.kubectl("get", "configmaps,nodes", "--all-namespaces", "-o", "yaml").stdout
    small.wait_joinable()


def test_the_cluster_grows_to_three_and_outlives_its_first_machine(small):
    lab, cp1, w1, started = small.lab, small.first, small.lab["w1"], time.time()
    client, (cp2, cp3) = lab.host("client"), lab.nodes("cp2", "cp3")
    client.write("/etc/hosts", f"{cp1.address} kubernetes\n")
    start_writer(small, client, "kubernetes:6443", 0.5)
    _, code, problem = refusal(cp2, "join", *small.join_args(control_plane=True))
    assert (code, "joinctl apply --config" in problem["fix"]) == ("NoControlPlaneEndpoint", True)

    for node in (cp1, cp2, cp3):
        virtual_ip.prepare(lab, node, "CHANGE-ME")
    with reading(lab, "operate/high-availability.md") as page:
        page.follow("Choose the address", "Add the endpoint")
        assert json.loads(cp1.read("/run/joinctl/apply.json"))["endpointChange"]["nodesLeft"] == ["w1"]
        assert findings(cp1)["EndpointUnfinished"]["fix"] == "run `joinctl apply` on w1"
        assert called_by(w1, "kube-proxy") == {cp1.endpoint()}
        page.follow("Let every node follow")
        wait_until_calling(w1, ENDPOINT)
        client.write("/etc/hosts", f"{virtual_ip.ADDRESS} kubernetes\n")
        page.follow()
    cluster = Cluster(lab, cp1)
    assert cluster.endpoint == ENDPOINT
    assert [virtual_ip.is_held_by(node) for node in (cp1, cp2, cp3)] == [True, False, False]

    readiness = cluster.get("node", "w1")["status"]["conditions"][-1]
    lab.remove(cp1)
    wait_for("the address to fail over", lambda: cluster.kubectl("get", "nodes", "--request-timeout=2s"))
    virtual_ip.prepare(lab, cp4 := lab.node("cp4"))
    with reading(lab, "repair/dead-control-plane.md") as page:
        page.follow()

    nodes = {node["metadata"]["name"]: node for node in cluster.items("nodes")}
    assert {name: is_ready(node) for name, node in nodes.items()} == dict.fromkeys(("cp2", "cp3", "cp4", "w1"), True)
    assert nodes["w1"]["status"]["conditions"][-1]["lastTransitionTime"] == readiness["lastTransitionTime"]
    assert {member["name"] for member in cluster.etcd_members(cp4)} == {"cp2", "cp3", "cp4"}
    wait_until_calling(w1, ENDPOINT)
    assert (is_settled(cp2), is_settled(w1)) == (True, True)
    check_writes(cluster, client, started)
