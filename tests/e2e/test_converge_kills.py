"""kill -9 at every phase boundary and at seeded moments; one more run has to finish the job.

The seeded moments are fractions of an undisturbed run, which their batch makes first. `-s` shows each run.
"""

import random

import pytest

from joinctl.phases.init import INIT
from joinctl.phases.join import JOIN
from lab.cluster import Cluster
from lab.lab import together
from tests.e2e.unattended import KILLED, POOL, assert_finished, init_args, interrupt, join_args, voters
from tests.e2e.writer import writing

pytestmark = pytest.mark.slow


def boundaries(workflow):
    """The line that ends each of the phases that kubeadm lists. A group ends with its last step."""
    optional = ("start-processes", "certs/encryption", "wait-static-pods")  # These runs do not ask for them.
    names = [phase.name for phase in workflow.phases if phase.name not in optional]
    return list({name.partition("/")[0]: f"[{name}] done" for name in names}.values())


def seeded(seed, count):
    generator = random.Random(seed)
    return [round(generator.uniform(0.1, 0.8), 2) for _ in range(count)]


def kill_and_finish(node, moment, whole_run, args):
    moment = round(moment * whole_run, 2) if isinstance(moment, float) else moment
    first = interrupt(node, moment, *args)
    # A run can be quicker than the one that was timed, or end in the instant after its last line.
    assert first.returncode == KILLED or (
        first.returncode == 0 and (isinstance(moment, float) or moment in first.stderr)
    )
    second = node.run("joinctl", *args)
    if "[register] done" in first.stderr and "[kubelet-finalize" not in first.stderr:
        assert "restart the kubelet" not in second.stderr
    print(f"{'killed' if first.returncode else 'too late'}: {args[0]} at {moment}; finished in {second.seconds:.1f} s")


def batches(moments, size):
    return [
        pytest.param(moments[start : start + size], id=str(start // size)) for start in range(0, len(moments), size)
    ]


WORKER = [f"[{name}] done" for name in ("preflight", "kubelet-config", "register")]
WORKER += ["request a client certificate", "create Node", "write /etc/kubernetes/kubelet.conf", *seeded(1, 5)]
CONTROL_PLANE = [*boundaries(JOIN)[:-1], "create Node", "to etcd as a learner", "manifests/etcd.yaml"]
CONTROL_PLANE += ["manifests/kube-scheduler.yaml", *seeded(2, 4)]


def test_worker(lab):
    cp1, node = lab.nodes("cp1", "worker")
    cluster = Cluster.init(lab, cp1, tool="joinctl")
    args = join_args(cluster, *POOL)
    with writing(cluster):
        whole_run = node.run("joinctl", *args).seconds
        for moment in WORKER:
            node.run("joinctl", "reset", "-f")
            cluster.kubectl("delete", "node", node.name)
            kill_and_finish(node, moment, whole_run, args)
            assert_finished(cluster, node, control_plane=False)


@pytest.mark.parametrize("moments", batches(CONTROL_PLANE, 6))
def test_control_plane(lab, moments):
    """From one member to two, where any slip costs the quorum."""
    cp1, node = lab.nodes("cp1", "cp2")
    cluster = Cluster.init(lab, cp1, tool="joinctl")
    args = join_args(cluster, control_plane=True)
    with writing(cluster):
        whole_run = node.run("joinctl", *args).seconds if any(isinstance(each, float) for each in moments) else 0
        for moment in moments:
            node.run("joinctl", "reset", "-f")
            cluster.kubectl("delete", "node", node.name, "--ignore-not-found")
            assert voters(cluster) == ["cp1"]
            kill_and_finish(node, moment, whole_run, args)
            assert_finished(cluster, node, control_plane=True)


@pytest.mark.parametrize(
    "moments", batches([*boundaries(INIT)[:-1], "manifests/kube-scheduler.yaml", *seeded(3, 4)], 11)
)
def test_init(lab, moments):
    """Two machines share the batch, each with clusters of its own."""
    nodes = lab.nodes("first", "second")
    together(lambda index: init_again_and_again(lab, nodes[index], moments[index::2]), (0, 1))


def init_again_and_again(lab, node, moments):
    args, whole_run = init_args(lab, node, addons=True), 0
    if any(isinstance(each, float) for each in moments):
        whole_run = node.run("joinctl", *args).seconds
    for moment in moments:
        node.run("joinctl", "reset", "-f")
        kill_and_finish(node, moment, whole_run, args)
        cluster = Cluster(lab, node)
        assert_finished(cluster, node, control_plane=True)
        objects = ["configmap/kubeadm-config", "configmap/kubelet-config", "deployment/coredns", "daemonset/kube-proxy"]
        objects += ["secret/kubeadm-certs", f"secret/bootstrap-token-{cluster.token[:6]}"]
        cluster.kubectl("get", "-n", "kube-system", *objects)
        cluster.get("configmap", "cluster-info", namespace="kube-public")
        assert "kubelet-client-current.pem" in node.read("/etc/kubernetes/kubelet.conf")
