"""The public ConfigMap from which a joining node learns the cluster's CA."""

import base64
from collections.abc import Callable

from joinctl import documents
from joinctl.config import kubeconfig
from joinctl.engine.wants import Json
from joinctl.objects import rbac
from joinctl.objects.core import config_map
from joinctl.releases import release
from joinctl.versions import Version


def objects(server: str, ca: bytes, version: Version) -> list[Json]:
    """The controller manager adds each token's signature later."""
    config: Json = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "", "cluster": kubeconfig.cluster_entry(kubeconfig.Access(server=server, ca=ca))}],
        "contexts": None,
        "current-context": "",
        "users": None,
    }
    if release(version).kubeconfigs_have_preferences:
        config["preferences"] = {}
    stored = config_map("cluster-info", {"kubeconfig": documents.dump(config)}, "kube-public")
    return rbac.readable(stored, "kubeadm:bootstrap-signer-clusterinfo", rbac.user("system:anonymous"))


def unsigned(body: Json) -> Json:
    """For one that changes: a join waits for a missing signature, and takes one that does not fit for a wrong token."""
    return body | {"data": {key: text for key, text in body["data"].items() if not key.startswith("jws-kubeconfig-")}}


def with_ca(live: Json, edit: Callable[[bytes], bytes]) -> Json:
    """The stored ConfigMap, with what `edit` makes of its CA bundle."""
    config = documents.load(live["data"]["kubeconfig"], "ConfigMap kube-public/cluster-info")
    cluster = config["clusters"][0]["cluster"]
    held = base64.b64decode(cluster.get("certificate-authority-data", ""))
    if (new := edit(held)) == held:
        return live
    cluster["certificate-authority-data"] = kubeconfig.encoded(new)
    return unsigned(live | {"data": live["data"] | {"kubeconfig": documents.dump(config)}})
