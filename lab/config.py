"""Configuration files that suit the lab. kubeadm and joinctl both read them."""

from collections.abc import Mapping
from typing import Any

import yaml

from joinctl.releases import release
from joinctl.versions import Version
from lab import images, network
from lab.lab import Lab
from lab.node import Node

TOKEN = "abcdef.0123456789abcdef"
CERTIFICATE_KEY = "0123456789abcdef" * 4
API_VERSION = "kubeadm.k8s.io/v1beta4"
Fields = Mapping[str, Any]


def merged(base: Fields, changes: Fields | None) -> dict[str, Any]:
    """A JSON merge patch: maps merge, all else replaces, and None deletes."""
    result = dict(base)
    for key, value in (changes or {}).items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, Mapping):
            result[key] = merged(result.get(key, {}), value)
        else:
            result[key] = value
    return result


def init_config(
    lab: Lab,
    first: Node,
    *,
    endpoint: str | None = None,
    addons: bool = False,
    init: Fields | None = None,
    cluster: Fields | None = None,
    kubelet: Fields | None = None,
    proxy: Fields | None = None,
) -> str:
    """The four documents of `init --config`. The last four arguments are merged into them."""
    plans = network.PLANS[lab.family]
    external = "external" in ((cluster or {}).get("etcd") or {})
    for_init = {
        "apiVersion": API_VERSION,
        "kind": "InitConfiguration",
        "bootstrapTokens": [{"token": TOKEN}],
        "certificateKey": CERTIFICATE_KEY,
        "localAPIEndpoint": {"advertiseAddress": first.address},
    }
    for_cluster = {
        "apiVersion": API_VERSION,
        "kind": "ClusterConfiguration",
        "kubernetesVersion": f"v{lab.version}",
        "controlPlaneEndpoint": endpoint or first.endpoint(),
        "networking": {
            "podSubnet": ",".join(plan.pods for plan in plans),
            "serviceSubnet": ",".join(plan.services for plan in plans),
        },
        **({"etcd": {"local": {"imageTag": tag}}} if not external and (tag := images.etcd_tag(lab.version)) else {}),
        **({} if addons else {"dns": {"disabled": True}, "proxy": {"disabled": True}}),
    }
    for_kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        # The disk and the swap are the host's, and lowering an OOM score takes a capability that it may lack.
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        "failSwapOn": False,
        "oomScoreAdj": 0,
        **({"failCgroupV1": False} if release(Version.parse(lab.version)).cgroup_v1_fails_by_default else {}),
    }
    for_proxy = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "conntrack": {"maxPerCore": 0},  # The table's size is the whole kernel's.
    }
    documents = [merged(for_init, init), merged(for_cluster, cluster), merged(for_kubelet, kubelet)]
    if addons or proxy:
        documents.append(merged(for_proxy, proxy))
    return yaml.safe_dump_all(documents)
