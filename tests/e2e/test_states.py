"""Each state of a machine against each command. Every cell ends in a right node, or a refusal whose fix works.

One machine walks through the states for each tool and role. The commands that refuse share a state, since they must
leave it as it is. Their fixes must agree; the fix is run once, and has to leave an empty machine, which is a row too.
"""

import pytest

from lab.cluster import Cluster
from lab.lab import together
from lab.process import wait_for
from tests.e2e.unattended import (
    assert_finished,
    files,
    fix_of,
    follow,
    init_args,
    insist,
    kill,
    leftovers,
    node_names,
    outcome,
    voters,
)

pytestmark = pytest.mark.slow

WORKER, CONTROL_PLANE = "worker", "control-plane"
WORKS = None
# What init, a worker's join and a control plane's join refuse with, and what doctor finds. reset always works.
TABLE = {
    (WORKER, "finished"): ("OtherRole", WORKS, "OtherRole", None),
    (WORKER, "killed"): ("OtherRole", WORKS, "OtherRole", "UnfinishedRun"),
    (WORKER, "killed in kubeadm"): ("OtherRole", WORKS, "OtherRole", "UnfinishedRun"),
    (WORKER, "half reset"): ("UnfinishedReset",) * 4,
    (WORKER, "half reset in kubeadm"): ("OtherRole", WORKS, "OtherRole", "KubeletStopped"),
    (WORKER, "cloned"): ("OtherRole", "OtherNode", "OtherNode", "OtherNode"),
    (WORKER, "moved"): ("OtherRole", WORKS, "OtherRole", None),
    (CONTROL_PLANE, "finished"): ("OtherCluster", "OtherRole", WORKS, None),
    (CONTROL_PLANE, "killed"): ("OtherRole", "OtherRole", WORKS, "UnfinishedRun"),
    (CONTROL_PLANE, "killed in kubeadm"): ("OtherCluster", "OtherRole", WORKS, "ControlPlaneUnlabelled"),
    (CONTROL_PLANE, "half reset"): ("UnfinishedReset",) * 4,
    (CONTROL_PLANE, "half reset in kubeadm"): ("UnfinishedReset",) * 4,
    (CONTROL_PLANE, "cloned"): ("AddressChanged",) * 4,
    (CONTROL_PLANE, "moved"): ("AddressChanged",) * 4,
}
JOIN_KILLED_AT = {
    ("joinctl", WORKER): "write /etc/kubernetes/kubelet.conf",
    ("joinctl", CONTROL_PLANE): "to etcd as a learner",
    ("kubeadm", WORKER): "Waiting for a healthy kubelet",
    ("kubeadm", CONTROL_PLANE): "Waiting for the new etcd member",  # It has its vote, and its Node no taint.
}
RESET_KILLED_AT = {"joinctl": "stop the kubelet", "kubeadm": "Unmounting mounted directories"}
POOL = {
    "taints": [{"key": "pool", "value": "a", "effect": "NoSchedule"}],
    "kubeletExtraArgs": [{"name": "node-labels", "value": "example.com/pool=a"}],
}


@pytest.fixture(scope="module")
def cluster(module_lab):
    """Two voters, so that a third can be lost."""
    first, second = module_lab.nodes("cp1", "cp2")
    cluster = Cluster.init(module_lab, first, tool="joinctl")
    cluster.join(second, control_plane=True)
    return cluster


@pytest.fixture
def boot(cluster):
    """Boots a machine. Afterwards, the cluster is as it was."""
    yield cluster.lab.node
    cluster.lab.remove(*(node for name, node in cluster.lab.machines.items() if name not in ("cp1", "cp2")))
    for member in cluster.etcd_members():
        if member.get("name") not in ("cp1", "cp2"):
            cluster.first.run("joinctl", "etcd", "remove", f"{member['ID']:x}")
    for name in node_names(cluster) - {"cp1", "cp2"}:
        cluster.kubectl("delete", "node", name)


def command(cluster, node, name):
    """Arguments that both tools take."""
    if name == "init":
        return init_args(cluster.lab, node)
    changes = {"nodeRegistration": POOL} if name == WORKER else {}
    config = cluster.join_config(changes, control_plane=name == CONTROL_PLANE)
    return ["join", "--config", node.write(f"/root/{name}.yaml", config)]


def membership(cluster):
    return [member["ID"] for member in cluster.etcd_members()]


def row(cluster, node, role, state):
    """Runs all that must leave this state alone, and gives the problem whose fix they share."""
    *expected, finding = TABLE[role, state]
    before, seen, problems = (files(node), membership(cluster)), [], []
    for name, code in zip(("init", WORKER, CONTROL_PLANE), expected, strict=True):
        error = code and outcome(node, *command(cluster, node, name))["error"]
        seen.append(error and error["code"])
        problems += error["problems"][:1] if error else []
    report = outcome(node, "doctor")
    found = [each["code"] for each in report["findings"]]
    problems += [each for each in report["findings"] if each["check"] == "machine"]
    print(f"{node.name}, {state}: {seen}; doctor: {found}")
    assert (files(node), membership(cluster)) == before, problems
    assert seen == expected, (state, problems)
    assert finding in found if finding else report["ok"], (state, report)
    fix = ("apply", "--apiserver-advertise-address", node.address) if state == "moved" else ("reset",)
    assert {tuple(fix_of(each)) for each in problems} == {("joinctl", *(fix if role == CONTROL_PLANE else ["reset"]))}
    return problems[0]


def assert_empty(cluster, node):
    assert leftovers(node) == []
    assert not [member for member in cluster.etcd_members() if f"//{node.address}:" in member["peerURLs"][0]]


def join(cluster, node, role):
    insist(cluster, node, *command(cluster, node, role))
    assert_finished(cluster, node, control_plane=role == CONTROL_PLANE)
    if role == WORKER:
        assert node.name not in voters(cluster)
        assert not node.exists("/etc/kubernetes/pki/ca.key")


def leave(cluster, node, problem):
    """By the printed fix. The Node goes too, so that the next join has to make a right one."""
    follow(cluster, node, problem)
    assert_empty(cluster, node)
    assert voters(cluster) == ["cp1", "cp2"]
    cluster.kubectl("delete", "node", node.name, "--ignore-not-found")


def killed(cluster, node, tool, role):
    def cut_short():
        kill(node, JOIN_KILLED_AT[tool, role], *command(cluster, node, role), tool=tool)
        if tool == "kubeadm":  # Its kubelet goes on alone.
            cluster.wait_ready(node)

    cut_short()
    leave(cluster, node, row(cluster, node, role, "killed" if tool == "joinctl" else "killed in kubeadm"))
    cut_short()
    join(cluster, node, role)


def half_reset(cluster, node, tool, role):
    if tool == "kubeadm" and role == CONTROL_PLANE:  # kubeadm finds the member through this pod.
        wait_for("the mirror pod", lambda: cluster.get("pod", f"kube-apiserver-{node.name}", namespace="kube-system"))
    kill(node, RESET_KILLED_AT[tool], "reset", "-f", tool=tool)
    problem = row(cluster, node, role, "half reset" if tool == "joinctl" else "half reset in kubeadm")
    if (tool, role) == ("kubeadm", WORKER):  # Only its kubelet has been stopped.
        join(cluster, node, role)
        node.run("systemctl", "is-active", "kubelet")
        kill(node, RESET_KILLED_AT[tool], "reset", "-f", tool=tool)
    leave(cluster, node, problem)


def finished(cluster, node, tool, role):
    node.run(tool, *command(cluster, node, role))
    cluster.wait_ready(node)
    row(cluster, node, role, "finished")
    before = files(node)
    assert outcome(node, *command(cluster, node, role))["alreadyDone"]
    assert files(node) == before


def cloned(cluster, node, role):
    def original():
        stored = cluster.get("node", node.name)
        return stored["metadata"]["uid"], stored["status"]["addresses"], membership(cluster)

    def one(same_id):
        clone = cluster.lab.clone(node, f"{node.name}-{'twin' if same_id else 'copy'}", same_id=same_id)
        problem = row(cluster, clone, role, "cloned")
        admin = clone.write("/root/admin.conf", cluster.kubeconfig.read_text())
        clone.run("joinctl", "reset", "-f", "--delete-node", f"--kubeconfig={admin}", check=False)
        follow(cluster, clone, problem)
        assert_empty(cluster, clone)
        join(cluster, clone, WORKER)
        cluster.lab.remove(clone)

    before = original()
    together(one, (False, True))
    assert original() == before


def moved(cluster, node, role):
    cluster.lab.move(node)

    def is_known():
        return node.address in str(cluster.get("node", node.name)["status"]["addresses"])

    if role == WORKER:
        wait_for("the Node to have the new address", is_known)
    row(cluster, node, role, "moved")
    join(cluster, node, role)
    wait_for("the Node to have the new address", is_known)
    leave(cluster, node, {"fix": "`joinctl reset`"})


@pytest.mark.parametrize("role", [WORKER, CONTROL_PLANE])
@pytest.mark.parametrize("tool", ["joinctl", "kubeadm"])
def test_every_state(cluster, boot, tool, role):
    node = boot(f"{tool}-{role}")
    killed(cluster, node, tool, role)
    half_reset(cluster, node, tool, role)
    finished(cluster, node, tool, role)
    cloned(cluster, node, role)
    moved(cluster, node, role)


def test_an_empty_machine(cluster, boot):
    """The walks above begin with its joins."""
    node = boot("empty")
    assert outcome(node, "doctor")["error"]["code"] == "InvalidKubeconfig"  # There is nothing to examine.
    assert outcome(node, "reset", "-f")["ok"]
    assert_empty(cluster, node)
    node.run("joinctl", *command(cluster, node, "init"))
    assert_finished(Cluster(cluster.lab, node), node, control_plane=True)
