"""What all the nodes of a cluster share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from joinctl import documents
from joinctl.config.kinds import CLUSTER
from joinctl.config.load import Configuration, stored_cluster
from joinctl.config.model import ClusterConfiguration
from joinctl.engine.wants import Json
from joinctl.errors import TrustError
from joinctl.objects import kubelet_config
from joinctl.objects.components import checksum
from joinctl.objects.kubelet_config import SharedKubelet


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    configuration: ClusterConfiguration
    kubelet: SharedKubelet
    proxy: Json | None = None
    from_file: frozenset[str] = frozenset()  # The kinds that were given, and are not the cluster's stored ones.
    guessed: bool = False  # Defaults stand in for those of a cluster that could not be asked.
    given: Configuration = field(default_factory=Configuration, compare=False)  # For the line of each value.

    @classmethod
    def of(cls, given: Configuration, cluster: ClusterConfiguration) -> "ClusterSettings":
        """Those of a new cluster. `cluster` is that of `given`, with its version settled."""
        kubelet = kubelet_config.shared(cluster, given.kubelet)
        return cls(configuration=cluster, kubelet=kubelet, proxy=given.proxy, given=given, from_file=given.kinds)

    @classmethod
    def stored(cls, config_map: Callable[[str], Json | None]) -> "ClusterSettings | None":
        """From the shared ConfigMaps. None until init has stored them. A kubelet may not read kube-proxy's."""

        def read(name: str) -> Json:
            try:
                return config_map(name) or {}
            except TrustError as error:
                if error.code != "Forbidden":
                    raise
                return {}

        def document(name: str, key: str) -> tuple[Json, bool]:
            """With whether a user wrote it, which kubeadm tells by a checksum."""
            data, metadata = (found := read(name)).get("data") or {}, found.get("metadata", {})
            value = documents.load(data[key], f"ConfigMap kube-system/{name}") if key in data else {}
            return value, not checksum(data).items() <= (metadata.get("annotations") or {}).items()

        if not (text := (read("kubeadm-config").get("data") or {}).get(CLUSTER)):
            return None
        (kubelet, user_supplied) = document("kubelet-config", "kubelet")
        (proxy, is_custom) = document("kube-proxy", "config.conf")
        shared = SharedKubelet(value=kubelet, user_supplied=user_supplied)
        return cls(configuration=stored_cluster(text), kubelet=shared, proxy=proxy if proxy and is_custom else None)


def lasting(cluster: ClusterConfiguration) -> dict[str, str]:
    """What makes a cluster the one that it is. Its version and its components' arguments may change."""
    return {
        "clusterName": cluster.cluster_name,
        "controlPlaneEndpoint": cluster.control_plane_endpoint,
        "serviceSubnet": cluster.networking.service_subnet,
        "podSubnet": cluster.networking.pod_subnet,
        "dnsDomain": cluster.networking.dns_domain,
    }
