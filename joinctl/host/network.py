"""This machine's name and address, found without sending a packet."""

import ipaddress
import socket
import struct
from collections.abc import Iterator
from pathlib import Path

from joinctl.errors import JoinctlError, Problem
from joinctl.host import files

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_HEADER, _ADDRESS, _ATTRIBUTE = struct.Struct("=IHHII"), struct.Struct("=BBBBI"), struct.Struct("=HH")
_RTM_NEWADDR, _RTM_GETADDR, _DUMP_REQUEST = 20, 22, 0x301
_IFA_ADDRESS, _IFA_LOCAL = 1, 2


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
    names = dict(socket.if_nameindex())
    found = []
    for message in _address_messages():
        attributes, offset = {}, _ADDRESS.size
        while offset < len(message):
            length, kind = _ATTRIBUTE.unpack_from(message, offset)
            attributes[kind] = message[offset + _ATTRIBUTE.size : offset + length]
            offset += _aligned(length)
        # On a point-to-point link, IFA_ADDRESS is the other end's.
        if packed := attributes.get(_IFA_LOCAL) or attributes.get(_IFA_ADDRESS):
            found.append((names.get(_ADDRESS.unpack_from(message)[4], ""), ipaddress.ip_address(packed)))
    return found


def _address_messages() -> Iterator[bytes]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(
            _HEADER.pack(_HEADER.size + _ADDRESS.size, _RTM_GETADDR, _DUMP_REQUEST, 1, 0) + bytes(_ADDRESS.size)
        )
        while data := kernel.recv(1 << 16):
            while data:
                length, kind = _HEADER.unpack_from(data)[:2]
                if kind != _RTM_NEWADDR:
                    return
                yield data[_HEADER.size : length]
                data = data[_aligned(length) :]


def _aligned(length: int) -> int:
    return (length + 3) & ~3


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
