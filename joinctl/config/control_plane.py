"""One control-plane machine, and how its addresses are written."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from joinctl.config.layout import Layout
from joinctl.config.model import ClusterConfiguration

API_SERVER, MANAGER, SCHEDULER = COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
PODS = ("etcd", *COMPONENTS)
# Besides /etc/ssl/certs, kubeadm mounts those of these that exist into the API server and controller manager.
CA_DIRECTORIES = (
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
    "/etc/ca-certificates",
)


@dataclass(frozen=True, kw_only=True)
class ControlPlane:
    """One control-plane machine of a cluster: all that its certificates, kubeconfigs and manifests depend on."""

    cluster: ClusterConfiguration
    name: str
    address: str
    port: int = 6443
    layout: Layout = field(default_factory=Layout)
    ca_directories: tuple[str, ...] = ()
    proxy_environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def local_url(self) -> str:
        return https_url(self.address, self.port)

    @property
    def shared_url(self) -> str:
        """The cluster's stable endpoint, or this machine's own where there is none."""
        if not self.cluster.control_plane_endpoint:
            return self.local_url
        host, port = split_endpoint(self.cluster.control_plane_endpoint)
        return https_url(host, port or self.port)


def https_url(host: str, port: int) -> str:
    return f"https://{join_endpoint(host, port)}"


def join_endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_endpoint(endpoint: str) -> tuple[str, int | None]:
    """Splits `host`, `host:port`, `[v6]:port` or a bare IPv6 address; raises ValueError for a bad port."""
    host, colon, port = endpoint.rpartition(":")
    if not colon or endpoint.endswith("]") or (":" in host and not host.endswith("]")):
        return endpoint.strip("[]"), None
    if not (port.isascii() and port.isdigit() and 0 < int(port) < 65536):
        raise ValueError(f"{port!r} is not a port")
    return host.strip("[]"), int(port)
