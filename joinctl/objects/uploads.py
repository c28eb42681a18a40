"""What init stores for nodes that join later, each with the RBAC that lets them read it."""

from collections.abc import Mapping

from joinctl import documents
from joinctl.config import write
from joinctl.config.model import DEFAULT_TOKEN_GROUP, ClusterConfiguration
from joinctl.engine.wants import Json
from joinctl.objects import rbac
from joinctl.objects.components import checksum
from joinctl.objects.core import config_map, resource
from joinctl.objects.kubelet_config import SharedKubelet


def kubeadm_config(cluster: ClusterConfiguration) -> list[Json]:
    text = documents.dump(write.document(cluster, cluster.version))
    stored = config_map("kubeadm-config", {"ClusterConfiguration": text})
    return rbac.readable(
        stored, "kubeadm:nodes-kubeadm-config", rbac.group(DEFAULT_TOKEN_GROUP), rbac.group(rbac.NODES)
    )


def kubelet_config(shared: SharedKubelet) -> list[Json]:
    data = {"kubelet": documents.dump(shared.value)}
    stored = config_map("kubelet-config", data)
    if not shared.user_supplied:
        stored["metadata"]["annotations"] = checksum(data)
    return rbac.readable(stored, "kubeadm:kubelet-config", rbac.group(rbac.NODES), rbac.group(DEFAULT_TOKEN_GROUP))


def certificates(data: Mapping[str, str], owner_secret: Json) -> list[Json]:
    """`owner_secret` is a token's Secret as the API server returned it. When that expires, this one is collected."""
    owner = {
        "apiVersion": "v1",
        "kind": "Secret",
        "name": owner_secret["metadata"]["name"],
        "uid": owner_secret["metadata"].get("uid", ""),  # A dry run has none.
        "controller": True,
        "blockOwnerDeletion": True,
    }
    stored = resource("v1", "Secret", "kubeadm-certs", metadata={"ownerReferences": [owner]}, data=dict(data))
    return rbac.readable(stored, "kubeadm:kubeadm-certs", rbac.group(DEFAULT_TOKEN_GROUP))
