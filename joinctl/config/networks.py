"""The well-known addresses in a cluster's service subnet."""

import ipaddress

from joinctl.config.model import ClusterConfiguration


def api_service_address(cluster: ClusterConfiguration) -> str:
    return _service_address(cluster, 1)


def dns_address(cluster: ClusterConfiguration) -> str:
    return _service_address(cluster, 10)


def _service_address(cluster: ClusterConfiguration, index: int) -> str:
    """With two families, the first subnet is the primary one."""
    primary = cluster.networking.service_subnet.split(",")[0].strip()
    return str(ipaddress.ip_network(primary, strict=False)[index])
