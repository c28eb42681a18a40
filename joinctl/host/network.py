"""This machine's name and address, found without sending a packet."""

import ipaddress
import socket
from pathlib import Path

from joinctl.engine import files
from joinctl.errors import JoinctlError, Problem

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def hostname() -> str:
    return socket.gethostname().strip().lower()


def default_address(prefer_ipv6: bool = False) -> str:
    """The first global address of the interface that has the default route, as kubeadm chooses it.

    Hosts that route over link-local addresses keep theirs on the loopback interface, so that is tried next.
    """
    known = addresses()
    for version in (6, 4) if prefer_ipv6 else (4, 6):
        for routed in _default_interfaces(version):
            for wanted in (routed, "lo"):
                for interface, address in known:
                    if interface == wanted and address.version == version and _is_global(address):
                        return str(address)
    raise JoinctlError(
        Problem(
            code="NoDefaultAddress",
            cause="this machine has no default route through an interface with an address",
            fix="give the address with --apiserver-advertise-address, or add a default route",
        )
    )


def addresses() -> list[tuple[str, Address]]:
    """Each interface's addresses, in the kernel's order."""
    import psutil

    # The name may end in an alias, as in eth0:1, and the address in a zone, as in fe80::1%eth0.
    return [
        (name.partition(":")[0], ipaddress.ip_address(each.address.partition("%")[0]))
        for name, listed in psutil.net_if_addrs().items()
        for each in listed
        if each.family in (socket.AF_INET, socket.AF_INET6)
    ]


def _default_interfaces(version: int) -> list[str]:
    """The kernel lists routes to one destination by their metric, best first."""
    table = files.read(Path("/proc/net/route" if version == 4 else "/proc/net/ipv6_route")) or b""
    rows = [line.split() for line in table.decode(errors="replace").splitlines()]
    if version == 4:
        return [row[0] for row in rows[1:] if not int(row[1], 16)]
    return [row[9] for row in rows if len(row) > 9 and not int(row[0], 16) and int(row[4], 16)]


def _is_global(address: Address) -> bool:
    """As Go has it: private ranges count."""
    return not (address.is_loopback or address.is_link_local or address.is_multicast or address.is_unspecified)
