"""One cluster grows through kills, signals, reruns and lost machines, while a client writes. The tests run in order."""

import json
import shlex
import signal

import pytest

from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.lab import together
from lab.process import wait_for
from tests.e2e.unattended import (
    KILLED,
    POOL,
    TAINT,
    assert_finished,
    files,
    init_args,
    interrupt,
    join_args,
    node_names,
    outcome,
    refusal,
    voters,
)
from tests.e2e.writer import writing

LEARNER_ADDED = "to etcd as a learner"
DATA = "/var/lib/etcd/member"


@pytest.fixture(scope="module")
def cluster(module_lab):
    """Made by an init that was killed between its two starts, then once its control plane was up, and run again."""
    first, *_ = module_lab.nodes("cp1", "cp2", "w1")
    assert interrupt(first, "manifests/kube-scheduler.yaml", *init_args(module_lab, first)).returncode == KILLED
    assert manifests(first) == ["etcd", "kube-apiserver", "kube-scheduler"]
    assert interrupt(first, "[wait-control-plane] done", *init_args(module_lab, first)).returncode == KILLED
    first.run("joinctl", *init_args(module_lab, first))
    cluster = Cluster(module_lab, first)
    with writing(cluster):
        yield cluster


def manifests(node):
    return [name.removesuffix(".yaml") for name in node.run("ls", "/etc/kubernetes/manifests").stdout.split()]


def processes(node):
    """Changes if the kubelet or a container restarts, or a file is written."""
    kubelet = node.run("systemctl", "show", "--property=InvocationID", "kubelet").stdout
    return kubelet, files(node), sorted(node.run("ctr", "-n", "k8s.io", "tasks", "list", "-q").stdout.split())


def assert_does_nothing(cluster, node, taint, *args):
    cluster.kubectl("taint", "node", node.name, f"{taint}-")
    before = processes(node)
    result = outcome(node, *args)
    assert (result["ok"], result["alreadyDone"], result["changed"]) == (True, True, False), result
    assert processes(node) == before
    assert taint not in taints(cluster.get("node", node.name))


def test_a_killed_init_is_finished_and_then_left_alone(cluster):
    assert_finished(cluster, cluster.first, control_plane=True)
    assert_does_nothing(cluster, cluster.first, TAINT, *init_args(cluster.lab, cluster.first))


def test_two_runs_on_one_host_exclude_each_other(cluster):
    node = cluster.lab["w1"]
    node.service("first", "joinctl", *join_args(cluster, "--token=nosuch.0123456789abcdef"))
    wait_for("the first run to be waiting", lambda: "[preflight]" in node.logs("first"))
    for args in (join_args(cluster), ["reset", "-f"]):
        assert refusal(node, *args)[:2] == (5, "AlreadyRunning")
    node.run("systemctl", "stop", "first")


def test_a_killed_worker_join_is_finished_and_then_needs_no_token(cluster):
    node = cluster.lab["w1"]
    token = cluster.first.run("joinctl", "token", "create").stdout.strip()
    args = join_args(cluster, f"--token={token}", *POOL)
    assert interrupt(node, "create Node", *args).returncode == KILLED
    node.run("joinctl", *args)
    assert_finished(cluster, node, control_plane=False)
    expired = json.dumps({"stringData": {"expiration": "2001-01-01T00:00:00Z"}})
    cluster.kubectl("patch", "secret", "-n", "kube-system", f"bootstrap-token-{token[:6]}", "-p", expired)
    wait_for("the token to be cleaned away", lambda: token not in cluster.first.run("joinctl", "token", "list").stdout)
    assert_does_nothing(cluster, node, "pool=a:NoSchedule", *args)


def test_a_joined_node_refuses_another_cluster(cluster):
    node = cluster.lab["w1"]
    before = processes(node)
    args = [word.replace(cluster.pin, f"sha256:{'0' * 64}") for word in join_args(cluster)]
    assert refusal(node, *args)[:2] == (2, "OtherCluster")
    assert outcome(node, *init_args(cluster.lab, node))["error"]["exitCode"] == 2
    assert processes(node) == before


def test_a_live_node_and_another_provider_id_are_refused(cluster):
    node = cluster.lab["cp2"]
    assert refusal(node, *join_args(cluster, "--node-name=w1"))[:2] == (2, "NodeInUse")
    cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "old"}, "spec": {"providerID": "lab://1"}})
    assert refusal(node, *join_args(cluster, "--node-name=old", "--provider-id=lab://2"))[:2] == (2, "NodeProviderID")
    cluster.kubectl("delete", "node", "old")
    assert not node.exists("/etc/kubernetes/pki/ca.crt")


def test_a_leftover_node_without_the_taint_is_refused_with_the_command_that_fixes_it(cluster):
    node = cluster.lab["w1"]
    node.run("joinctl", "reset", "-f")
    status, code, problem = refusal(node, *join_args(cluster, *POOL))
    assert (status, code) == (2, "LeftoverNode")
    cluster.kubectl(*shlex.split(problem["fix"].split("`")[1])[1:])
    node.run("joinctl", *join_args(cluster, *POOL))
    assert_finished(cluster, node, control_plane=False)
    node.run(
        "joinctl", "reset", "-f", "--delete-node", "--kubeconfig", node.write("/a", cluster.kubeconfig.read_text())
    )


def test_sigterm_takes_back_the_learner_and_the_node(cluster):
    node = cluster.lab["cp2"]
    args = join_args(cluster, control_plane=True)
    result = interrupt(node, "write /etc/kubernetes/manifests/etcd.yaml", *args, by=signal.SIGTERM)
    assert (result.returncode, "[Interrupted]" in result.stderr) == (1, True), result
    assert voters(cluster) == ["cp1"]
    assert "cp2" not in node_names(cluster)
    assert not node.exists(DATA)
    assert manifests(node) == ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]


@pytest.mark.slow
def test_sigterm_leaves_a_voter_and_its_node(cluster):
    node = cluster.lab["cp2"]
    args = join_args(cluster, control_plane=True)
    result = interrupt(node, "[etcd-join] done", *args, by=signal.SIGTERM)
    assert (result.returncode, "[Interrupted]" in result.stderr) == (1, True), result
    assert "delete Node" not in result.stderr
    assert voters(cluster) == ["cp1", "cp2"]
    assert CONTROL_PLANE in cluster.get("node", "cp2")["metadata"]["labels"]
    node.run("joinctl", "reset", "-f", "--delete-node")
    assert voters(cluster) == ["cp1"]


@pytest.fixture(scope="module")
def killed_learner(cluster):
    """cp2's, behind which cp3 waits until cp2 runs again, together with two workers."""
    lab = cluster.lab
    cp2, w1, (cp3, w2) = lab["cp2"], lab["w1"], lab.nodes("cp3", "w2")
    args = join_args(cluster, control_plane=True)
    assert interrupt(cp2, LEARNER_ADDED, *args).returncode == KILLED
    (learner,) = (member for member in cluster.etcd_members() if member.get("isLearner"))
    cp3.service("join", "joinctl", *args)
    wait_for("cp3 to say whom it waits for", lambda: f"{cp2.endpoint(2380)}) is joining etcd" in cp3.logs("join"))

    together(lambda node: node.run("joinctl", *(args if node is cp2 else join_args(cluster, *POOL))), [cp2, w1, w2])
    assert wait_for("cp3's result", lambda: json.loads(cp3.read("/run/joinctl/join.json")), timeout=180, every=1)["ok"]
    return learner


@pytest.mark.slow
def test_two_control_planes_and_two_workers_join_at_once(cluster, killed_learner):
    for name in ("cp2", "cp3", "w1", "w2"):
        assert_finished(cluster, cluster.lab[name], control_plane=name.startswith("cp"))
    assert {member["name"]: member["ID"] for member in cluster.etcd_members()}["cp2"] == killed_learner["ID"]
    assert_does_nothing(cluster, cluster.lab["cp2"], TAINT, *join_args(cluster, control_plane=True))


@pytest.mark.slow
@pytest.mark.usefixtures("killed_learner")
def test_a_dead_member_is_named_and_its_replacement_outlasts_a_cut_cable(cluster):
    lab, cp1 = cluster.lab, cluster.first
    lab.remove(lab["cp3"], lab["w1"], lab["w2"])
    node, args = lab.node("cp4"), join_args(cluster, control_plane=True)
    status, code, problem = refusal(node, *args)
    assert (status, code) == (2, "EtcdMemberDead")
    assert "`joinctl etcd remove cp3`" in problem["fix"]
    assert "cp4" not in node_names(cluster)
    rows = [row.split() for row in cp1.run("joinctl", "etcd", "members").stdout.splitlines()[1:]]
    assert {row[0]: row[3] for row in rows} == {"cp1": "healthy", "cp2": "healthy", "cp3": "unreachable"}
    assert refusal(cp1, "etcd", "remove", "cp2", "--force")[:2] == (2, "EtcdQuorumAtRisk")
    assert refusal(lab["cp2"], "reset", "-f")[:2] == (2, "EtcdMemberRemains")
    cp1.run("joinctl", "etcd", "remove", "cp3")
    assert voters(cluster) == ["cp1", "cp2"]

    # A leftover Node, with neither the taint nor the role.
    cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "cp4"}})
    node.run("rm", "/run/joinctl/join.json")
    node.service("join", "joinctl", *args)
    wait_for("the join to be under way", lambda: "[check-etcd] done" in node.logs("join"), every=0.05)
    node.disconnect()
    try:
        wait_for("the join to notice", lambda: "not answer" in node.logs("join"), every=0.5)
    finally:
        node.reconnect()
    assert wait_for("its result", lambda: json.loads(node.read("/run/joinctl/join.json")), timeout=180, every=1)["ok"]
    assert_finished(cluster, node, control_plane=True)
