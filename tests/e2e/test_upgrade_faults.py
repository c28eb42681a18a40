"""Upgrades of a lone control plane that go wrong."""

import pytest
import yaml

from lab import binaries
from lab.cluster import Cluster
from lab.process import wait_for
from tests.e2e.changing import MANIFESTS, files, flag, is_settled, patches
from tests.e2e.unattended import kill, outcome, refusal

pytestmark = pytest.mark.slow

APPLY = ("upgrade", "apply", "v1.34.3", "--yes")


def test_one_that_is_killed_is_undone_by_rollback_or_finished_by_the_same_command(open_lab):
    lab = open_lab("1.33.4")
    node = lab.node("cp1")
    cluster, look = Cluster.init(lab, node), f"tail -n +1 {MANIFESTS}/* /var/lib/kubelet/config.yaml"
    node.install("1.34.3", programs=[])
    before = node.sh(look).stdout
    kill(node, "the new etcd does not serve yet", *APPLY)
    assert refusal(node, "upgrade", "apply", "v1.34.2", "--yes")[1] == "UnfinishedChange"
    node.run("joinctl", "rollback", "--yes")
    assert (node.sh(look).stdout, '"v1.33.4"' in cluster.kubectl("get", "--raw=/version").stdout) == (before, True)

    kill(node, f"write {MANIFESTS}/kube-apiserver.yaml", *APPLY)
    stand_in = f"timeout 99 sh -c 'until grep -q joinctl/replacing {MANIFESTS}/kube-scheduler.yaml; do sleep 0.1; done'"
    node.sh(f"joinctl {' '.join(APPLY)} & {stand_in}; kill -9 $!; wait", timeout=180)
    assert "joinctl/replacing" in node.read(f"{MANIFESTS}/kube-scheduler.yaml")
    result = outcome(node, *APPLY)
    assert (result["error"], result["upgrade"]["from"], is_settled(node)) == (None, "v1.33.4", True)
    assert "joinctl/replacing" not in files(node)


def test_under_kubeadms_name_one_that_is_killed_still_keeps_the_audit_log_that_was_added_by_hand(open_lab):
    lab, server = open_lab("1.33.4"), f"{MANIFESTS}/kube-apiserver.yaml"
    node, log = lab.node("cp1"), "/var/log/audit/api.log"
    cluster = Cluster.init(lab, node, tool="joinctl")
    node.install("1.34.3", programs=[])
    node.sh("ln -s $(command -v joinctl) /root/kubeadm")
    node.write("/var/log/audit/policy.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]")
    pod = yaml.safe_load(node.read(server))
    (container,) = pod["spec"]["containers"]
    container["command"] += [f"--audit-log-path={log}", "--audit-policy-file=/var/log/audit/policy.yaml"]
    container["volumeMounts"].append({"name": "audit", "mountPath": "/var/log/audit"})
    pod["spec"]["volumes"].append({"name": "audit", "hostPath": {"path": "/var/log/audit"}})
    node.write(server, yaml.safe_dump(pod), mode=0o600)
    wait_for("the audit log", lambda: node.exists(log) and cluster.kubectl("get", "--raw=/readyz"), timeout=120)

    kill(node, f"write {server}", *APPLY, tool="/root/kubeadm")
    node.run("/root/kubeadm", *APPLY, timeout=300)
    assert '"v1.34.3"' in cluster.kubectl("get", "--raw=/version").stdout
    cluster.kubectl("get", "configmap", "after-the-upgrade", "--ignore-not-found")
    wait_for("the request in the audit log", lambda: node.run("grep", "-q", "after-the-upgrade", log))
    assert is_settled(node)


def test_etcd_goes_back_with_the_rest_unless_its_data_has_moved_on(open_lab):
    """Only an etcd 3.6 moves it, and the lab has one only from JOINCTL_LAB_BINARIES."""
    old, new = "1.33.4", "1.34.3"
    kept = [f"{MANIFESTS}/etcd.yaml"] if any(has.series == (3, 6) for has in binaries.given_etcds()) else None
    lab = open_lab(old)
    node = lab.node("cp1")
    cluster = Cluster.init(lab, node, tool="joinctl", cluster={"etcd": None})
    node.install(new, programs=[])
    upgrade = ("upgrade", "apply", f"v{new}", "--yes")
    result = outcome(node, *upgrade, patches(node, flag("kube-scheduler", "--leader-elect-resource-lock=endpoints")))
    assert (result["error"]["code"], result["rolledBack"], result.get("kept")) == ("ComponentCrashing", True, kept)
    assert ("EtcdStays" in str(result["warnings"])) == bool(kept)
    assert f'"v{old}"' in cluster.kubectl("get", "--raw=/version").stdout
    assert outcome(node, *upgrade)["error"] is None
    snapshots = [f"joinctl-upgrade-etcd-3.{series}.db" for series in ((5, 6) if kept else (5,))]
    assert node.sh("ls /etc/kubernetes/tmp").stdout.split() == snapshots
