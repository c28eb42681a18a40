"""What was found out about a machine, as opposed to what was asked for."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field

from joinctl.config.layout import Layout
from joinctl.engine.wants import Json
from joinctl.kubelet import node as nodes
from joinctl.kubelet.unit import KubeletUnit
from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class HostFacts:
    """All that a plan takes from the machine. The defaults stand in for a machine that is not at hand."""

    hostname: str = "node"
    address: str = "192.0.2.1"  # That of the default route.
    cri_socket: str = "unix:///var/run/containerd/containerd.sock"
    architecture: str = "amd64"
    layout: Layout = field(default_factory=Layout)
    has_kubelet: bool = True
    kubelet_version: Version | None = None
    unit: KubeletUnit = field(default_factory=KubeletUnit)
    resolv_conf: str = ""
    ca_directories: tuple[str, ...] = ()
    proxy_environment: Mapping[str, str] = field(default_factory=dict)
    external_ca: bool = False
    signer: bytes = b""  # The first certificate in ca.crt, if that is a bundle.
    program: tuple[str, ...] = ("joinctl",)  # How a unit starts this program.


@dataclass(frozen=True, kw_only=True)
class MachineIdentity:
    """Which machine this is. A clone may share any one of these with its original."""

    id: str = ""
    hardware_id: str = ""
    boot_id: str = ""
    hostname: str = ""
    addresses: frozenset[str] = frozenset()
    default_addresses: tuple[str, ...] = ()  # Those of its default routes.

    def successor_of(self, address: str) -> str:
        """Its address that has most likely taken that one's place: itself, one on its network, or the default's."""
        network = ipaddress.ip_network((address, 64 if ":" in address else 24), strict=False)
        near = sorted(each for each in self.addresses if ipaddress.ip_address(each) in network)
        default = [each for each in self.default_addresses if (":" in each) == (":" in address)]
        return next(iter([*(each for each in (address, *default) if each in near), *near, *default]), "ADDRESS")

    def node_info(self) -> dict[str, str]:
        """As a kubelet reports them."""
        return {"machineID": self.id, "systemUUID": self.hardware_id or self.id, "bootID": self.boot_id}

    def has_ids_of(self, node: Json) -> bool:
        info = node.get("status", {}).get("nodeInfo", {})
        same_hardware = not self.hardware_id or info.get("systemUUID", "").lower() == self.hardware_id
        return bool(self.id) and info.get("machineID", "").lower() == self.id and same_hardware

    def is_behind(self, node: Json) -> bool:
        """A Node that is alive at other addresses is another machine's, whatever IDs a cloned disk has."""
        listed = node.get("status", {}).get("addresses") or []
        theirs = {each["address"] for each in listed if each["type"] in ("InternalIP", "ExternalIP")}
        return self.has_ids_of(node) and not (nodes.is_alive(node) and theirs and theirs.isdisjoint(self.addresses))
