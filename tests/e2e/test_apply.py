"""diff, apply, rollback and adopt, on three control planes behind haproxy and a worker, with a client writing.

The tests share the cluster, and each builds on what the ones before it left. kubeadm joined cp3.
"""

import json
import random
import time
from itertools import pairwise

import pytest
import yaml

from lab.cluster import Cluster, taints
from lab.lab import together
from lab.process import wait_for
from lab.services import load_balancer
from tests.certificates import LEAVES
from tests.e2e.changing import (
    JOURNAL,
    MANIFESTS,
    files,
    flag,
    instances,
    is_settled,
    patches,
    restarted,
)
from tests.e2e.unattended import KILLED, POOL, interrupt, outcome, refusal
from tests.e2e.writer import check_writes, start_writer


@pytest.fixture(scope="module")
def shared(module_lab):
    cp1, cp2, cp3, worker = module_lab.nodes("cp1", "cp2", "cp3", "w1")
    balancer = load_balancer(module_lab, [cp1, cp2, cp3])
    cluster = Cluster.init(module_lab, cp1, tool="joinctl", endpoint=balancer.endpoint())
    cluster.join(cp2, control_plane=True)
    cluster.join(worker, *POOL)
    cluster.join(cp3, tool="kubeadm", control_plane=True)
    start_writer(cluster, balancer, cluster.endpoint)
    return cluster


@pytest.fixture
def cluster(shared):
    started = time.time()
    yield shared
    check_writes(shared, shared.lab["lb"], started)


def applied(node, *args):
    result = outcome(node, "apply", "--yes", *args)
    assert result["ok"], result["error"]
    return result


def behind(node):
    return [each["cause"] for each in outcome(node, "doctor")["findings"] if each["code"] == "NodeBehind"]


def test_with_nothing_to_do_nothing_differs_and_nothing_restarts(cluster):
    for node in map(cluster.lab.machines.get, ("cp1", "cp2", "w1")):
        before = instances(node)
        assert node.run("joinctl", "diff").stdout == ""
        result = applied(node)
        assert (result["alreadyDone"], result["changed"], restarted(before, node)) == (True, False, set())
    assert cluster.first.run("joinctl", "diff", "--config=/root/init.yaml").stdout == ""


def test_adopt_keeps_the_hand_edits_of_a_node_that_kubeadm_made(cluster):
    node = cluster.lab["cp3"]
    started = instances(node)
    node.run("sed", "-i", "s/^    - --leader-elect=true/&\\n    - --v=3/", f"{MANIFESTS}/kube-scheduler.yaml")
    node.sh("echo 'maxPods: 77' >>/var/lib/kubelet/config.yaml")
    cluster.kubectl("label", "node", "cp3", "node.kubernetes.io/exclude-from-external-load-balancers-")
    wait_for("the edited scheduler", lambda: restarted(started, node) == {"kube-scheduler"})
    before, shown = instances(node), node.run("joinctl", "diff", check=False)
    assert (shown.returncode, shown.stdout.count("(edited by hand)"), "- --v=3" in shown.stdout) == (6, 3, True)
    code, identifier, problem = refusal(node, "apply", "--yes")
    assert (code, identifier, "`joinctl adopt`" in problem["fix"]) == (2, "HandEdit", True)

    node.run("joinctl", "adopt", "--yes", "--write-patches=/root/adopted")
    assert is_settled(node)
    assert restarted(before, node) == set()
    assert "--v=3" in node.read("/root/adopted/kube-scheduler_adopted+json.yaml")
    later = outcome(node, "diff", patches(node, {"kubeletconfiguration.yaml": {"podPidsLimit": 4096}}))
    assert [field["field"] for item in later["differences"] for field in item["fields"]] == ["podPidsLimit"]


@pytest.mark.slow
def test_audit_logging_and_a_name_are_added_everywhere_at_once(cluster):
    planes = [cluster.lab[name] for name in ("cp1", "cp2", "cp3")]
    documents = list(yaml.safe_load_all(cluster.first.read("/root/init.yaml")))
    documents[1]["apiServer"] = {
        "certSANs": ["api.example.com"],
        "extraArgs": [
            {"name": "audit-policy-file", "value": "/etc/audit-policy/policy.yaml"},
            {"name": "audit-log-path", "value": "/var/log/audit/api.log"},
        ],
        "extraVolumes": [
            {"name": "policy", "hostPath": "/etc/audit-policy", "mountPath": "/etc/audit-policy", "readOnly": True},
            {
                "name": "log",
                "hostPath": "/var/log/audit",
                "mountPath": "/var/log/audit",
                "pathType": "DirectoryOrCreate",
            },
        ],
    }
    rule = {"level": "Metadata", "resources": [{"group": "", "resources": ["namespaces"]}]}
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}
    for node in planes:
        node.write("/etc/audit-policy/policy.yaml", yaml.safe_dump(policy))
        node.write("/root/audit.yaml", yaml.safe_dump_all(documents))
    before = [instances(node) for node in planes]
    assert refusal(planes[0], "apply", "--config=/root/audit.yaml")[1] == "NotConfirmed"

    def restart_time(node):
        result = applied(node, "--config=/root/audit.yaml")
        assert result["restarts"] == ["kube-apiserver"]
        return node.sh("stat -c %.3Y /etc/kubernetes/manifests/kube-apiserver.yaml /var/lib/kubelet/joinctl-node.json")

    turns = sorted(tuple(map(float, found.stdout.split())) for found in together(restart_time, planes))
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(turns))
    for node, had in zip(planes, before, strict=True):
        assert restarted(had, node) & {"kube-apiserver", "etcd", "kubelet"} == {"kube-apiserver"}
        cluster.kubectl("get", "namespace", "default", "--tls-server-name=api.example.com", via=node)
        wait_for("an audit event", lambda node=node: "namespaces" in node.read("/var/log/audit/api.log"))
        assert is_settled(node)
    assert "--v=3" in planes[2].read(f"{MANIFESTS}/kube-scheduler.yaml")
    assert "api.example.com" in json.dumps(cluster.get("configmap", "kubeadm-config", namespace="kube-system"))
    assert behind(cluster.first) == []


@pytest.mark.slow
def test_certificates_are_renewed_everywhere_at_once(cluster):
    leaves = [path for path in LEAVES if "super-admin" not in path]  # Only the first control plane has that.

    def renew(node):
        had, before = node.run("sha256sum", *leaves).stdout.splitlines(), instances(node)
        result = outcome(node, "certs", "renew", "all")
        assert (result["ok"], result["warnings"]) == (True, [])
        assert set(had).isdisjoint(node.run("sha256sum", *leaves).stdout.splitlines())
        assert restarted(before, node) == {"kube-controller-manager", "kube-scheduler"}
        return node.sh(f"stat -c %.3Y {' '.join(leaves)}").stdout.split()

    planes = [cluster.lab[name] for name in ("cp1", "cp2", "cp3")]
    turns = sorted(sorted(map(float, times)) for times in together(renew, planes))
    assert all(earlier[-1] <= later[0] for earlier, later in pairwise(turns))
    assert [is_settled(node) for node in planes] == [True] * 3


def _slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


CRASHES = {
    "admission-plugin": ("kube-apiserver", flag("kube-apiserver", "--enable-admission-plugins=NodeRestricton")),
    "audit-policy": ("kube-apiserver", flag("kube-apiserver", "--audit-policy-file=/etc/kubernetes/pki/ca.crt")),
    "etcd-servers": ("kube-apiserver", flag("kube-apiserver", "--etcd-cafile=/etc/kubernetes/pki/ca.crt")),
    "election-timeout": ("etcd", flag("etcd", "--election-timeout=1")),
    "etcd-cipher": ("etcd", flag("etcd", "--cipher-suites=TLS_NONE")),
    "scheduler-config": ("kube-scheduler", flag("kube-scheduler", "--config=/etc/kubernetes/scheduler.conf")),
    "lock": ("kube-scheduler", flag("kube-scheduler", "--leader-elect-resource-lock=endpoints")),
    "controller": ("kube-controller-manager", flag("kube-controller-manager", "--controllers=nonesuch")),
    "kubelet-ca": (
        "kubelet",
        {"kubeletconfiguration.yaml": {"authentication": {"x509": {"clientCAFile": "/etc/hosts"}}}},
    ),
    "kubelet-cpus": ("kubelet", {"kubeletconfiguration.yaml": {"reservedSystemCPUs": "900-901"}}),
}


@pytest.mark.parametrize("case", [name if name == "lock" else _slow(name) for name in CRASHES])
def test_a_change_that_validates_and_then_crashes_is_undone(cluster, case):
    node, (component, contents) = cluster.lab["cp2"], CRASHES[case]
    before, running = files(node), instances(node).keys()
    result = outcome(node, "apply", "--yes", patches(node, contents))
    (problem,) = result["error"]["problems"]
    print(f"{case}: undone after {result['seconds']:.0f} s; {problem['cause']}: {problem['detail'][-1:]}")
    assert (problem["code"], result["rolledBack"]) == (
        "KubeletCrashing" if component == "kubelet" else "ComponentCrashing",
        True,
    )
    assert component in problem["cause"]
    assert problem["detail"]
    assert (files(node), instances(node).keys(), is_settled(node)) == (before, running, True)


@pytest.mark.slow
def test_a_failure_takes_back_the_earlier_components_too_and_uploads_nothing(cluster):
    node, stored = cluster.first, cluster.get("configmap", "kubeadm-config", namespace="kube-system")
    documents = list(yaml.safe_load_all(node.read("/root/audit.yaml")))
    documents[1]["controllerManager"] = {"extraArgs": [{"name": "v", "value": "1"}]}
    documents[1]["scheduler"] = {"extraArgs": [{"name": "leader-elect-resource-lock", "value": "endpoints"}]}
    before = files(node)
    result = outcome(node, "apply", "--yes", "--config", node.write("/root/bad.yaml", yaml.safe_dump_all(documents)))
    assert (result["error"]["phase"], result["rolledBack"], files(node)) == ("control-plane/scheduler", True, before)
    assert "--v=1" not in node.run("ps", "-C", "kube-controller-manager", "-o", "args=").stdout
    assert cluster.get("configmap", "kubeadm-config", namespace="kube-system") == stored


def test_other_nodes_follow_a_shared_change_and_doctor_names_those_that_have_not(cluster):
    first, worker = cluster.first, cluster.lab["w1"]
    documents = list(yaml.safe_load_all(first.read("/root/init.yaml")))
    changed = first.write("/root/kubelet.yaml", yaml.safe_dump(documents[2] | {"maxPods": 99}))
    assert applied(first, "--config", changed)["restarts"] == ["kubelet"]
    assert behind(first) == [
        "the latest change of ConfigMap kube-system/kubelet-config has not been applied on cp2, cp3, w1"
    ]
    assert applied(worker)["restarts"] == ["kubelet"]
    wait_for("the new limit", lambda: cluster.get("node", "w1")["status"]["capacity"]["pods"] == "99")
    assert behind(first)[0].endswith("on cp2, cp3")

    first.run("joinctl", "rollback", "--yes")
    assert "maxPods" not in json.dumps(cluster.get("configmap", "kubelet-config", namespace="kube-system")["data"])
    assert (is_settled(first), behind(first)[0][-5:]) == (True, "on w1")
    assert refusal(first, "rollback", "--yes")[1] == "NothingToRollBack"
    applied(worker)
    assert behind(first) == []


def test_labels_and_taints_change_without_a_restart_and_only_ours_are_removed(cluster):
    worker, change = cluster.lab["w1"], ("--node-label=example.com/pool-", "--node-label=tier=b", "--node-taint=pool-")
    cluster.kubectl("label", "node", "w1", "theirs=1")
    cluster.kubectl("taint", "node", "w1", "theirs:PreferNoSchedule")
    before, text = instances(worker), files(worker)
    _, code, problem = refusal(worker, "apply", "--yes", *change)
    assert (code, "--kubeconfig" in problem["fix"], files(worker)) == ("Forbidden", True, text)
    admin = "--kubeconfig=" + worker.write("/root/admin.conf", cluster.kubeconfig.read_text())
    applied(worker, admin, *change, "--provider-id=lab://w1")
    node = cluster.get("node", "w1")
    assert {"tier", "theirs", "example.com/pool"} & node["metadata"]["labels"].keys() == {"tier", "theirs"}
    assert (taints(node), restarted(before, worker), is_settled(worker)) == (["theirs:PreferNoSchedule"], set(), True)
    worker.run("joinctl", "rollback", "--yes", admin)
    assert (sorted(taints(cluster.get("node", "w1"))), files(worker)) == (
        ["pool=a:NoSchedule", "theirs:PreferNoSchedule"],
        text,
    )
    assert (cluster.get("node", "w1")["spec"]["providerID"], is_settled(worker)) == ("lab://w1", True)
    assert refusal(worker, "apply", "--yes", "--node-name=other")[:2] == (3, "NotLive")


def kill_and_go_on(node, moment, number, then):
    """A worker has only its kubelet to change."""
    manifest, limit = f"{MANIFESTS}/kube-scheduler.yaml", 100 + number
    scheduler = flag("kube-scheduler", f"--v={number}") if node.exists(manifest) else {}
    asked, before = patches(node, scheduler | {"kubeletconfiguration.yaml": {"maxPods": limit}}), files(node)
    killed = interrupt(node, moment, "apply", "--yes", asked).returncode == KILLED
    began = node.exists(JOURNAL)
    if then == "rollback" and (began or files(node) != before):
        node.run("joinctl", "rollback", "--yes")
    elif then != "rollback":
        applied(node, *([asked] if then == "same" else []))
    has = f"maxPods: {limit}" in node.read("/var/lib/kubelet/config.yaml")
    assert is_settled(node)
    assert has if then == "same" else files(node) == before or (then == "bare" and has)
    assert "kubelet" in instances(node)
    if scheduler:
        running = node.run("ps", "-C", "kube-scheduler", "-o", "args=").stdout.split()
        assert (f"--v={number}" in running, f"--v={number}\n" in node.read(manifest)) == (has, has)
    return killed, began


def test_a_killed_apply_is_finished_by_the_next(cluster):
    assert kill_and_go_on(cluster.lab["w1"], "config.yaml (0644)", 1, "same") == (True, True)


@pytest.mark.slow
def test_twenty_killed_applies_are_finished_or_undone(cluster):
    def kill_ten(name):
        chance, ways, whole = random.Random(name), ("same", "rollback", "bare"), {"cp2": 22, "w1": 7}[name]
        moments = [round(chance.uniform(0.8, whole), 2) for _ in range(10)]
        return [kill_and_go_on(cluster.lab[name], moment, 10 + n, ways[n % 3]) for n, moment in enumerate(moments)]

    ends = [end for ten in together(kill_ten, ["cp2", "w1"]) for end in ten]
    print(f"{sum(killed for killed, _ in ends)} were killed, {sum(began for _, began in ends)} of them in mid-change")
    assert sum(began for _, began in ends) >= 10


@pytest.mark.slow
def test_etcd_is_not_restarted_while_another_member_is_down(cluster):
    node, other = cluster.lab["cp2"], cluster.lab["cp3"]
    stopped, before = instances(other)["etcd"], instances(node)
    other.run("kill", "-STOP", stopped)
    try:
        code = refusal(node, "apply", "--yes", patches(node, flag("etcd", "--log-level=warn")))[1]
    finally:
        other.run("kill", "-CONT", stopped)
    assert (code, restarted(before, node) & {"etcd", "kubelet"}, is_settled(node)) == ("EtcdQuorumAtRisk", set(), True)


@pytest.mark.slow
def test_rollback_works_with_every_api_server_down(shared):
    node = shared.lab["cp2"]
    before = files(node)
    applied(node, "--node-label=short=lived", patches(node, {"kubeletconfiguration.yaml": {"maxPods": 33}}))
    shared.lab["lb"].run("systemctl", "stop", "balancer")
    node.run("kill", "-STOP", instances(node)["kube-apiserver"])
    result = outcome(node, "rollback", "--yes")
    assert (result["ok"], {each["code"] for each in result["warnings"]}) == (True, {"NoLease", "NotApplied"})
    assert files(node) == before
    node.run("kill", "-CONT", instances(node)["kube-apiserver"])
    node.run("joinctl", "rollback", "--yes")
    assert "short" not in shared.kubectl("get", "node", "cp2", "--show-labels", via=node).stdout
