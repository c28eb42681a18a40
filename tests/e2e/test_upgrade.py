"""One short upgrade: a control plane with patches and add-ons, and a worker that kubeadm joined."""

import json

import pytest
import yaml

from lab.cluster import Cluster
from lab.lab import Lab
from lab.late_etcd import STOP
from lab.process import wait_for
from tests.e2e.changing import MANIFESTS, files, flag, instances, is_settled, patches, restarted
from tests.e2e.unattended import outcome, refusal

OLD, NEW = "1.33.4", "1.34.3"
REMOVED = "--feature-gates=PodDisruptionConditions=true"
KUBELET = {"kubeletconfiguration.yaml": {"maxPods": 77}}
MANAGER, BY_HAND = f"{MANIFESTS}/kube-controller-manager.yaml", "--terminated-pod-gc-threshold=77"
SNAPSHOT = "/etc/kubernetes/tmp/joinctl-upgrade-etcd-3.5.db"
APPLY = ("upgrade", "apply", f"v{NEW}", "--yes")


@pytest.fixture(scope="module")
def cluster():
    with Lab(OLD) as lab:
        first, worker = lab.nodes("cp1", "w1")
        args = (patches(first, flag("kube-scheduler", REMOVED) | KUBELET), "--provider-id=lab://cp1")
        made = Cluster.init(lab, first, tool="joinctl", addons=True, args=args, cluster={"etcd": None})
        registration = {"kubeletExtraArgs": [{"name": "node-ip", "value": worker.address}]}
        made.join(worker, tool="kubeadm", config={"nodeRegistration": registration})
        first.sh("ln -s $(command -v joinctl) /root/kubeadm")
        for node in (first, worker):  # kube-proxy rolls out on both.
            node.install(NEW, programs=[])
        wait_for("etcd's mirror pod", lambda: made.get("pod", "etcd-cp1", namespace="kube-system"))
        yield made


def image(cluster, kind, name):
    return cluster.get(kind, name, namespace="kube-system")["spec"]["template"]["spec"]["containers"][0]


def test_plan_names_all_that_stands_in_the_way_and_nothing_changes(cluster):
    node, before = cluster.first, files(cluster.first)
    plan = node.run("joinctl", "upgrade", "plan", "-o", "json", check=False)
    shown = json.loads(plan.stdout)
    errors = {each["code"]: each for each in shown["findings"] if each["severity"] == "error"}
    assert (plan.returncode, errors.keys()) == (3, {"UnknownFeatureGate"})
    assert (shown["rounds"], f"etcd:{STOP.tag} first" in plan.stderr) == ([], True)
    assert "deprecated APIs" not in plan.stdout  # The API server has shown its metrics.
    assert "kube-scheduler+json.yaml" in errors["UnknownFeatureGate"]["source"]
    assert "v1.33 was the last" in errors["UnknownFeatureGate"]["fix"]
    assert {"name": "etcd", "currentVersion": "3.5.21-0", "newVersion": "3.6.5-0", "nodeName": "cp1"} in shown[
        "availableUpgrades"
    ][0]["components"]
    assert f"+    image: registry.k8s.io/kube-apiserver:v{NEW}" in node.run("joinctl", "upgrade", "diff").stdout
    assert refusal(node, *APPLY)[:2] == (3, "UnknownFeatureGate")
    assert refusal(node, "upgrade", "apply", "v1.35.0", "--force")[:2] == (2, "UpgradeSkew")
    assert refusal(cluster.lab["w1"], *APPLY)[:2] == (2, "NotAControlPlane")
    assert (files(node), node.exists(SNAPSHOT)) == (before, False)


@pytest.mark.slow
def test_a_removed_gate_that_is_forced_past_the_check_takes_every_component_back(cluster):
    node, before = cluster.first, files(cluster.first)
    certificates = node.sh("cat /etc/kubernetes/pki/*.crt /etc/kubernetes/*.conf").stdout
    # Without etcd's stop, to save time. test_upgrade_faults.py goes back from beyond it.
    result = outcome(node, *APPLY, "--ignore-preflight-errors=UnknownFeatureGate,EtcdVersion")
    (problem,) = result["error"]["problems"]
    named = sum(phase["seconds"] for phase in result["phases"] if "controller" not in phase["name"])
    print(f"named after {named:.0f} s, undone after {result['seconds']:.0f} s")
    assert (problem["code"], result["rolledBack"]) == ("ComponentCrashing", True)
    assert "PodDisruptionConditions" in " ".join(problem["detail"])
    assert (files(node), is_settled(node)) == (before, True)
    assert node.sh("cat /etc/kubernetes/pki/*.crt /etc/kubernetes/*.conf").stdout == certificates
    assert f'"v{OLD}"' in cluster.kubectl("get", "--raw=/version").stdout


def test_under_kubeadms_name_the_control_plane_keeps_what_it_was_asked_and_all_keep_their_edits(cluster):
    node = cluster.first
    cluster.kubectl("-n", "kube-system", "set", "resources", "deployment/coredns", "--limits=memory=300Mi")
    corefile = cluster.get("configmap", "coredns", namespace="kube-system")["data"]
    old_certificate = node.read("/etc/kubernetes/pki/apiserver.crt")
    node.run("sed", "-i", f"s|^    - kube-controller-manager$|&\\n    - {BY_HAND}|", MANAGER)
    folder = patches(node, flag("kube-scheduler", "--v=2") | KUBELET)
    result = json.loads(node.run("/root/kubeadm", *APPLY, folder, "-o=json", check=False).stdout)
    assert result["ok"], result["error"]
    assert (result["upgrade"]["rounds"], "etcd:3.6.5-0" in node.read(f"{MANIFESTS}/etcd.yaml")) == ([], True)
    assert BY_HAND in node.run("ps", "-ww", "-o", "args=", instances(node)["kube-controller-manager"]).stdout
    later = node.run("joinctl", "upgrade", "diff", "v1.34.4", "--context-lines=999").stdout
    assert (f"\n     - {BY_HAND}\n" in later, "kube-controller-manager:v1.34.4" in later) == (True, True)
    assert (result["upgrade"]["snapshot"], node.exists(SNAPSHOT)) == (SNAPSHOT, True)
    assert f'"v{NEW}"' in cluster.kubectl("get", "--raw=/version").stdout
    assert "--v=2" in node.read(f"{MANIFESTS}/kube-scheduler.yaml")
    assert node.read("/etc/kubernetes/pki/apiserver.crt") != old_certificate
    (shown,) = (each["fields"] for each in result["differences"] if each["subject"].endswith("/apiserver.crt"))
    assert [field["new"] for field in shown] == ["renewed"]
    config = yaml.safe_load(node.read("/var/lib/kubelet/config.yaml"))
    assert (config["maxPods"], config["providerID"], len(config["registerWithTaints"])) == (77, "lab://cp1", 1)
    assert (
        f"v{NEW}" in cluster.get("configmap", "kubeadm-config", namespace="kube-system")["data"]["ClusterConfiguration"]
    )
    assert image(cluster, "daemonset", "kube-proxy")["image"].endswith(NEW)
    dns = image(cluster, "deployment", "coredns")
    assert (dns["image"][-7:], dns["resources"]["limits"]["memory"]) == ("v1.12.1", "300Mi")
    assert cluster.get("configmap", "coredns", namespace="kube-system")["data"] == corefile

    before, again = instances(node), outcome(node, *APPLY)
    assert (again["alreadyDone"], again["changed"], is_settled(node)) == (True, False, True)
    assert restarted(before, node) <= {"kube-proxy"}


def test_a_worker_keeps_its_flags_and_never_loses_a_hand_edit_silently(cluster):
    worker = cluster.lab["w1"]
    worker.sh("echo 'podPidsLimit: 999' >>/var/lib/kubelet/config.yaml")
    code, identifier, problem = refusal(worker, "upgrade", "node")
    assert (code, identifier, problem["detail"]) == (2, "HandEdit", ["- podPidsLimit: 999"])
    assert "--patches" in problem["fix"]
    worker.run("joinctl", "adopt", "--yes")
    worker.run("joinctl", "upgrade", "node")
    assert f"--node-ip={worker.address}" in worker.read("/var/lib/kubelet/kubeadm-flags.env")
    assert ("podPidsLimit: 999" in worker.read("/var/lib/kubelet/config.yaml"), is_settled(worker)) == (True, True)


def test_a_kubelet_conf_with_the_admins_credentials_is_named_and_the_fix_mends_it(cluster):
    worker, path = cluster.lab["w1"], "/etc/kubernetes/kubelet.conf"
    worker.write(path, cluster.first.read("/etc/kubernetes/admin.conf"), mode=0o600)
    code, identifier, problem = refusal(worker, "upgrade", "node")
    assert (code, identifier, problem["source"]) == (2, "KubeletCredentials", path)
    assert "kubernetes-admin" in problem["cause"]
    assert refusal(worker, "apply", "--yes")[1] == identifier
    assert identifier in {each["code"] for each in outcome(worker, "doctor")["findings"]}
    issue, renew = problem["fix"].split("`")[1::2]
    worker.write(path, cluster.first.sh(issue).stdout, mode=0o600)
    worker.sh(renew)
    assert ("kubelet-client-current.pem" in worker.read(path), is_settled(worker)) == (True, True)
