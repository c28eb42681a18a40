"""Whether the configuration fits this machine: its addresses, its networks and the paths that the pods mount."""

import errno
import os
import posixpath
import socket
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from joinctl.errors import JoinctlError, Problem
from joinctl.host import network
from joinctl.host.checks.needs import Needs
from joinctl.kubelet.settings import Settings
from joinctl.manifests.program import WRITTEN, Program, mount_point
from joinctl.schema import syntax
from joinctl.validation import pod_flags

_TYPES = {
    "Directory": stat.S_IFDIR,
    "File": stat.S_IFREG,
    "Socket": stat.S_IFSOCK,
    "CharDevice": stat.S_IFCHR,
    "BlockDevice": stat.S_IFBLK,
}
# Its default is below /usr, which is read-only on Flatcar and CoreOS.
_FLEX_VOLUMES_FIX = "in controllerManager.extraArgs, set flex-volume-plugin-dir to /opt/libexec/kubernetes/volume"
_FROM_LATER_PHASES = (".crt", ".key", ".pub", ".conf")


def addresses(needs: Needs) -> Iterator[Problem]:
    """Only an address that something binds is an error: behind NAT, the advertised one is rightly another's."""
    kubelet = Settings(needs.kubelet_config, needs.kubelet_command)
    bound = {
        kubelet.get(field, ""): f"the kubelet ({kubelet.name(field)})" for field in ("address", "healthzBindAddress")
    }
    for component, pod in needs.pods.items():
        program = Program.of(component, pod)
        yield from pod_flags.service_family(program)
        for name in ("bind-address", "listen-client-urls", "listen-peer-urls", "listen-metrics-urls"):
            bound |= dict.fromkeys(syntax.hosts_in(program.value(name)), f"{component} (--{name})")
    for address in filter(_is_missing, dict.fromkeys((*bound, needs.address))):
        cause = f"this machine lacks the address {address}"
        fix = f"give one of its own: {', '.join(_own()) or 'it has none'}"
        if address in bound:
            yield Problem(code="AddressNotLocal", cause=f"{cause}, on which {bound[address]} is to listen", fix=fix)
        else:
            fix = f"unless NAT or a load balancer leads from there to here, {fix}"
            yield Problem(code="AddressNotLocal", cause=f"{cause}, which it advertises", fix=fix, warning=True)


def node_ip(needs: Needs) -> Iterator[Problem]:
    given = _node_ips(needs)
    if not Settings(needs.kubelet_config, needs.kubelet_command).get("cloudProvider", ""):
        for address in filter(_is_missing, given):
            cause = f"this machine lacks the kubelet's node-ip {address}, so its Node will have no address"
            fix = f"give one of its own: {', '.join(_own()) or 'it has none'}"
            yield Problem(code="AddressNotLocal", cause=cause, fix=fix, warning=True)
    # An address that is not the default route's was chosen on purpose.
    if given and needs.address not in given and needs.address in _default_addresses():
        cause = f"the address to be advertised, {needs.address}, is not the kubelet's node-ip {','.join(given)}"
        fix = f"to put the control plane on that network too, give --apiserver-advertise-address {given[0]}"
        yield Problem(code="NodeIPNotAdvertised", cause=cause, fix=fix, warning=True)


def subnets(needs: Needs) -> Iterator[Problem]:
    """Not every address counts: once pods run, a bridge or IPVS rightly has some from these ranges."""
    own = filter(None, map(syntax.address, dict.fromkeys((needs.address, *_node_ips(needs), *_default_addresses()))))
    ranges = {"podSubnet": needs.networking.pod_subnet, "serviceSubnet": needs.networking.service_subnet}
    for address in own:
        for field, text in ranges.items():
            for subnet in filter(None, map(syntax.network, text.split(","))):
                if address in subnet:
                    cause = f"the {field.removesuffix('Subnet')} subnet {subnet} holds this machine's address {address}"
                    fix = f"choose a networking.{field} that none of your networks uses"
                    yield Problem(code="SubnetHoldsHost", cause=cause, fix=fix, warning=True)


def volumes(needs: Needs) -> Iterator[Problem]:
    """What is only missing is a warning, since something may yet write it."""
    for component, pod in needs.pods.items():
        program = Program.of(component, pod)
        on_host = {volume.get("name"): volume.get("hostPath") or {} for volume in pod["spec"].get("volumes") or []}
        wanted: dict[Path, str] = {}
        for flag, mount in program.paths():
            if mount and flag.name not in WRITTEN and (folder := on_host.get(mount.get("name"), {}).get("path")):
                below = Path(posixpath.normpath(flag.value)).relative_to(mount_point(mount))
                wanted[Path(folder, mount.get("subPath", ""), below)] = f"--{flag.name}"
        for name in dict.fromkeys(mount.get("name") for mount in program.container.get("volumeMounts") or []):
            path, kind = (on_host.get(name, {}).get(key, "") for key in ("path", "type"))
            if kind in _TYPES:
                wanted[Path(path)] = f"volume {name}, of type {kind},"
            found = _kind_of(path)
            if found and kind and found != kind.removesuffix("OrCreate"):
                cause = f"{path} is a {found}, so the kubelet will not mount it as {component}'s {kind} volume {name}"
                yield Problem(code="VolumeType", cause=cause, fix=f"correct the path, or set its pathType to {found}")
            if not found and kind.endswith("OrCreate") and _is_read_only(Path(path)):
                cause = f"{path} is missing and its file system is read-only, so {component} could not start"
                fix = _FLEX_VOLUMES_FIX if name == "flexvolume-dir" else f"give volume {name} another path"
                yield Problem(code="ReadOnlyPath", cause=cause, fix=fix)
        for path, user in wanted.items():
            if any(file.is_relative_to(path) for file in needs.checked_files):
                continue
            if path.suffix not in _FROM_LATER_PHASES and not os.path.exists(path):  # noqa: PTH110 - it never raises
                cause = f"{path} does not exist, and {component}'s {user} needs it"
                yield Problem(code="PathMissing", cause=cause, fix="put it on this machine first", warning=True)


def _kind_of(path: str) -> str:
    with suppress(OSError, ValueError):
        found = stat.S_IFMT(Path(path).stat().st_mode)
        return next((name for name, kind in _TYPES.items() if kind == found), "")
    return ""


def _is_read_only(path: Path) -> bool:
    with suppress(OSError, ValueError):
        nearest = next(folder for folder in (Path("/") / path).resolve().parents if folder.exists())
        return bool(os.statvfs(nearest).f_flag & os.ST_RDONLY)
    return False


def _node_ips(needs: Needs) -> list[str]:
    parts = map(str.strip, Settings(needs.kubelet_config, needs.kubelet_command).get("nodeIP", "").split(","))
    return [str(syntax.address(part)) for part in parts if syntax.is_one_machines(part)]


def _own() -> list[str]:
    return [str(own) for _, own in network.addresses() if not (own.is_loopback or own.is_link_local)]


def _default_addresses() -> list[str]:
    with suppress(JoinctlError):
        return [network.default_address(), network.default_address(prefer_ipv6=True)]
    return []


def _is_missing(text: str) -> bool:
    """The kernel has the last word, since `ip_nonlocal_bind` or a local route lets a program bind other addresses."""
    if not syntax.is_one_machines(text) or str(syntax.address(text)) in _own():
        return False
    try:
        with socket.socket(socket.AF_INET6 if ":" in text else socket.AF_INET) as probe:
            probe.bind((text, 0))
    except OSError as error:
        return error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
    return False
