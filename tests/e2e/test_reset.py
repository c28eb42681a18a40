"""reset, token and etcd on a cluster that both tools have joined. The tests run in order and share their nodes."""

import json
import shlex

import pytest
import yaml

from lab.cluster import Cluster
from lab.process import wait_for
from tests.e2e.unattended import leftovers
from tests.unit.contract.releases import stream

KUBELET = "/var/lib/kubelet"
DATA = "/var/lib/etcd/member"


@pytest.fixture(scope="module")
def cluster(module_lab):
    first, *_ = module_lab.nodes("cp1", "cp2", "worker")
    return Cluster.init(module_lab, first, tool="joinctl")


@pytest.fixture
def cp1(cluster):
    return cluster.first


@pytest.fixture
def cp2(cluster):
    return cluster.lab["cp2"]


@pytest.fixture
def worker(cluster):
    return cluster.lab["worker"]


def attempt(node, *args, **options):
    """The exit code and the error's identifier."""
    result = node.run("joinctl", *args, "-o", "json", check=False, **options)
    return result.returncode, (json.loads(result.stdout).get("error") or {}).get("code")


def members(cluster):
    return sorted(member.get("name", "") for member in cluster.etcd_members())


def nodes(cluster):
    return sorted(node["metadata"]["name"] for node in cluster.items("nodes"))


def test_each_tool_lists_and_deletes_the_others_tokens(cluster, cp1):
    flags = ("--ttl=90m", "--description=for a pool", "--groups=system:bootstrappers:a,system:bootstrappers:b")
    ours = cp1.run("joinctl", "token", "create", *flags).output.strip()
    theirs = cp1.run("kubeadm", "token", "create", *flags).stdout.strip()
    forever = cp1.run("joinctl", "token", "generate").stdout.strip()
    cp1.run("joinctl", "token", "--kubeconfig=/etc/kubernetes/admin.conf", "create", forever, "--ttl=0")

    def listed(tool, *args):
        return cp1.run(tool, "token", "list", *args).stdout

    assert listed("joinctl").split() == listed("kubeadm").split()
    assert list(yaml.safe_load_all(listed("joinctl", "-o=yaml"))) == list(
        yaml.safe_load_all(listed("kubeadm", "-oyaml"))
    )
    tokens = {entry.pop("token"): entry for entry in stream(listed("kubeadm", "-o", "json"))}
    assert {entry.pop("token"): entry for entry in stream(listed("joinctl", "-o", "json"))} == tokens
    assert tokens[ours] | {"expires": ""} == tokens[theirs] | {"expires": ""}
    assert "expires" not in tokens[forever]
    assert attempt(cp1, "token", "create", forever) == (1, "TokenExists")

    cp1.run("joinctl", "token", "delete", theirs, "--dry-run")
    unmade = cp1.run("joinctl", "token", "create", "--dry-run").stdout.strip()
    assert theirs in listed("kubeadm")
    assert unmade not in listed("kubeadm")
    cp1.run("kubeadm", "token", "delete", ours)
    partly = cp1.run("joinctl", "token", "delete", ours, theirs, forever[:6], check=False)
    assert (partly.returncode, partly.stderr.count("[TokenNotFound]")) == (1, 1)
    assert not {ours, theirs, forever} & set(listed("kubeadm").split())


def test_reset_asks_first_and_a_dry_run_changes_nothing(cluster, cp1, cp2):
    printed = cp1.run(
        "joinctl", "token", "create", "--print-join-command", "--certificate-key", cluster.certificate_key
    )
    cp2.run("kubeadm", *shlex.split(printed.stdout)[1:])
    assert attempt(cp2, "reset", input="n\n") == (1, "NotConfirmed")
    assert attempt(cp2, "reset") == (1, "NotConfirmed")
    assert attempt(cp2, "reset", "-f", "--cert-dir=/etc") == (3, "UnsafeFolder")
    plan = cp2.run("joinctl", "reset", "--dry-run", "--delete-node").stderr
    for step in ("would delete the Node cp2", "would remove cp2 (", "would empty /var/lib/etcd"):
        assert step in plan
    assert members(cluster) == nodes(cluster) == ["cp1", "cp2"]
    assert cp2.exists(DATA)
    cp2.run("systemctl", "is-active", "kubelet")


def test_etcd_lists_the_members_and_keeps_a_healthy_one(cluster, cp1):
    listed = json.loads(cp1.run("joinctl", "etcd", "members", "-o", "json").stdout)["members"]
    assert {row["name"]: row["id"] for row in listed} == {m["name"]: f"{m['ID']:x}" for m in cluster.etcd_members()}
    assert sorted((row["role"], row["health"]) for row in listed) == [("leader", "healthy"), ("voter", "healthy")]
    assert attempt(cp1, "etcd", "remove", "cp2") == (2, "EtcdMemberAlive")
    assert attempt(cp1, "etcd", "remove", "cp3") == (3, "EtcdUnknownMember")


def test_a_member_that_cannot_leave_keeps_its_data(cluster, cp1, cp2):
    config = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ResetConfiguration", "force": True}
    config["timeouts"] = {"etcdAPICall": "1s"}
    cp2.disconnect()
    try:
        # The first member's manifest names no peer: only its database shows that it is not alone.
        assert attempt(cp1, "reset", "--config=-", input=json.dumps(config)) == (2, "EtcdMemberRemains")
        assert "[EtcdNoQuorum]" in cp1.run("joinctl", "etcd", "members", check=False).stderr
    finally:
        cp2.reconnect()
    assert cp1.exists(DATA)
    cp1.run("systemctl", "is-active", "kubelet")
    wait_for("the cluster to come back", lambda: cluster.kubectl("get", "--raw=/readyz"))


def test_joinctl_resets_kubeadms_control_plane(cluster, cp2):
    cp2.run("joinctl", "reset", "--delete-node", input="y\n")
    assert members(cluster) == nodes(cluster) == ["cp1"]
    assert leftovers(cp2) == []
    cp2.run("joinctl", "reset", "-f")


def test_joinctl_resets_kubeadms_worker_but_not_through_a_mount(cluster, cp1, worker):
    worker.run("kubeadm", *shlex.split(cp1.run("joinctl", "token", "create", "--print-join-command").stdout)[1:])
    volume = f"{KUBELET}/plugins/a volume"
    worker.write("/srv/disk/precious", "data")
    worker.sh(f"mkdir -p '{volume}'; mount --bind /srv/disk '{volume}'")
    worker.service("holder", "sh", "-c", f"cd '{volume}' && touch held && exec sleep infinity")
    wait_for("the mount to be busy", lambda: worker.exists("/srv/disk/held"))

    assert attempt(worker, "reset", "-f", "--delete-node") == (3, "InvalidKubeconfig")
    own = "--kubeconfig=/etc/kubernetes/kubelet.conf"
    assert attempt(worker, "reset", "-f", "--delete-node", own) == (4, "Forbidden")
    worker.run("systemctl", "is-active", "kubelet")
    assert attempt(worker, "reset", "-f") == (1, "StillMounted")
    assert worker.exists(f"{KUBELET}/config.yaml")
    assert "worker" in nodes(cluster)

    worker.run("systemctl", "stop", "holder")
    admin = worker.write("/root/admin.conf", cluster.kubeconfig.read_text())
    worker.write("/var/lib/etcd/member/of-another-etcd", "data")
    result = worker.run("joinctl", "reset", "-f", "--delete-node", "--kubeconfig", admin)
    assert worker.read("/srv/disk/precious") == "data"
    assert "[EtcdDataKept]" in result.stderr
    assert leftovers(worker) == [DATA, f"{DATA}/of-another-etcd"]
    assert "worker" not in nodes(cluster)
    worker.run("rm", "-r", DATA)


@pytest.mark.parametrize("name", ["cp2", "worker"])
@pytest.mark.slow
def test_joinctl_joins_after_either_tools_reset(cluster, name):
    node, control_plane = cluster.lab[name], name == "cp2"
    cluster.join(node, control_plane=control_plane)
    if control_plane:  # kubeadm finds the member through its API server's pod, and otherwise leaves it in etcd.
        wait_for("the mirror pod", lambda: cluster.get("pod", "kube-apiserver-cp2", namespace="kube-system"))
    node.run("kubeadm", "reset", "-f")
    assert name not in members(cluster)
    assert leftovers(node) == []
    cluster.kubectl("delete", "node", name)
    cluster.join(node, control_plane=control_plane)
    cluster.wait_ready(node)
    assert (name in members(cluster)) == control_plane


@pytest.mark.slow
def test_the_first_member_leaves_and_then_the_last(cluster, cp1, cp2):
    cp1.run("joinctl", "reset", "-f", "--delete-node")
    assert leftovers(cp1) == []
    assert [member["name"] for member in cluster.etcd_members(on=cp2)] == ["cp2"]
    assert cluster.kubectl("get", "nodes", "-o=name", via=cp2).stdout.split() == ["node/cp2", "node/worker"]
    assert attempt(cp2, "etcd", "remove", "cp2", "--force") == (2, "EtcdLastMember")
    cp2.run("mv", "/etc/kubernetes/manifests/etcd.yaml", "/root")
    cp2.run("joinctl", "reset", "-f")
    assert leftovers(cp2) == []
