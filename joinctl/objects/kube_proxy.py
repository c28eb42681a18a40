"""The kube-proxy add-on."""

from joinctl import documents
from joinctl.config.control_plane import ControlPlane
from joinctl.config.model import DEFAULT_TOKEN_GROUP
from joinctl.engine.wants import Json
from joinctl.manifests import images
from joinctl.objects import rbac
from joinctl.objects.components import checksum, completed
from joinctl.objects.core import config_map, resource

_NAME = "kube-proxy"
_FOLDER = "/var/lib/kube-proxy"
# Text, because the checksum covers it and kubeadm's is not in sorted order.
_KUBECONFIG = """\
apiVersion: v1
kind: Config
clusters:
- cluster:
    certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    server: {server}
  name: default
contexts:
- context:
    cluster: default
    namespace: default
    user: default
  name: default
current-context: default
users:
- name: default
  user:
    tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token"""


def objects(cp: ControlPlane, user: Json | None) -> list[Json]:
    data = {
        "config.conf": documents.dump(configuration(cp, user)).removesuffix("\n"),
        "kubeconfig.conf": _KUBECONFIG.format(server=cp.shared_url),
    }
    stored = config_map(_NAME, data, labels={"app": _NAME})
    if user is None:
        stored["metadata"]["annotations"] = checksum(data)
    return [
        *rbac.readable(stored, _NAME, rbac.group(DEFAULT_TOKEN_GROUP)),
        resource("v1", "ServiceAccount", _NAME),
        rbac.cluster_binding("kubeadm:node-proxier", "system:node-proxier", rbac.service_account(_NAME)),
        daemon_set(cp),
    ]


def configuration(cp: ControlPlane, user: Json | None) -> Json:
    defaults = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "bindAddress": "::" if ":" in cp.address else "0.0.0.0",
        "clientConnection": {"kubeconfig": f"{_FOLDER}/kubeconfig.conf"},
        "clusterCIDR": cp.cluster.networking.pod_subnet,
        "mode": cp.cluster.release.default_proxy_mode,
    }
    return completed(user or {}, defaults, cp.cluster.version)


def daemon_set(cp: ControlPlane) -> Json:
    node_name = {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    container = {
        "name": _NAME,
        "image": images.kube_proxy(cp.cluster),
        "imagePullPolicy": "IfNotPresent",
        "command": ["/usr/local/bin/kube-proxy", f"--config={_FOLDER}/config.conf", "--hostname-override=$(NODE_NAME)"],
        "env": [node_name, *({"name": name, "value": value} for name, value in cp.proxy_environment.items())],
        "securityContext": {"privileged": True},
        "volumeMounts": [
            {"name": _NAME, "mountPath": _FOLDER},
            {"name": "xtables-lock", "mountPath": "/run/xtables.lock"},
            {"name": "lib-modules", "mountPath": "/lib/modules", "readOnly": True},
        ],
    }
    pod = {
        "containers": [container],
        "hostNetwork": True,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "priorityClassName": "system-node-critical",
        "serviceAccountName": _NAME,
        "tolerations": [{"operator": "Exists"}],
        "volumes": [
            {"name": _NAME, "configMap": {"name": _NAME}},
            {"name": "xtables-lock", "hostPath": {"path": "/run/xtables.lock", "type": "FileOrCreate"}},
            {"name": "lib-modules", "hostPath": {"path": "/lib/modules"}},
        ],
    }
    spec = {
        "selector": {"matchLabels": {"k8s-app": _NAME}},
        "template": {"metadata": {"labels": {"k8s-app": _NAME}}, "spec": pod},
        "updateStrategy": {"type": "RollingUpdate"},
    }
    return resource("apps/v1", "DaemonSet", _NAME, metadata={"labels": {"k8s-app": _NAME}}, spec=spec)
