"""The lab's addresses, and the switch that joins its machines. Nothing here has a link to the host."""

import ipaddress
from dataclasses import dataclass
from typing import Literal

Family = Literal["ipv4", "ipv6", "dual"]
SWITCH = 1  # The switch is also every machine's gateway.
FIRST_MACHINE = 11


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The ranges of one IP version. `{}` stands for a machine's number."""

    address: str
    prefix: int
    node_pods: str
    pods: str
    services: str

    def interface(self, number: int) -> str:
        """The arguments of `ip address add`. IPv6 would otherwise hold the address back while it checks for a twin."""
        return f"{self.address.format(number)}/{self.prefix}" + (" nodad" if ":" in self.address else "")


_V4 = Plan(address="10.77.0.{}", prefix=24, node_pods="10.244.{}.0/24", pods="10.244.0.0/16", services="10.96.0.0/12")
_V6 = Plan(address="fd77::{}", prefix=64, node_pods="fd44:0:0:{}::/64", pods="fd44::/48", services="fd96::/112")
PLANS: dict[Family, tuple[Plan, ...]] = {"ipv4": (_V4,), "ipv6": (_V6,), "dual": (_V4, _V6)}
# Both belong to the network namespace of whoever writes them.
FORWARDING = ("/proc/sys/net/ipv4/ip_forward", "/proc/sys/net/ipv6/conf/all/forwarding")


def endpoint(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ipaddress.ip_address(address).version == 6 else f"{address}:{port}"


def switch_setup(family: Family) -> list[str]:
    """Lines for `ip -batch`, as the functions below give too."""
    bridge = [f"link add name br0 address {mac(SWITCH)} type bridge mcast_snooping 0"]
    addresses = [f"address add {plan.interface(SWITCH)} dev br0" for plan in PLANS[family]]
    return [*bridge, "link set lo up", "link set br0 up", *addresses]


def switch_port(family: Family, number: int, pid: int) -> list[str]:
    """Runs a cable from the switch to the network namespace of process `pid`, and routes that machine's pods."""
    cable = f"link add name port{number} type veth peer name eth0 address {mac(number)} netns {pid}"
    return [cable, *_plugged(family, number)]


def switch_tap(family: Family, number: int) -> list[str]:
    """The same for a virtual machine, whose emulator opens the port."""
    return [f"tuntap add name port{number} mode tap", *_plugged(family, number)]


def _plugged(family: Family, number: int) -> list[str]:
    routes = [
        f"route replace {plan.node_pods.format(number)} via {plan.address.format(number)}" for plan in PLANS[family]
    ]
    return [f"link set port{number} master br0 up", *routes]


def machine_setup(family: Family, number: int) -> list[str]:
    lines = ["link set lo up", "link set eth0 up"]
    for plan in PLANS[family]:
        lines.append(f"address add {plan.interface(number)} dev eth0")
        lines.append(f"route add default via {plan.address.format(SWITCH)} dev eth0")
    return lines


def cni(family: Family, number: int) -> dict[str, object]:
    ranges = [[{"subnet": plan.node_pods.format(number)}] for plan in PLANS[family]]
    bridge = {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "hairpinMode": True}
    return {
        "cniVersion": "1.0.0",
        "name": "lab",
        "plugins": [{**bridge, "ipam": {"type": "host-local", "ranges": ranges}}],
    }


def mac(number: int) -> str:
    """Fixed, so that its neighbours' caches still hold after a machine has restarted."""
    return f"02:77:00:00:00:{number:02x}"
