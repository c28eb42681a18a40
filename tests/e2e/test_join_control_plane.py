"""joinctl joins a control plane, and then a worker, to a cluster that kubeadm made, while the bait waits."""

import json
from functools import partial
from types import SimpleNamespace

import pytest
import yaml

from lab.cluster import BAIT, CONTROL_PLANE, Cluster, taints, workloads
from lab.process import wait_for
from tests.e2e.unattended import outcome

TAINT = f"{CONTROL_PLANE}:NoSchedule"
CONFIG = "/var/lib/kubelet/config.yaml"


@pytest.fixture(scope="module")
def cluster(module_lab):
    cluster = Cluster.init(module_lab, module_lab.node("cp1"))
    cluster.set_bait()
    return cluster


@pytest.fixture(scope="module")
def watch(cluster):
    with cluster.watch() as watch:
        yield watch


@pytest.fixture(scope="module")
def joined(cluster, watch):
    """The control plane that joinctl joined, and what was true just before and just after."""
    node, before = cluster.lab.node("by-joinctl"), shared_config(cluster)
    result = cluster.join(node, control_plane=True)
    members = cluster.etcd_members()
    health = cluster.kubectl("get", "--raw=/livez", via=node, check=False)
    cluster.wait_ready(node)
    return SimpleNamespace(node=node, result=result, config_before=before, members=members, health=health)


@pytest.fixture(scope="module")
def reference(cluster, watch):
    """A control plane that kubeadm joined. Its gap is a race, so a join that got lucky is done again."""
    for attempt in (1, 2, 3):
        node = cluster.lab.node(f"by-kubeadm-{attempt}")
        cluster.join(node, tool="kubeadm", control_plane=True)
        cluster.wait_ready(node)
        if watch.bound(node.name) or attempt == 3:
            break
        cluster.retire(node)
    return node


def shared_config(cluster):
    return cluster.get("configmap", "kubelet-config", namespace="kube-system")


def kubelet_server(node):
    return yaml.safe_load(node.read("/etc/kubernetes/kubelet.conf"))["clusters"][0]["cluster"]["server"]


def configured_taints(node):
    return taints({"spec": {"taints": yaml.safe_load(node.read(CONFIG)).get("registerWithTaints", [])}})


def test_the_first_version_has_the_taint_and_the_role_label(joined, watch):
    first = watch.first_version(joined.node.name)
    assert TAINT in taints(first)
    assert first["metadata"]["labels"][CONTROL_PLANE] == ""
    assert first["metadata"]["labels"]["node.kubernetes.io/exclude-from-external-load-balancers"] == ""


def test_no_bait_is_ever_bound(cluster, joined, watch):
    cluster.let_scheduler_try(joined.node)
    assert watch.bound(joined.node.name) == []
    assert all(TAINT in taints(version) for version in watch.versions(joined.node.name))


def test_the_same_watch_catches_a_pod_on_kubeadms_control_plane(reference, watch):
    first = watch.first_version(reference.name)
    assert TAINT not in taints(first)
    assert CONTROL_PLANE not in first["metadata"]["labels"]
    assert BAIT & workloads(watch.bound(reference.name))


def test_when_join_returns_etcd_has_the_voting_member_and_the_api_server_answers(joined):
    (member,) = (member for member in joined.members if member.get("name") == joined.node.name)
    assert not member.get("isLearner")
    assert member["peerURLs"] == [f"https://{joined.node.endpoint(2380)}"]
    assert joined.health.stdout == "ok", joined.health


def test_the_new_api_server_stores_writes(cluster, joined):
    cluster.kubectl("create", "configmap", "through-the-new-one", "--from-literal=a=b", via=joined.node)
    assert cluster.get("configmap", "through-the-new-one")["data"] == {"a": "b"}


def test_the_kubelet_uses_its_local_api_server_as_kubeadms_does(joined, reference):
    def talks_only_to_its_own(node):
        connections = node.run("ss", "-Htnp", "state", "established", "dport = :6443").stdout.splitlines()
        return {line.split()[3] for line in connections if '"kubelet"' in line} == {node.endpoint()}

    for node in (reference, joined.node):
        assert kubelet_server(node) == f"https://{node.endpoint()}"
        wait_for(f"the kubelet of {node.name} to connect", partial(talks_only_to_its_own, node))


def test_secrets_are_neither_printed_nor_left_behind(cluster, joined):
    secret = cluster.token.split(".")[1]
    assert secret not in joined.result.output
    assert cluster.certificate_key not in joined.result.output
    found = joined.node.run("grep", "-rlsF", secret, "/etc/kubernetes", "/var/lib/kubelet", "/run/joinctl", check=False)
    assert found.stdout == ""


def test_the_files_and_their_modes_are_kubeadms(joined, reference):
    def listing(node):
        script = "find /etc/kubernetes /var/lib/kubelet/*.{yaml,env} -not -type d -printf '%p %m %u\\n' | sort"
        return node.sh(script).stdout.splitlines()

    private = [line.replace(" 644 ", " 600 ") if "/var/lib/kubelet/" in line else line for line in listing(reference)]
    assert listing(joined.node) == private


def test_the_shared_kubelet_config_is_unchanged(cluster, joined):
    assert shared_config(cluster) == joined.config_before


def test_a_later_worker_is_ready_and_untainted_and_takes_all_the_bait(cluster, joined, watch):
    cluster.set_bait()
    worker = cluster.lab.node("worker")
    cluster.join(worker)
    cluster.wait_ready(worker)
    wait_for("the not-ready taint to go", lambda: taints(cluster.get("node", worker.name)) == [])
    ever = {taint for version in watch.versions(worker.name) for taint in taints(version)}
    assert {taint for taint in ever if not taint.startswith("node.kubernetes.io/not-ready:")} == set()
    assert configured_taints(worker) == []
    # This also shows that the bait was live when the control plane kept it off.
    wait_for("all the bait to land", lambda: workloads(watch.bound(worker.name)) == BAIT)
    assert watch.bound(joined.node.name) == []


def test_status_shows_what_the_joins_reported_and_no_difference_from_kubeadms(cluster, joined, reference):
    def nodes(seen):
        return {each["name"]: each for each in seen["nodes"]}

    here = outcome(joined.node, "status", "--wait=3m")
    worker, name = cluster.lab["worker"], joined.node.name
    admin = worker.write("/tmp/admin.conf", cluster.kubeconfig.read_text(), mode=0o644)
    user = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
    afar = json.loads(worker.run(*user, "joinctl", "status", "--kubeconfig", admin, "--wait=30s", "-ojson").stdout)

    assert (here["well"], here["etcd"]["source"], afar["etcd"]["source"]) == (True, "etcd", "pods")
    assert sorted(each["state"] for each in here["etcd"]["members"]) == ["follower", "follower", "leader"]
    assert [each["state"] for each in afar["etcd"]["members"]] == ["ready"] * 3
    assert nodes(afar)[name]["certificate"] == nodes(here)[name]["certificate"] is not None
    assert nodes(afar)[name]["report"]["stale"] is False
    assert nodes(afar)["worker"]["certificate"]["name"] == "kubelet.conf"
    assert (nodes(afar)["cp1"]["certificate"], nodes(afar)["cp1"]["unfinished"]) == (None, None)
    assert afar["enforcement"] == {"differs": False, "unknown": [reference.name, "cp1"]}
    assert [step["command"] for step in afar["next"]] == ["joinctl adopt"]


def test_the_taint_outlives_kubeadms_upgrade_of_the_kubelet_config(joined):
    node = joined.node
    assert configured_taints(node) == [TAINT]
    node.write(CONFIG, node.read(CONFIG) + "\nmaxOpenFiles: 4242\n")
    node.run("kubeadm", "upgrade", "node", "phase", "kubelet-config")
    assert "4242" not in node.read(CONFIG), "kubeadm did not rewrite the file"
    assert configured_taints(node) == [TAINT]


# Last, as it lets the bait in.
def test_a_removed_taint_stays_off_until_mark_control_plane_is_run(cluster, joined):
    node = joined.node
    cluster.kubectl("taint", "node", node.name, f"{TAINT}-", "example.com/other=kept:PreferNoSchedule")
    node.run("systemctl", "restart", "kubelet")
    invocation = node.run("systemctl", "show", "--value", "--property=InvocationID", "kubelet").stdout.strip()
    log = ("journalctl", f"_SYSTEMD_INVOCATION_ID={invocation}")
    wait_for("the kubelet to register again", lambda: "Successfully registered node" in node.run(*log).stdout)
    assert TAINT not in taints(cluster.get("node", node.name))

    node.run("joinctl", "join", "phase", "mark-control-plane")
    assert {TAINT, "example.com/other=kept:PreferNoSchedule"} <= set(taints(cluster.get("node", node.name)))
