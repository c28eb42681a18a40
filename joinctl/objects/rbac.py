"""The roles and bindings that let nodes join and administrators administer."""

from collections.abc import Sequence

from joinctl.config.model import DEFAULT_TOKEN_GROUP
from joinctl.engine.wants import Json
from joinctl.objects.core import SYSTEM, resource

_GROUP = "rbac.authorization.k8s.io"
_API = f"{_GROUP}/v1"
_REQUESTS = "system:certificates.k8s.io:certificatesigningrequests"
NODES = "system:nodes"


def cluster_admins() -> Json:
    """`admin.conf` can do nothing until this exists."""
    return cluster_binding("kubeadm:cluster-admins", "cluster-admin", group("kubeadm:cluster-admins"))


def bootstrap() -> list[Json]:
    joining = group(DEFAULT_TOKEN_GROUP)
    return [
        cluster_role("kubeadm:get-nodes", [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}]),
        cluster_binding("kubeadm:get-nodes", "kubeadm:get-nodes", joining),
        cluster_binding("kubeadm:kubelet-bootstrap", "system:node-bootstrapper", joining),
        cluster_binding("kubeadm:node-autoapprove-bootstrap", f"{_REQUESTS}:nodeclient", joining),
        cluster_binding("kubeadm:node-autoapprove-certificate-rotation", f"{_REQUESTS}:selfnodeclient", group(NODES)),
        kubelet_client(),  # On every release, since an upgrade by a later kubeadm counts on it.
    ]


def kubelet_client() -> Json:
    """Lets the API server call kubelets with a certificate that names no group."""
    subject = user("kube-apiserver-kubelet-client")
    return cluster_binding("kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", subject)


def readable(target: Json, role: str, *subjects: Json) -> list[Json]:
    """`target`, with the Role and the RoleBinding that let `subjects` get it and nothing else."""
    name, namespace = target["metadata"]["name"], target["metadata"]["namespace"]
    rule = {"apiGroups": [""], "resources": [f"{target['kind'].lower()}s"], "resourceNames": [name], "verbs": ["get"]}
    reference = {"apiGroup": _GROUP, "kind": "Role", "name": role}
    return [
        target,
        resource(_API, "Role", role, namespace, rules=[rule]),
        resource(_API, "RoleBinding", role, namespace, roleRef=reference, subjects=list(subjects)),
    ]


def cluster_role(name: str, rules: Sequence[Json]) -> Json:
    return resource(_API, "ClusterRole", name, "", rules=list(rules))


def cluster_binding(name: str, role: str, subject: Json) -> Json:
    reference = {"apiGroup": _GROUP, "kind": "ClusterRole", "name": role}
    return resource(_API, "ClusterRoleBinding", name, "", roleRef=reference, subjects=[subject])


def group(name: str) -> Json:
    return {"apiGroup": _GROUP, "kind": "Group", "name": name}


def user(name: str) -> Json:
    return {"apiGroup": _GROUP, "kind": "User", "name": name}


def service_account(name: str) -> Json:
    return {"kind": "ServiceAccount", "name": name, "namespace": SYSTEM}
