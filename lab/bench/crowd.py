"""The made-up Nodes and pods of a large cluster. They are copies of real ones, so that they have the real size."""

import hashlib
import json
from pathlib import Path

from lab import images
from lab.cluster import CONTROL_PLANE, Cluster
from lab.config import merged
from lab.process import wait_for
from lab.watch import Object

DAEMON_SETS = ("network", "proxy", "storage", "logs")
_NAME, _SYSTEM = "made-up-NUMBER", "kube-system"
_IMAGES = 50  # The most that a kubelet lists.
_FOLDERS = ("/run", "/var/log", "/etc/ssl", "/usr/lib", "/usr/share", "/opt")
_CRASHING = {
    "ready": False,
    "restartCount": 9,
    "state": {"running": None, "waiting": {"reason": "CrashLoopBackOff", "message": "back-off 5m0s restarting"}},
    "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}},
}


def add_nodes(cluster: Cluster, numbers: range) -> int:
    """Gives the size of one, in bytes of JSON."""
    node = _real(cluster, f"/api/v1/nodes/{cluster.first.name}")
    labels = {key: value for key, value in node["metadata"]["labels"].items() if key != CONTROL_PLANE}
    labels |= {f"example.com/label-{number}": f"value-{number}" for number in range(10)}
    node["metadata"] |= {"name": _NAME, "uid": "node-NUMBER", "labels": labels | {"kubernetes.io/hostname": _NAME}}
    node["spec"] = {"providerID": "lab://NUMBER"}
    names = [f"registry.example.com/some-team/some-service-{number}" for number in range(_IMAGES)]
    node["status"]["images"] = [
        {"names": [f"{name}@sha256:{hashlib.sha256(name.encode()).hexdigest()}", f"{name}:v1.2.3"], "sizeBytes": 10**8}
        for name in names
    ]
    return _store(cluster, f"/registry/minions/{_NAME}", node, numbers)


def add_daemon_set(cluster: Cluster, name: str, numbers: range) -> int:
    """With a pod on each node. Gives the size of one."""
    labels, spec = {"k8s-app": name}, _pod_spec()
    template = {"metadata": {"labels": labels}, "spec": spec}
    body = {"selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": name, "namespace": _SYSTEM, "labels": labels}
    cluster.apply({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": body})
    uid = cluster.get("daemonset", name, namespace=_SYSTEM)["metadata"]["uid"]
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": uid, "controller": True}
    pod = {"metadata": metadata | {"ownerReferences": [owner]}, "spec": spec | {"nodeName": cluster.first.name}}
    cluster.kubectl("create", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "Pod", **pod}))
    wait_for(f"the pod {name}", lambda: cluster.get("pod", name, namespace=_SYSTEM)["status"]["phase"] == "Running")
    return set_pods(cluster, name, numbers, crashing=False)


def set_pods(cluster: Cluster, name: str, numbers: range, *, crashing: bool) -> int:
    pod = _real(cluster, f"/api/v1/namespaces/{_SYSTEM}/pods/{name}")
    pod["metadata"] |= {"name": f"{name}-NUMBER", "uid": f"{name}-NUMBER"}
    pod["spec"]["nodeName"] = _NAME
    if crashing:
        pod["status"]["containerStatuses"] = [merged(each, _CRASHING) for each in pod["status"]["containerStatuses"]]
    status = json.dumps({"status": {"numberReady": 0 if crashing else len(numbers)}})
    cluster.kubectl("-n", _SYSTEM, "patch", "daemonset", name, "--subresource=status", "--type=merge", "-p", status)
    return _store(cluster, f"/registry/pods/{_SYSTEM}/{name}-NUMBER", pod, numbers)


def _pod_spec() -> Object:
    volumes = [{"name": f"folder-{number}", "hostPath": {"path": path}} for number, path in enumerate(_FOLDERS)]
    container = {
        "name": "main",
        "image": images.WORKLOAD,
        "env": [{"name": f"SOME_SETTING_{number}", "value": f"value-{number}"} for number in range(12)],
        "volumeMounts": [{"name": each["name"], "mountPath": f"/{each['name']}", "readOnly": True} for each in volumes],
        "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}},
    }
    return {"containers": [container], "volumes": volumes, "hostNetwork": True, "tolerations": [{"operator": "Exists"}]}


def _real(cluster: Cluster, target: str) -> Object:
    """With its managed fields."""
    found: Object = json.loads(cluster.kubectl("get", "--raw", target).stdout)
    del found["metadata"]["resourceVersion"]
    return found


def _store(cluster: Cluster, key: str, body: Object, numbers: range) -> int:
    text = json.dumps(body, separators=(",", ":"))
    script = cluster.first.write("/root/copies.py", Path(__file__).with_name("copies.py").read_text())
    cluster.first.run("python3", script, key, str(numbers.start), str(numbers.stop), input=text, timeout=600)
    return len(text)
