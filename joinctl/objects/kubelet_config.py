"""Splits init's KubeletConfiguration into the cluster's part and the first node's own."""

import copy
from dataclasses import dataclass
from pathlib import Path

from joinctl.config.layout import Layout
from joinctl.config.model import ClusterConfiguration
from joinctl.config.networks import dns_address
from joinctl.engine.wants import Json
from joinctl.kubelet.per_node import own as own_values
from joinctl.objects.components import completed


@dataclass(frozen=True, kw_only=True)
class SharedKubelet:
    """What every kubelet starts from. Only this type can be uploaded, so a node's own values cannot be."""

    value: Json
    user_supplied: bool = False


def shared(cluster: ClusterConfiguration, user: Json | None) -> SharedKubelet:
    own = per_node(user)
    given = {key: copy.deepcopy(value) for key, value in (user or {}).items() if key not in own}
    defaults = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": True},
            "x509": {"clientCAFile": str(Path(cluster.certificates_dir, "ca.crt"))},
        },
        "authorization": {"mode": "Webhook"},
        "cgroupDriver": "systemd",
        "clusterDNS": [dns_address(cluster)],
        "clusterDomain": cluster.networking.dns_domain,
        "healthzBindAddress": "127.0.0.1",
        "healthzPort": 10248,
        "staticPodPath": str(Layout().manifests),
    }
    # kubeadm cannot tell `rotateCertificates: false` from nothing, so it is on whatever the user wrote.
    value = completed(given | {"rotateCertificates": True}, defaults, cluster.version)
    return SharedKubelet(value=value, user_supplied=user is not None)


def per_node(user: Json | None) -> Json:
    """The values that would be wrong on any other node."""
    return own_values(user or {})
