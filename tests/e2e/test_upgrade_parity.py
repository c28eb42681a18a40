"""joinctl's upgrade beside kubeadm's, and the two tools in one upgrade."""

import json

import pytest
import yaml

from joinctl.node.merging import differences
from lab.cluster import Cluster
from lab.lab import together
from lab.process import wait_for
from lab.services import external_etcd
from tests.e2e.changing import MANIFESTS, flag, is_settled, patches
from tests.e2e.unattended import outcome

pytestmark = pytest.mark.slow

KINDS = "configmaps,deployments,daemonsets,services,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings"
_DECLARED = ("data", "spec", "rules", "roleRef", "subjects")
_RANDOM = ("kube-root-ca.crt", "extension-apiserver-authentication", "cluster-info", "kube-apiserver-legacy")


def state(cluster):
    """The node's files and the cluster's objects, with the node's name and address taken out."""
    node, found = cluster.first, {}
    for path in node.sh(f"ls {MANIFESTS}/* /var/lib/kubelet/*config.yaml").stdout.split():
        found[path] = yaml.safe_load(node.read(path))
    found["flags"] = sorted(node.read("/var/lib/kubelet/kubeadm-flags.env").split('"')[1].split())
    found["server"] = yaml.safe_load(node.read("/etc/kubernetes/kubelet.conf"))["clusters"][0]["cluster"]["server"]
    stored = cluster.get("node", node.name)
    stored["metadata"]["annotations"].pop("report.joinctl/node", None)
    found["node"] = {key: stored["metadata"][key] for key in ("labels", "annotations")} | {
        "taints": stored["spec"]["taints"]
    }
    for each in cluster.items(KINDS, "--all-namespaces"):
        if not each["metadata"]["name"].startswith(_RANDOM):
            data = {
                "data": {
                    key: yaml.safe_load(text) if key != "Corefile" else text
                    for key, text in each.get("data", {}).items()
                }
            }
            found[f"{each['kind']} {each['metadata']['name']}"] = {key: (each | data).get(key) for key in _DECLARED}
    return json.loads(json.dumps(found).replace(node.address, "ADDRESS").replace(node.name, "NAME"))


def test_files_and_objects_are_as_after_kubeadms_upgrade(open_lab):
    lab = open_lab("1.33.4")

    def upgraded(node):
        folder = patches(node, flag("kube-scheduler", "--v=2") | {"kubeletconfiguration.yaml": {"maxPods": 77}})
        registration = {"nodeRegistration": {"kubeletExtraArgs": [{"name": "node-ip", "value": node.address}]}}
        init = registration | {"patches": {"directory": folder.removeprefix("--patches=")}}
        cluster = Cluster.init(lab, node, addons=True, args=(), init=init, cluster={"etcd": None})
        cluster.wait_ready(node)
        node.install("1.34.3", programs=["kubeadm"])
        ignored = "--ignore-preflight-errors=CreateJob"
        tool = node.name.removeprefix("by-")
        plan = node.run(tool, "upgrade", "plan", "v1.34.3", ignored, "-ojson", *[folder] * (tool == "joinctl")).stdout
        node.run(tool, "upgrade", "apply", "v1.34.3", "--yes", folder, ignored, timeout=600)
        shown = json.loads(plan[plan.index("{") :].replace(node.name, "NAME"))
        (offer,) = shown["availableUpgrades"]
        rows = [each | {"currentVersion": each["currentVersion"].lstrip("v")} for each in offer["components"]]
        rows = [each for each in rows if each["name"] != "kubeadm"]
        return cluster, (shown["kind"], shown["apiVersion"], shown["configVersions"], rows)

    clusters, (their_plan, our_plan) = zip(*together(upgraded, lab.nodes("by-kubeadm", "by-joinctl")), strict=True)
    assert our_plan == their_plan
    for cluster in clusters:  # It makes accounts and sums up roles once it leads.
        wait_for(
            "the new controller manager", lambda each=cluster: "resourceclaims" in str(each.get("clusterrole", "admin"))
        )
    theirs, ours = map(state, clusters)
    assert {each.field for each in differences(theirs, ours)} == {
        "/var/lib/kubelet/config.yaml.registerWithTaints[node-role.kubernetes.io/control-plane:NoSchedule]",
        "/var/lib/kubelet/instance-config.yaml.registerWithTaints[node-role.kubernetes.io/control-plane:NoSchedule]",
        "/var/lib/kubelet/instance-config.yaml.apiVersion",
        "/var/lib/kubelet/instance-config.yaml.kind",
        "ClusterRoleBinding kubeadm:apiserver-kubelet-client",
        "flags",
    }, list(differences(theirs, ours))
    assert ours["flags"] == [word.replace("pause:3.10", "pause:3.10.1") for word in theirs["flags"]]


def test_the_tools_share_an_upgrade_with_external_etcd_and_then_with_an_external_ca(open_lab):
    lab = open_lab("1.32.3")
    (first, second), etcd = lab.nodes("cp1", "cp2"), external_etcd(lab)
    etcd.admit(first)
    cluster = Cluster.init(lab, first, tool="joinctl", addons=True, cluster=etcd.config)
    cluster.join(second, tool="kubeadm", control_plane=True)
    cluster.wait_ready(first, second)
    ignored = "--ignore-preflight-errors=CreateJob"

    def proxy():
        return json.dumps(
            wait_for("kube-proxy", lambda: cluster.get("daemonset", "kube-proxy", namespace="kube-system"))
        )

    for node in (first, second):
        node.install("1.33.4", programs=["kubeadm"])
    first.run("joinctl", "upgrade", "apply", "v1.33.4", "--yes")
    assert "v1.32.3" in proxy()
    second.run("kubeadm", "upgrade", "node", timeout=600)
    assert "v1.33.4" in proxy()

    for node in (first, second):
        node.install("1.34.3", programs=["kubeadm"])
    second.run("kubeadm", "upgrade", "apply", "v1.34.3", "--yes", ignored, timeout=600)
    first.run("rm", "/etc/kubernetes/pki/ca.key")
    signed = first.sh("cat /etc/kubernetes/pki/apiserver.crt /etc/kubernetes/admin.conf").stdout
    result = outcome(first, "upgrade", "node")
    assert (result["error"], result["upgrade"]["snapshot"], is_settled(first)) == (None, None, True)
    assert first.sh("cat /etc/kubernetes/pki/apiserver.crt /etc/kubernetes/admin.conf").stdout == signed
    assert "v1.34.3" in proxy()
