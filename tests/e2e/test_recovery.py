"""The worst days: a lost quorum, and restores, with kills and refusals on the way."""

import json
import signal

import pytest

from lab import binaries
from lab.cluster import Cluster
from lab.lab import together
from lab.process import wait_for
from lab.services import load_balancer
from tests import manual
from tests.certificates import ENCRYPTION, PKI
from tests.e2e.unattended import KILLED, RECORD, interrupt, node_names, outcome, refusal, voters
from tests.e2e.writer import start_writer, writes

pytestmark = pytest.mark.slow

KEYS = "/etc/encryption/config.yaml"
ALL = "--ignore-preflight-errors=all"
MANIFEST = "/etc/kubernetes/manifests/etcd.yaml"
SNAPSHOTS = "joinctl etcd snapshot /root/etcd.db; joinctl etcd snapshot /root/cluster.tar --with-pki"


def etcdctl(node, *words):
    tls = (f"--cacert={PKI}/etcd/ca.crt", f"--cert={PKI}/etcd/peer.crt", f"--key={PKI}/etcd/peer.key")
    return node.run("etcdctl", *tls, "--endpoints=https://127.0.0.1:2379", *words)


def revision(node):
    return json.loads(etcdctl(node, "endpoint", "status", "-wjson").stdout)[0]["Status"]["header"]["revision"]


def config_maps(cluster):
    return {item["metadata"]["name"] for item in cluster.items("configmaps")}


def processes(node):
    return node.run("pidof", "etcd", "kube-apiserver", "kubelet").stdout


def assert_settled(node):
    """Nothing is left over but the old data, and the node is as `diff` wants it."""
    assert not node.exists(RECORD)
    assert node.run("find", "/etc/kubernetes/manifests", "/var/lib/etcd", "-name", ".*").stdout == ""
    assert "force-new-cluster" not in node.read(MANIFEST) + node.sh("cat /proc/$(pidof etcd)/cmdline").stdout
    if node.exists("/var/lib/kubelet/joinctl-node.json"):  # A node of kubeadm's differs from the start.
        node.run("joinctl", "diff")


def three_control_planes(lab, backends, **config):
    first, *others = backends[:3]
    cluster = Cluster.init(lab, first, tool="joinctl", endpoint=load_balancer(lab, backends).endpoint(), **config)
    together(lambda node: cluster.join(node, control_plane=True), others)
    return cluster


def test_two_of_three_are_lost_and_rejoin(lab):
    cp1, cp2, cp3 = nodes = lab.nodes("cp1", "cp2", "cp3")
    cluster = three_control_planes(lab, [cp2, cp1, cp3])  # The survivor is one that joined.
    cluster.first = cp1
    cp1.run("joinctl", "etcd", "snapshot", "/root/etcd.db")
    assert refusal(cp1, "etcd", "recover", "--yes")[:2] == (2, "EtcdHasQuorum")
    assert refusal(cp1, "etcd", "restore", "/root/etcd.db", "--yes", ALL)[:2] == (2, "EtcdMembersRunning")

    start_writer(cluster, cp1, cp1.endpoint(), every=0.05)
    wait_for("twenty writes", lambda: len(writes(cp1)) > 20)
    together(lambda node: node.stop(), [cp2, cp3])
    cp1.run("systemctl", "stop", "writer")
    assert "joinctl etcd recover" in cp1.run("joinctl", "etcd", "members", check=False).stderr
    assert interrupt(cp1, "[stop] done", "etcd", "recover", "--yes").returncode == KILLED
    forget, leave, ask = outcome(cp1, "etcd", "recover", "--yes")["rejoin"]
    assert voters(cluster) == ["cp1"]
    wait_for("the load balancer", lambda: config_maps(cluster))
    assert writes(cp1).keys() <= config_maps(cluster)
    assert_settled(cp1)
    assert outcome(cp1, "etcd", "recover")["alreadyDone"]
    shown = [step.command for step in manual.steps("repair/lost-quorum.md") if step.heading == "Rejoin the others"]
    assert [" ".join(command.replace("\\\n", "").split()) for command in shown[:3]] == [forget, ask, leave]

    before = processes(cp1)
    lab.start(cp2, cp3)  # Together they are a quorum of the old cluster.
    wait_for("doctor", lambda: "EtcdSplitBrain" in cp1.run("joinctl", "doctor", check=False).output, every=2)
    assert (voters(cluster), processes(cp1)) == (["cp1"], before)
    assert refusal(cp2, "etcd", "recover", "--yes")[:2] == (2, "EtcdHasQuorum")

    together(lambda old: old.sh(leave), [cp2, cp3])
    wait_for("the load balancer", lambda: all(config_maps(cluster) for _ in nodes))
    join = cp1.sh(f"{forget}; {ask}").stdout.splitlines()[-1]
    together(lambda old: old.sh(join), [cp2, cp3])
    cluster.wait_ready(*nodes)
    assert voters(cluster) == ["cp1", "cp2", "cp3"]
    assert writes(cp1).keys() <= config_maps(cluster)
    assert refusal(cp1, "etcd", "remove", "cp9")[:2] == (3, "EtcdUnknownMember")
    assert outcome(cp1, "etcd", "remove", "cp9", "--ignore-not-found")["removed"] is None


def test_only_one_comes_back_from_a_power_cut_and_the_others_later(lab):
    cp1, cp2, cp3 = nodes = lab.nodes("cp1", "cp2", "cp3")
    cluster = three_control_planes(lab, nodes)
    cluster.first = cp3
    cluster.kubectl("create", "configmap", "before", via=cp1)
    cluster.kubectl("get", "configmap", "before", via=cp3)
    together(lambda node: node.stop(), nodes)
    cp3.start()
    recovered = outcome(cp3, "etcd", "recover", "--yes")
    print(recovered)
    assert (recovered["error"], voters(cluster)) == (None, ["cp3"])
    wait_for("the load balancer", lambda: "before" in config_maps(cluster))
    cluster.kubectl("create", "configmap", "after")
    assert_settled(cp3)

    lab.start(cp1, cp2)
    wait_for("doctor", lambda: "EtcdSplitBrain" in cp3.run("joinctl", "doctor", check=False).output, every=2)
    *_, leave, ask = recovered["rejoin"]
    for old in (cp1, cp2):
        print(old.sh(leave))
    cp1.sh(cp3.sh(ask).stdout)
    assert voters(cluster) == ["cp1", "cp3"]
    assert {"before", "after"} <= config_maps(cluster)


def test_all_are_destroyed_and_an_archive_brings_the_cluster_back(lab):
    *gone, new, worker = lab.nodes("cp1", "cp2", "cp3", "cp4", "w1")
    gone[0].write(KEYS, ENCRYPTION)
    volume = {"name": "keys", "hostPath": KEYS, "mountPath": KEYS, "pathType": "File"}
    server = {"extraArgs": [{"name": "encryption-provider-config", "value": KEYS}], "extraVolumes": [volume]}
    cluster = three_control_planes(lab, [*gone, new], cluster={"apiServer": server})
    cluster.join(worker)
    cluster.kubectl("create", "secret", "generic", "vault", "--from-literal=word=swordfish")
    source = gone[1]
    source.run("joinctl", "apply", "--yes", f"--node-ip={source.address}", "--node-label=example.com/tier=gold")
    source.sh(SNAPSHOTS)
    for name in ("etcd.db", "cluster.tar"):
        new.run("sh", "-c", f"base64 -d >/root/{name}", input=source.run("base64", f"/root/{name}").stdout)
    restore = ("etcd", "restore", "/root/cluster.tar", "--yes")
    assert refusal(new, *restore)[:2] == (2, "EtcdMembersRunning")
    assert refusal(worker, "etcd", "recover")[:2] == refusal(new, "etcd", "restore", "/root/etcd.db")[:2]
    lab.remove(*gone)

    assert outcome(new, *restore, "--dry-run")["wouldChange"]
    assert not new.exists(PKI)
    for moment in ("[begin] done", "[swap] done", "[register] done"):
        assert interrupt(new, moment, *restore).returncode == KILLED
    forget, _, ask = outcome(new, *restore)["rejoin"]
    cluster.first = new
    assert voters(cluster) == ["cp4"]
    assert wait_for("the load balancer", lambda: cluster.get("secret", "vault"))["data"] == {"word": "c3dvcmRmaXNo"}
    assert "k8s:enc:aescbc" in etcdctl(new, "get", "/registry/secrets/default/vault", "-wfields").stdout
    cluster.wait_ready(new, worker)
    cluster.let_scheduler_try(worker)  # Its Ready may still be the snapshot's. A new pod that runs is not.
    stored = cluster.get("node", "cp4")
    assert stored["metadata"]["labels"]["example.com/tier"] == "gold"
    assert new.address in [each["address"] for each in stored["status"]["addresses"]]
    assert_settled(new)

    join = new.sh(f"{forget}; {ask}").stdout.splitlines()[-1]
    lab.node("cp5").sh(join)
    assert (voters(cluster), node_names(cluster)) == (["cp4", "cp5"], {"cp4", "cp5", "w1"})


@pytest.fixture
def single(lab):
    cluster = Cluster.init(lab, lab.node("cp1"), tool="kubeadm")
    cluster.kubectl("create", "configmap", "before")
    return cluster


def test_a_control_plane_goes_back_to_its_snapshot(single):
    node = single.first
    node.sh(SNAPSHOTS)
    single.kubectl("create", "configmap", "after")
    node.sh("head -c 300000 /root/etcd.db >/root/short.db")
    before, seen = processes(node), revision(node)
    assert refusal(node, "etcd", "restore", "/root/short.db", "--yes")[:2] == (3, "SnapshotCorrupt")
    assert refusal(node, "etcd", "restore", "/root/etcd.db")[1] == "NotConfirmed"
    assert outcome(node, "etcd", "restore", "/root/etcd.db", "--dry-run")["wouldChange"]
    assert processes(node) == before

    node.run("joinctl", "etcd", "restore", "/root/etcd.db", "--yes")
    assert config_maps(single) & {"before", "after"} == {"before"}
    assert revision(node) > seen + 10**9 - 100
    watch = single.kubectl("get", "--raw", f"/api/v1/configmaps?watch=1&resourceVersion={seen}&timeoutSeconds=2")
    assert "too old resource version" in watch.stdout
    assert_settled(node)


def test_a_restore_is_finished_after_each_kill_and_can_be_undone(lab):
    node, restore = lab.node("cp1"), ("etcd", "restore", "/root/etcd.db", "--yes")
    with_etcdutl = {} if binaries.own_etcd() else {"etcd": None}
    single = Cluster.init(lab, node, tool="joinctl", cluster=with_etcdutl)
    single.kubectl("create", "configmap", "before")
    etcdctl(node, "snapshot", "save", "/root/etcd.db")
    single.kubectl("create", "configmap", "after")

    node.sh("mount -t tmpfs -o size=50m tmpfs /var/lib/etcd")  # The running etcd keeps what it has mounted.
    assert refusal(node, *restore)[:2] == (2, "DiskFull")
    node.run("umount", "/var/lib/etcd")

    assert interrupt(node, "[begin] done", *restore, by=signal.SIGTERM).returncode == 1
    assert "after" in config_maps(single)
    assert_settled(node)

    for moment in ("[begin] done", "[data] done", "stop the pod kube-apiserver", "hide /etc", "move /var/lib/etcd"):
        assert interrupt(node, moment, *restore).returncode == KILLED
    node.stop()
    node.start()
    assert refusal(node, "apply", "--yes")[1] == "UnfinishedRun"
    assert interrupt(node, "[start] done", *restore).returncode == KILLED
    (old,) = outcome(node, *restore)["etcd"]["oldData"]
    assert node.sh("ls -d /var/lib/etcd/member.*").stdout.split() == [old]
    assert config_maps(single) & {"before", "after"} == {"before"}
    assert_settled(node)

    seen, undo = revision(node), ("etcd", "restore", f"{old}/snap/db", "--yes")
    assert refusal(node, *undo)[:2] == (2, "SnapshotUnhashed")
    assert outcome(node, *undo, "--ignore-preflight-errors=SnapshotUnhashed")["ok"]
    assert "after" in config_maps(single)
    assert revision(node) > seen + 10**9 - 100


def test_a_node_of_kubeadm_with_a_hand_edit_is_rebuilt_at_its_address(single, lab):
    node, other = single.first, lab.node("other")
    node.write(f"{PKI}/audit.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n")
    edit = f"/- kube-apiserver$/a\\    - --audit-policy-file={PKI}/audit.yaml"
    node.run(
        "sh",
        "-c",
        'sed "$0" $1 >/root/edited && mv /root/edited $1',
        edit,
        MANIFEST.replace("etcd.", "kube-apiserver."),
    )
    wait_for("the edit", lambda: node.sh("grep -q audit-policy /proc/$(pidof kube-apiserver)/cmdline"))
    wait_for("the API server", lambda: config_maps(single))
    single.kubectl("patch", "node", "cp1", "-p", '{"spec": {"providerID": "lab://old"}}')
    node.run("joinctl", "etcd", "snapshot", "/root/cluster.tar", "--with-pki")
    other.run("sh", "-c", "base64 -d >/root/cluster.tar", input=node.run("base64", "/root/cluster.tar").stdout)
    restore = ("etcd", "restore", "/root/cluster.tar", "--yes")
    node.run("joinctl", "reset", "--force")
    assert refusal(other, *restore)[:2] == (2, "EndpointLost")

    Cluster.init(lab, other, tool="joinctl")
    other.run("tar", "-C", "/root", "-xf", "/root/cluster.tar", "snapshot.db")
    for file in ("/root/cluster.tar", "/root/snapshot.db"):
        assert refusal(other, "etcd", "restore", file, "--yes")[:2] == (2, "SnapshotForeign")

    print(node.run("joinctl", *restore, "--provider-id=lab://new"))
    assert single.get("node", "cp1")["spec"]["providerID"] == "lab://new"
    assert "before" in config_maps(single)
    assert "--audit-policy-file" in node.sh("cat /proc/$(pidof kube-apiserver)/cmdline").stdout
    single.wait_ready(node)
    assert_settled(node)
