"""The settings in git, `restart` and `node remove`, on a cluster that kubeadm made, with a client writing.

The tests share the cluster, and each builds on what the ones before it left.
"""

import time

import pytest
import yaml

from lab.cluster import Cluster
from lab.process import wait_for
from lab.services import load_balancer
from tests.e2e.changing import MANIFESTS, applied, instances, is_settled, restarted, running
from tests.e2e.unattended import outcome, refusal
from tests.e2e.writer import check_writes, start_writer

pytestmark = pytest.mark.slow

FILE, EDIT = "/root/cluster.yaml", "--profiling=false"


@pytest.fixture(scope="module")
def cluster(module_lab):
    cp1, cp2, cp3, worker = module_lab.nodes("cp1", "cp2", "cp3", "w1")
    balancer = load_balancer(module_lab, [cp1, cp2, cp3])
    made = Cluster.init(module_lab, cp1, endpoint=balancer.endpoint(), addons=True, cluster={"dns": {"disabled": True}})
    made.join(worker, tool="kubeadm")
    made.join(cp2, tool="kubeadm", control_plane=True)
    start_writer(made, balancer, balancer.endpoint(), 0.5)
    return made


def deploy(cluster, name, node):
    """One pod on that node, with a budget that allows no eviction."""
    pod = {
        "nodeSelector": {"kubernetes.io/hostname": node},
        "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}],
        "terminationGracePeriodSeconds": 2,
        "containers": [{"name": "main", "image": "registry.k8s.io/pause:3.10.1"}],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    }
    own, selector = {"metadata": {"name": name}}, {"selector": {"matchLabels": {"app": name}}}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    cluster.apply(own | {"apiVersion": "apps/v1", "kind": "Deployment", "spec": selector | {"template": template}})
    cluster.apply(
        own | {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": selector | {"minAvailable": 1}}
    )
    wait_for(f"{name} to run", lambda: cluster.get("pdb", name)["status"]["currentHealthy"] == 1, timeout=90)


def left(cluster):
    """The Nodes, and etcd's members."""
    members = sorted(each["name"] for each in cluster.etcd_members(cluster.lab["cp2"]))
    return sorted(node["metadata"]["name"] for node in cluster.items("nodes")), members


def differences(cluster, text, *names):
    """Each node's, with that file or with none: what differs, and what would restart."""
    found = []
    for node in (cluster.lab[name] for name in names):
        for each in outcome(node, "diff", *([f"--config={node.write(FILE, text)}"] if text else []))["differences"]:
            found.append((node.name, each["subject"], [field["field"] for field in each["fields"]], each["restarts"]))
    return found


def test_the_printed_settings_add_no_difference_on_any_node(cluster):
    text = cluster.first.run("joinctl", "config", "print", "cluster").stdout
    print(text)
    assert [each["kind"][:-13] for each in yaml.safe_load_all(text)] == ["Cluster", "Kubelet", "KubeProxy"]
    assert cluster.lab["cp2"].run("joinctl", "config", "print", "cluster").stdout == text
    # Until it is adopted, a node that kubeadm made lacks its identity in the kubelet's files. No setting differs.
    bare, given = (differences(cluster, each, "cp1", "cp2", "w1") for each in ("", text))
    assert (given, [restarts for *_, restarts in bare if restarts]) == (bare, [])
    cluster.first.run("kubeadm", "config", "validate", "--config", FILE)


def test_a_shared_edit_is_stored_without_a_restart_and_a_new_control_plane_gets_it(cluster):
    cp1, cp2, cp3 = (cluster.lab[name] for name in ("cp1", "cp2", "cp3"))
    for node in (cp1, cp2):
        pod = yaml.safe_load(node.read(manifest := f"{MANIFESTS}/kube-scheduler.yaml"))
        own = pod["spec"]["containers"][0]
        own["command"] += [EDIT, *["--v=3"] * (node is cp1)]
        own["volumeMounts"].append({"name": "extra", "mountPath": "/extra", "readOnly": True})
        pod["spec"]["volumes"].append({"name": "extra", "hostPath": {"path": "/etc/ssl", "type": "Directory"}})
        node.write(manifest, yaml.safe_dump(pod), mode=0o600)

    def are_mirrored():
        pods = cluster.items("pods", "-n=kube-system", "-l=component=kube-scheduler")
        return sum(EDIT in str(pod["spec"]) and pod["status"]["phase"] == "Running" for pod in pods) == 2

    wait_for("the edited schedulers", are_mirrored, timeout=120, every=1)
    before = {node: instances(node) for node in (cp1, cp2)}
    for node in (cp2, cluster.lab["w1"]):
        node.run("joinctl", "adopt", "--yes")
    print(cp1.run("joinctl", "adopt", "--yes", f"--write-config={FILE}").output)
    assert [applied(cp1, f"--config={FILE}")["restarts"], applied(cp2)["restarts"]] == [[], []]
    assert [restarted(then, node) for node, then in before.items()] == [set(), set()]
    assert EDIT not in cp2.read("/var/lib/kubelet/joinctl-node.json")
    cluster.join(cp3, control_plane=True)
    assert {EDIT, "--v=3"}.intersection(running(cp3, "kube-scheduler")) == {EDIT}
    assert "/extra" in cp3.read(manifest)
    assert differences(cluster, cp1.read(FILE), "cp1", "cp2", "cp3", "w1") == []


def test_restart_replaces_every_process_and_leaves_the_last_change_to_rollback(cluster):
    node, started = cluster.lab["cp2"], time.time()
    applied(node, "--node-label=before=restart")
    before = instances(node)
    print(node.run("joinctl", "restart", "--yes").output)
    assert (restarted(before, node), is_settled(node)) == (before.keys() - {"kube-proxy"}, True)
    node.run("joinctl", "rollback", "--yes")
    assert "before" not in cluster.get("node", "cp2")["metadata"]["labels"]
    check_writes(cluster, cluster.lab["lb"], started)


def test_a_live_worker_goes_once_its_budget_allows(cluster):
    cp2 = cluster.lab["cp2"]
    deploy(cluster, "web", "w1")
    shown = outcome(cp2, "node", "remove", "w1", "--dry-run")["removed"]["pods"]
    assert [(each["controller"], each["emptyDirs"]) for each in shown] == [("ReplicaSet", ["scratch"])]
    code, identifier, problem = refusal(cp2, "node", "remove", "w1", "--yes", "--timeout=4s")
    assert (code, identifier, "disruption budget web needs 1" in str(problem)) == (5, "EvictionRefused", True)
    cluster.kubectl("patch", "pdb", "web", "--type=merge", '-p={"spec": {"minAvailable": 0}}')
    print(cp2.run("joinctl", "node", "remove", "w1", "--yes").output)
    assert (left(cluster)[0], cluster.items("pods", "--field-selector=spec.nodeName=w1")) == (["cp1", "cp2", "cp3"], [])
    cluster.lab["w1"].run("joinctl", "reset", "--force")


def test_a_control_plane_that_has_just_died_goes_and_no_write_is_lost(cluster):
    cp2, started = cluster.lab["cp2"], time.time()
    deploy(cluster, "db", "cp1")
    cluster.first.stop()
    assert refusal(cp2, "node", "remove", "cp3", "--yes")[1] == "EtcdQuorumAtRisk"
    print(cp2.run("joinctl", "node", "remove", "cp1", "--yes").output)
    assert left(cluster) == (["cp2", "cp3"], ["cp2", "cp3"])
    assert outcome(cp2, "node", "remove", "cp1")["alreadyDone"]
    check_writes(cluster, cluster.lab["lb"], started)


def test_a_live_control_plane_goes_and_can_then_be_reset(cluster):
    cp2, started = cluster.lab["cp2"], time.time()
    print(cp2.run("joinctl", "node", "remove", "cp3", "--yes").output)
    cluster.lab["cp3"].run("joinctl", "reset", "--force")
    check_writes(cluster, cluster.lab["lb"], started)
    assert left(cluster) == (["cp2"], ["cp2"])
    assert refusal(cp2, "node", "remove", "cp2", "--yes")[1] == "LastControlPlane"
