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
    KEYS,
    MANIFESTS,
    applied,
    config,
    encrypting,
    encryption,
    files,
    findings,
    flag,
    instances,
    is_settled,
    patches,
    restarted,
    running,
    stored,
)
from tests.e2e.unattended import KILLED, POOL, interrupt, outcome, refusal
from tests.e2e.writer import check_writes, start_writer

CLUSTER = "ClusterConfiguration"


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


def test_a_rollback_after_adopt_takes_back_the_adoption_alone(cluster):
    node, kubelet = cluster.lab["w1"], "/var/lib/kubelet/config.yaml"
    applied(node, "--node-label=earlier=apply")
    text = node.read(kubelet)
    node.write(kubelet, f"{text}podPidsLimit: 4000\n")
    node.run("joinctl", "adopt", "--yes")
    node.run("joinctl", "rollback", "--yes")
    assert cluster.get("node", "w1")["metadata"]["labels"]["earlier"] == "apply"
    assert [item["handEdit"] for item in outcome(node, "diff")["differences"]] == [True]
    node.write(kubelet, text)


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
    before, scheduler = [instances(node) for node in planes], planes[2].read(f"{MANIFESTS}/kube-scheduler.yaml")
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
    assert planes[2].read(f"{MANIFESTS}/kube-scheduler.yaml") == scheduler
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


CRASHES = {
    "admission-plugin": ("kube-apiserver", flag("kube-apiserver", "--enable-admission-plugins=NodeRestricton")),
    "tracing": ("kube-apiserver", flag("kube-apiserver", "--tracing-config-file=/etc/kubernetes/pki/ca.crt")),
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


@pytest.mark.slow
@pytest.mark.parametrize("case", CRASHES)
def test_a_change_that_validates_and_then_crashes_is_undone(cluster, case):
    node, (component, contents) = cluster.lab["cp2"], CRASHES[case]
    before, programs = files(node), instances(node).keys()
    result = outcome(node, "apply", "--yes", patches(node, contents))
    (problem,) = result["error"]["problems"]
    print(f"{case}: undone after {result['seconds']:.0f} s; {problem['cause']}: {problem['detail'][-1:]}")
    assert (problem["code"], result["rolledBack"]) == (
        "KubeletCrashing" if component == "kubelet" else "ComponentCrashing",
        True,
    )
    assert component in problem["cause"]
    assert problem["detail"]
    assert (files(node), instances(node).keys(), is_settled(node)) == (before, programs, True)


@pytest.mark.slow
def test_a_failure_takes_back_the_earlier_components_too_and_uploads_nothing(cluster):
    node, had = cluster.first, stored(cluster)
    documents = list(yaml.safe_load_all(node.read("/root/audit.yaml")))
    documents[1]["controllerManager"] = {"extraArgs": [{"name": "v", "value": "1"}]}
    documents[1]["scheduler"] = {"extraArgs": [{"name": "leader-elect-resource-lock", "value": "endpoints"}]}
    before = files(node)
    result = outcome(node, "apply", "--yes", "--config", node.write("/root/bad.yaml", yaml.safe_dump_all(documents)))
    assert (result["error"]["phase"], result["rolledBack"], files(node)) == ("control-plane/scheduler", True, before)
    assert "--v=1" not in node.run("ps", "-C", "kube-controller-manager", "-o", "args=").stdout
    assert stored(cluster) == had


@pytest.mark.slow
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


@pytest.mark.slow
def test_of_two_applies_that_contend_neither_loses_the_other(cluster):
    """Both plan from the same settings, since neither gets the Lease until both wait for it."""
    planes, own = {name: cluster.lab[name] for name in ("cp1", "cp2")}, {"cp1": "kube-api-qps", "cp2": "kube-api-burst"}

    def asking(name, *flags):
        base = yaml.safe_load(cluster.get("configmap", "kubeadm-config", namespace="kube-system")["data"][CLUSTER])
        args = [{"name": each, "value": "70"} for each in flags]
        return "--config=" + planes[name].write(
            "/root/mine.yaml", yaml.safe_dump(base | {"scheduler": {"extraArgs": args}})
        )

    def hold(holder):
        patch = json.dumps({"spec": {"holderIdentity": holder}})
        cluster.kubectl("-n", "kube-system", "patch", "lease", "joinctl", "--type=merge", "-p", patch)

    hold("someone")
    for name, node in planes.items():
        line = f"joinctl apply --yes -o json {asking(name, own[name])} >/root/out 2>/root/said; touch /root/ended"
        node.service("apply", "sh", "-c", line)
    wait_for("both to wait", lambda: all("turn of someone" in node.read("/root/said") for node in planes.values()))
    hold("")
    wait_for("both to end", lambda: all(node.exists("/root/ended") for node in planes.values()), timeout=180)
    results = {name: json.loads(node.read("/root/out")) for name, node in planes.items()}
    loser, winner = sorted(results, key=lambda name: results[name]["ok"])
    assert (results[winner]["ok"], results[loser]["error"]["code"], results[loser]["changed"]) == (
        True,
        "NodeBehind",
        False,
    )
    assert (own[winner] in stored(cluster), own[loser] in stored(cluster)) == (True, False)

    applied(planes[loser], asking(loser, *own.values()))
    planes[winner].run("joinctl", "rollback", "--yes")  # It takes back its own flag, and leaves the other's.
    assert (own[winner] in stored(cluster), own[loser] in stored(cluster)) == (False, True)


def test_no_control_plane_starts_to_encrypt_before_the_others_can_read_that(cluster):
    node = cluster.first
    node.write(KEYS, encryption("one", "identity"), mode=0o600)
    code, identifier, problem = refusal(node, "apply", "--yes", "--overwrite", config(node, encrypting()))
    assert (code, identifier, "which cp2 is not known to have" in problem["cause"]) == (2, "EncryptionDiffers", True)


@pytest.mark.slow
def test_a_holder_that_was_paused_past_its_lease_erases_nothing(cluster):
    first, other = cluster.first, cluster.lab["cp2"]
    base = yaml.safe_load(cluster.get("configmap", "kubeadm-config", namespace="kube-system")["data"][CLUSTER])
    for node, key in ((first, "scheduler"), (other, "controllerManager")):
        applied(node)
        node.write("/root/mine.yaml", yaml.safe_dump(base | {key: {"extraArgs": [{"name": "v", "value": "1"}]}}))
    before = files(first)
    first.sh(": >/root/out; : >/root/said")
    first.service(
        "paused", "sh", "-c", "exec joinctl apply --yes -o json --config /root/mine.yaml >/root/out 2>/root/said"
    )
    wait_for("the change to begin", lambda: "stop kube-scheduler" in first.read("/root/said"), every=0.1)
    first.run("systemctl", "kill", "--signal=STOP", "paused")
    applied(other, "--config=/root/mine.yaml")
    theirs = stored(cluster)
    first.run("systemctl", "kill", "--signal=CONT", "paused")
    result = wait_for("its result", lambda: json.loads(first.read("/root/out") or "null"), timeout=180)
    assert (result["error"]["code"], stored(cluster), files(first)) == ("LeaseHeld", theirs, before)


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


@pytest.mark.slow
def test_a_rollback_brings_back_no_flag_that_the_installed_kubelet_refuses(cluster):
    node = cluster.lab["w1"]
    node.install("1.33.4", ["kubelet"])
    for args in ([{"name": "register-schedulable", "value": "true"}], []):
        given = cluster.join_config({"nodeRegistration": {"kubeletExtraArgs": args}})
        applied(node, "--config", node.write("/root/flags.yaml", given))
    node.install(cluster.lab.version, ["kubelet"])
    node.run("systemctl", "restart", "kubelet")
    before, (code, identifier, problem) = files(node), refusal(node, "rollback", "--yes")
    assert (code, identifier, "--register-schedulable" in problem["cause"], files(node)) == (
        2,
        "UnknownFlag",
        True,
        before,
    )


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
        assert (f"--v={number}" in running(node, "kube-scheduler"), f"--v={number}\n" in node.read(manifest)) == (
            has,
            has,
        )
    return killed, began


def test_a_killed_apply_is_finished_by_the_next(cluster):
    assert kill_and_go_on(cluster.lab["w1"], "config.yaml (0", 1, "same") == (True, True)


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
def test_encryption_is_turned_on_in_two_rounds(cluster):
    planes = [cluster.lab[name] for name in ("cp1", "cp2", "cp3")]
    for node in planes:
        node.write(KEYS, encryption("identity", "one"), mode=0o600)
    for node in planes:
        applied(node, *(["--overwrite", config(node, encrypting())] if node is cluster.first else []))
    planes[0].write(KEYS, encryption("one", "identity"), mode=0o600)
    applied(planes[0])
    cluster.kubectl("create", "secret", "generic", "sealed", "--from-literal=a=b", via=planes[0])
    for node in planes:
        cluster.kubectl("get", "secret", "sealed", via=node)
    assert not {"EncryptionDiffers", "EncryptionKeyMissing"} & findings(planes[1]).keys()
    assert [each["code"] for each in outcome(planes[1], "rollback", "--yes")["warnings"]] == ["KeyStays"]
    cluster.kubectl("get", "secret", "sealed", via=planes[1])


@pytest.mark.slow
def test_rollback_works_with_every_api_server_down(shared):
    node = shared.lab["cp2"]
    applied(node, patches(node, {}))  # So that the next changes the kubelet alone, and the API server stays down.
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
