"""What all the nodes of a cluster share."""

from dataclasses import dataclass, field

from joinctl.config.load import Configuration
from joinctl.config.model import ClusterConfiguration
from joinctl.engine.wants import Json
from joinctl.objects import kubelet_config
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


def lasting(cluster: ClusterConfiguration) -> dict[str, str]:
    """What makes a cluster the one that it is. Its version and its components' arguments may change."""
    return {
        "clusterName": cluster.cluster_name,
        "controlPlaneEndpoint": cluster.control_plane_endpoint,
        "serviceSubnet": cluster.networking.service_subnet,
        "podSubnet": cluster.networking.pod_subnet,
        "dnsDomain": cluster.networking.dns_domain,
    }
