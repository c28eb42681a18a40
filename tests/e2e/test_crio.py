"""A cluster's life on the CRI-O in JOINCTL_LAB_CRIO, or else on containerd. No command is told the runtime's socket.

Each test starts from where the one before it ended.
"""

import time

import pytest

from lab import crio, images
from lab.cluster import Cluster
from lab.lab import Lab, together
from lab.process import wait_for
from tests.e2e.changing import applied, files, flag, instances, is_settled, patches, restarted, running
from tests.e2e.unattended import init_args, join_args, outcome, voters

pytestmark = pytest.mark.slow

OLD, NEW = "1.33.4", "1.34.3"
NODES = ("cp1", "cp2", "w1")
PACKAGE = crio.given()
COMPONENTS = {"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}


def done(node, *args):
    started, result = time.monotonic(), outcome(node, *args)
    assert result["ok"], result
    print(f"{node.name}: {' '.join(args[:2])} in {time.monotonic() - started:.0f} s")
    return result


@pytest.fixture(scope="module", params=["cri-o" if PACKAGE else "containerd"])
def runtime(request):
    return request.param


@pytest.fixture(scope="module")
def cluster(runtime):
    with Lab(OLD) as lab:
        first, second, worker = together(
            lambda name: crio.node(lab, name, PACKAGE) if PACKAGE else lab.node(name), NODES
        )
        done(first, *init_args(lab, first, addons=True, cluster={"etcd": None}))
        made = Cluster(lab, first)
        made.wait_joinable()
        done(second, *join_args(made, control_plane=True))
        done(worker, *join_args(made))
        yield made


def test_the_nodes_join_and_run_pods(cluster, runtime):
    cluster.wait_ready(*cluster.lab.machines)
    versions = [node["status"]["nodeInfo"]["containerRuntimeVersion"] for node in cluster.items("nodes")]
    assert [version.partition(":")[0] for version in versions] == [runtime] * 3
    assert sorted(voters(cluster)) == ["cp1", "cp2"]
    cluster.kubectl("run", "deaf", f"--image={images.WORKLOAD}", "--command", "busybox", "sleep", "9999")  # To SIGTERM.
    cluster.kubectl("wait", "--for=condition=Ready", "pod/deaf", "--timeout=100s")
    for workload in ("daemonset/kube-proxy", "deployment/coredns"):
        cluster.kubectl("rollout", "status", "-n", "kube-system", workload, "--timeout=100s")


def test_one_change_is_applied_and_one_that_crashes_is_undone(cluster):
    node = cluster.lab["cp2"]
    before = instances(node)
    applied(node, patches(node, flag("kube-scheduler", "--kube-api-burst=77")))
    assert restarted(before, node) & COMPONENTS == {"kube-scheduler"}

    had = files(node)
    result = outcome(
        node, "apply", "--yes", patches(node, flag("kube-scheduler", "--leader-elect-resource-lock=endpoints"))
    )
    (problem,) = result["error"]["problems"]
    assert (problem["code"], result["rolledBack"]) == ("ComponentCrashing", True)
    assert "endpoints" in " ".join(problem["detail"])
    assert (files(node), is_settled(node)) == (had, True)
    assert "--kube-api-burst=77" in running(node, "kube-scheduler")


def test_a_renewal_restarts_a_container_of_a_pod_that_stays(cluster):
    node = cluster.lab["cp2"]
    before = instances(node)
    done(node, "certs", "renew", "scheduler.conf")
    assert restarted(before, node) & COMPONENTS == {"kube-scheduler"}


def test_doctor_and_status_find_no_fault(cluster):
    for name in NODES:
        assert [each for each in done(cluster.lab[name], "doctor")["findings"] if each["severity"] == "error"] == []
    assert all(name in cluster.first.run("joinctl", "status").stdout for name in NODES)


def test_every_node_is_upgraded(cluster):
    nodes = [cluster.lab[name] for name in NODES]
    together(lambda node: node.install(NEW, programs=[]), nodes)
    for node in nodes:
        done(node, "upgrade", *(("apply", f"v{NEW}", "--yes") if node is cluster.first else ("node",)))
    for node in nodes[:2]:
        assert f'"v{NEW}"' in cluster.kubectl("get", "--raw=/version", via=node).stdout
    assert all(map(is_settled, nodes))
    for node in nodes:
        node.install(NEW, programs=["kubelet"])
        node.run("systemctl", "restart", "kubelet")

    def kubelets():
        return {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.items("nodes")}

    wait_for("the new kubelets", lambda: kubelets() == {f"v{NEW}"})
    for node in nodes:  # A new kubelet may start its static pods again.
        wait_for(f"{node.name} to be well", lambda node=node: node.run("joinctl", "doctor"), timeout=180, every=2)


def test_a_lost_quorum_is_recovered_and_a_snapshot_restored(cluster):
    first, second = cluster.first, cluster.lab["cp2"]

    def marks():
        return {item["metadata"]["name"] for item in cluster.items("configmaps")} & {"before", "after"}

    cluster.kubectl("create", "configmap", "before")
    done(first, "etcd", "snapshot", "/root/etcd.db")
    cluster.kubectl("create", "configmap", "after")
    second.stop()
    done(first, "etcd", "recover", "--yes")
    assert (marks(), sorted(voters(cluster))) == ({"before", "after"}, ["cp1"])
    done(first, "etcd", "restore", "/root/etcd.db", "--yes")
    assert marks() == {"before"}
    second.start()


def test_reset_leaves_no_container(cluster):
    # As Docker brings one. The pod that ignores SIGTERM still runs.
    cluster.lab["w1"].sh("systemctl unmask containerd; systemctl start containerd; pgrep -fx 'busybox sleep 9999'")
    for node in (cluster.lab[name] for name in reversed(NODES)):
        result = done(node, "reset", "--force", "--ignore-preflight-errors=EtcdMemberRemains")
        assert next(phase["seconds"] for phase in result["phases"] if phase["name"] == "cleanup-node") < 60
        assert instances(node) == {}
        assert node.run("pgrep", "conmon|containerd-shim", check=False).stdout == ""
        assert "/var/lib/kubelet" not in node.read("/proc/mounts")
