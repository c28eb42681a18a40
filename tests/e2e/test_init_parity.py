"""Two live clusters from one configuration, one made by each tool: their API objects must be the same."""

import base64
import json
import re

import pytest
import yaml

from lab.cluster import Cluster
from lab.lab import together
from lab.process import wait_for

KINDS = (
    "configmaps,secrets,services,deployments,daemonsets,roles,rolebindings,clusterroles,clusterrolebindings,"
    "serviceaccounts,nodes"
)
ASSIGNED = {"uid", "resourceVersion", "creationTimestamp", "status", "generation"}
# Written by the API server and the controllers, at their own pace.
NOT_INITS = re.compile(r"kube-root-ca\.crt|extension-apiserver-authentication|kube-apiserver-legacy-.*")
PATCH = {"spec": {"replicas": 1, "template": {"spec": {"tolerations": [{"operator": "Exists"}]}}}}


def without_assigned(value):
    if isinstance(value, list):
        return [without_assigned(item) for item in value]
    if isinstance(value, dict):
        return {key: without_assigned(item) for key, item in value.items() if key not in ASSIGNED}
    return value


def objects(cluster):
    """Everything that init made, with the node's name, its address and all that is random taken out."""
    text = json.dumps(cluster.items(KINDS, "--all-namespaces"))
    text = text.replace(cluster.first.address, "ADDRESS").replace(cluster.first.name, "NAME")
    text = re.sub(r"bootstrap-token-(?!abcdef)\w{6}\"", 'bootstrap-token-OWNER"', text)
    text = re.sub(r"certificate-authority-data: [\w+/=]+", "certificate-authority-data: CA", text)
    found = {}
    for item in without_assigned(json.loads(text)):
        kind, name, data = item["kind"], item["metadata"]["name"], item.get("data", {})
        if NOT_INITS.fullmatch(name) or (kind == "ServiceAccount" and name not in ("coredns", "kube-proxy")):
            continue
        if kind == "Node":
            item["metadata"]["annotations"].pop("report.joinctl/node", None)
        if name == "kubeadm-certs":
            item["data"] = {key: bool(value) for key, value in data.items()}
        for key in data.keys() & {"expiration", "token-id", "token-secret"}:
            data[key] = len(base64.b64decode(data[key]))
        if name == "cluster-info":
            data["jws-kubeconfig-abcdef"] = data["jws-kubeconfig-abcdef"].partition("..")[0]
        found[kind, item["metadata"].get("namespace"), name] = item
    return found


def settled(cluster):
    node = cluster.get("node", cluster.first.name)
    coredns = cluster.get("deployment", "coredns", namespace="kube-system")
    started = not any(taint["key"].startswith("node.kubernetes.io/") for taint in node["spec"]["taints"])
    aggregated = cluster.get("clusterrole", "admin")["rules"]
    return started and aggregated and "podCIDR" in node["spec"] and "annotations" in coredns["metadata"]


@pytest.mark.slow
def test_a_live_init_leaves_kubeadms_objects(lab):
    def init(node):
        tool = node.name.removeprefix("by-")
        node.write("/root/patches/corednsdeployment.yaml", yaml.safe_dump(PATCH))
        node.write("/root/patches/kubeletconfiguration.yaml", "maxPods: 42")
        cluster = Cluster.init(lab, node, tool=tool, addons=True, init={"patches": {"directory": "/root/patches"}})
        wait_for(f"{tool}'s cluster to settle", lambda: settled(cluster), timeout=120, every=1)
        return cluster

    first, second = lab.nodes("by-kubeadm", "by-joinctl")
    clusters = together(init, [first, second])
    theirs, ours = map(objects, clusters)

    del ours["ClusterRoleBinding", None, "kubeadm:apiserver-kubelet-client"]  # Only later patch releases have it.
    assert ours.keys() == theirs.keys()
    for key, item in theirs.items():
        if key[0] == "ClusterRole" and "aggregationRule" in item:
            continue  # A controller gathers their rules, in the order in which it meets them.
        assert ours[key] == item, key
    assert ours["Deployment", "kube-system", "coredns"]["spec"]["replicas"] == 1
    assert "maxPods" not in ours["ConfigMap", "kube-system", "kubelet-config"]["data"]["kubelet"]
    assert "maxPods: 42" in second.read("/var/lib/kubelet/config.yaml")
    assert second.read("/etc/kubernetes/kubelet.conf").count("kubelet-client-current.pem") == 2
