"""Three control planes behind haproxy and a worker go through every release that the lab has, with a client writing.

Each node has patches of its own. Each test starts from the release that the one before it reached.
"""

import json
import random
import time

import pytest
import yaml

from lab import binaries
from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.config import merged
from lab.lab import Lab, together
from lab.process import wait_for
from lab.services import load_balancer
from tests.e2e.changing import JOURNAL, MANIFESTS, flag, is_settled, patches
from tests.e2e.unattended import KILLED, POOL, interrupt, outcome
from tests.e2e.writer import check_writes, start_writer

pytestmark = pytest.mark.slow

PLANES = ("cp1", "cp2", "cp3")
LIMITS = {"cp1": 101, "cp2": 102, "cp3": 103, "w1": 104}
LATER = sorted(binaries.given().keys() - set(binaries.VERSIONS))


def own(node):
    limit = LIMITS[node.name]
    scheduler = flag("kube-scheduler", f"--kube-api-burst={limit}") if node.name in PLANES else {}
    return patches(node, scheduler | {"kubeletconfiguration.yaml": {"maxPods": limit}}), f"--provider-id=lab://{limit}"


@pytest.fixture(scope="module")
def shared():
    with Lab(binaries.VERSIONS[0]) as lab:
        cp1, *others = lab.nodes(*LIMITS)
        endpoint, args = load_balancer(lab, [cp1, *others[:2]]).endpoint(), ("--upload-certs", *own(cp1))
        cluster = Cluster.init(
            lab, cp1, tool="joinctl", endpoint=endpoint, args=args, addons=True, cluster={"etcd": None}
        )
        cluster.set_bait()
        with cluster.watch() as watch:
            for node in others:
                cluster.join(node, *own(node), *POOL * (node.name == "w1"), control_plane=node.name in PLANES)
            start_writer(cluster, lab["lb"], cluster.endpoint)
            yield cluster, watch


@pytest.fixture
def cluster(shared):
    cluster, watch = shared
    started = time.time()
    yield cluster
    assert check_writes(cluster, cluster.lab["lb"], started) <= 5
    for name, limit in LIMITS.items():
        node, stored = cluster.lab[name], cluster.get("node", name)
        assert (stored["spec"]["providerID"], stored["status"]["capacity"]["pods"]) == (f"lab://{limit}", str(limit))
        assert is_settled(node), node.run("joinctl", "diff", check=False)
        if name in PLANES:
            assert f"--kube-api-burst={limit}" in node.read(f"{MANIFESTS}/kube-scheduler.yaml")
            assert all(f"{CONTROL_PLANE}:NoSchedule" in taints(each) for each in watch.versions(name))
            assert watch.bound(name) == []


def command(name, version):
    return ("upgrade", "apply", f"v{version}", "--yes") if name == "cp1" else ("upgrade", "node")


def upgraded(node, *args):
    result = outcome(node, *args)
    assert result["ok"], result["error"]
    print(f"{node.name}: {' '.join(args)} took {result['seconds']:.0f} s")
    return result


def bring_images(cluster, version):
    for name in LIMITS:
        cluster.lab[name].install(version, programs=[])


def replace_kubelets(cluster, version):
    """And checks that all has arrived."""
    for name in LIMITS:
        cluster.lab[name].install(version, programs=["kubelet"])
        cluster.lab[name].run("systemctl", "restart", "kubelet")
        wait_for(
            f"the kubelet of {name}",
            lambda name=name: cluster.get("node", name)["status"]["nodeInfo"]["kubeletVersion"] == f"v{version}",
        )
        cluster.first.run("joinctl", "status", "--wait=3m")  # The new kubelet restarts its static pods, etcd too.
    for name in PLANES:
        told = wait_for(name, lambda name=name: cluster.kubectl("get", "--raw=/version", via=cluster.lab[name]))
        assert json.loads(told.stdout)["gitVersion"] == f"v{version}"
    assert f"kube-proxy:v{version}" in json.dumps(cluster.get("daemonset", "kube-proxy", namespace="kube-system"))


def edit(cluster, name, key, changes):
    document = yaml.safe_load(cluster.get("configmap", name, namespace="kube-system")["data"][key])
    patch = json.dumps({"data": {key: yaml.safe_dump(merged(document, changes))}})
    cluster.kubectl("-n", "kube-system", "patch", "configmap", name, "--patch", patch)


@pytest.mark.parametrize("version", binaries.VERSIONS[1:3])
def test_an_upgrade_that_is_killed_again_and_again_is_finished_by_the_same_command(cluster, version):
    bring_images(cluster, version)
    chance, ends = random.Random(version), []
    for name in LIMITS:
        node, args = cluster.lab[name], command(name, version)
        for _ in range(3 if name in PLANES else 1):
            moment = round(chance.uniform(2, 10) if name in PLANES else chance.uniform(0.3, 0.8), 2)
            result = interrupt(node, moment, *args)
            assert result.returncode in (0, KILLED), result
            ends.append((result.returncode == KILLED, node.exists(JOURNAL)))
        assert upgraded(node, *args)["upgrade"]["controlPlanesLeft"] == [each for each in PLANES if each > name]
        if name == "cp1":
            assert "cp2" in json.dumps(outcome(node, "doctor")["findings"])
            assert version not in json.dumps(cluster.get("daemonset", "kube-proxy", namespace="kube-system"))
    print(f"{sum(killed for killed, _ in ends)} were killed, {sum(began for _, began in ends)} of them in mid-change")
    assert sum(began for _, began in ends) >= 5
    replace_kubelets(cluster, version)


def test_etcd_gets_a_late_enough_patch_release_and_control_planes_take_turns(cluster):
    version, planes = binaries.VERSIONS[3], [cluster.lab[name] for name in PLANES]
    bring_images(cluster, version)

    def turn(node):
        upgraded(node, *command("cp1", version))
        found = node.run("stat", "-c", "%.3Y", f"{MANIFESTS}/kube-apiserver.yaml", "/var/lib/kubelet/joinctl-node.json")
        return tuple(map(float, found.stdout.split()))

    first, second, third = sorted(together(turn, planes))
    assert (first[1] <= second[0], second[1] <= third[0]) == (True, True)
    assert [upgraded(node, "upgrade", "node")["restarts"] for node in planes] == [["etcd"]] * 3
    upgraded(cluster.lab["w1"], "upgrade", "node")
    replace_kubelets(cluster, version)
    for later in LATER:
        go_on_to(cluster, later)


def go_on_to(cluster, version):
    """For the release of a given folder, which has its own etcd."""
    bring_images(cluster, version)
    edit(cluster, "kubelet-config", "kubelet", {"failCgroupV1": False})
    for name in LIMITS:
        upgraded(cluster.lab[name], *command(name, version))
        assert "pod-infra-container-image" not in cluster.lab[name].read("/var/lib/kubelet/kubeadm-flags.env")
    replace_kubelets(cluster, version)
    assert {member["version"][:3] for member in outcome(cluster.first, "etcd", "members")["members"]} == {"3.6"}
