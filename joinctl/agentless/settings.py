"""The defaults that differ when the components are host processes, several sets of which may share a machine."""

import ipaddress
import random
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from joinctl.agentless.home import Home
from joinctl.config.model import DEFAULT_CERTIFICATES_DIR, Arg, ClusterConfiguration, ControlPlaneComponent, LocalEtcd
from joinctl.errors import PreflightError, Problem
from joinctl.manifests import etcd, health
from joinctl.manifests.parts import last_value
from joinctl.versions import Version

C = TypeVar("C", bound=ControlPlaneComponent | LocalEtcd)
LOOPBACK = "127.0.0.1"
API = "kube-apiserver"
USUAL_PORTS = {**health.PORTS, "etcd": etcd.CLIENT_PORT, "etcd-peer": etcd.PEER_PORT, "etcd-metrics": etcd.METRICS_PORT}
_OWN_PORTS = range(20000, 30000)  # Below both the NodePorts and those that the kernel gives to clients.


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def choose_ports(fixed: Mapping[str, int], seed: str, is_free: Callable[[int], bool]) -> dict[str, int]:
    """Adds the ports that `fixed` lacks.

    They are scattered by `seed`. With the first free ones, control planes that start at the same time would pick the
    same, and a new one would take the ports of one that is only stopped.
    """
    ports = dict(fixed)
    candidates = iter(random.Random(seed.encode(errors="surrogateescape")).sample(_OWN_PORTS, len(_OWN_PORTS)))
    for name in [name for name in USUAL_PORTS if name not in ports]:
        ports[name] = next((port for port in candidates if port not in ports.values() and is_free(port)), 0)
        if not ports[name]:
            cause = f"every port from {_OWN_PORTS[0]} to {_OWN_PORTS[-1]} is in use"
            raise PreflightError(Problem(code="NoFreePort", cause=cause, fix="stop what listens there"))
    return ports


def in_data_dir(cluster: ClusterConfiguration, home: Home) -> ClusterConfiguration:
    """Moves into the data directory what the configuration leaves at kubeadm's paths."""
    if home.data_dir and cluster.certificates_dir == DEFAULT_CERTIFICATES_DIR:
        cluster = replace(cluster, certificates_dir=str(home.data_dir / "pki"))
    if home.data_dir and (local := cluster.etcd.stacked) and local.data_dir == LocalEtcd.data_dir:
        local = replace(local, data_dir=str(home.data_dir / "etcd"))
        cluster = replace(cluster, etcd=replace(cluster.etcd, local=local))
    return cluster


def for_processes(
    cluster: ClusterConfiguration, home: Home, name: str, address: str, ports: Mapping[str, int], etcd: Version | None
) -> ClusterConfiguration:
    """What the manifests are built from. It is about this machine, so the cluster's stored copy has none of it."""
    # Otherwise a kubelet's watches hold up a stop for a minute.
    api = {"shutdown-watch-termination-grace-period": "2s"}
    if is_loopback(address):  # The `kubernetes` Service may not have a loopback endpoint.
        api |= {"bind-address": address, "endpoint-reconciler-type": "none"}
    manager = {
        "secure-port": str(ports["kube-controller-manager"]),
        "flex-volume-plugin-dir": str(home.private / "volume-plugins"),  # It makes this folder as it starts.
    }
    if local := cluster.etcd.stacked:
        local = replace(_with_defaults(local, _etcd_flags(local, name, ports)), image_tag=str(etcd))
        cluster = replace(cluster, etcd=replace(cluster.etcd, local=local))
    return replace(
        cluster,
        api_server=_with_defaults(cluster.api_server, api),
        controller_manager=_with_defaults(cluster.controller_manager, manager),
        scheduler=_with_defaults(cluster.scheduler, {"secure-port": str(ports["kube-scheduler"])}),
    )


def _etcd_flags(local: LocalEtcd, name: str, ports: Mapping[str, int]) -> dict[str, str]:
    """The only client is the API server beside it. Where the user moves a listener, what is advertised follows."""

    def first(flag: str, default: str) -> str:
        return last_value(local.extra_args, flag, default).split(",")[0].replace("//0.0.0.0", f"//{LOOPBACK}")

    client = first("listen-client-urls", f"https://{LOOPBACK}:{ports['etcd']}")
    peer = first("listen-peer-urls", f"https://{LOOPBACK}:{ports['etcd-peer']}")
    return {
        "listen-client-urls": client,
        "advertise-client-urls": client,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"{first('name', name)}={first('initial-advertise-peer-urls', peer)}",
        "listen-metrics-urls": f"http://{LOOPBACK}:{ports['etcd-metrics']}",
    }


def _with_defaults(component: C, defaults: Mapping[str, str]) -> C:
    given = {arg.name for arg in component.extra_args}
    added = (Arg(name, value) for name, value in defaults.items() if name not in given)
    return replace(component, extra_args=(*component.extra_args, *added))
