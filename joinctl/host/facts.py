"""What this machine already has that bears on its kubelet and its control plane."""

import os
import platform
import shutil
from contextlib import suppress
from pathlib import Path

from joinctl.config.control_plane import CA_DIRECTORIES
from joinctl.engine.wants import Reader
from joinctl.errors import JoinctlError
from joinctl.host import called, commands, cri, network
from joinctl.host.kubelet_unit import KubeletUnitFiles
from joinctl.host.systemd import Systemd
from joinctl.kubelet import flags
from joinctl.node.facts import HostFacts, MachineIdentity
from joinctl.node.spec import ANY_ADDRESS, NodeSpec
from joinctl.versions import Version

_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "i686": "386"}


def read_facts(spec: NodeSpec, files: KubeletUnitFiles, version: Version | None, read: Reader | None) -> HostFacts:
    """What `spec` settles is not looked for, so that it cannot fail. `version` is the kubelet's."""
    unit = files.read(flags.extra(spec.registration.kubelet_extra_args), read)
    given = spec.endpoint.advertise_address
    needs_address = spec.control_plane and given in ANY_ADDRESS
    return HostFacts(
        hostname=network.hostname(),
        address=network.default_address(prefer_ipv6=given == "::") if needs_address else "",
        cri_socket=spec.registration.cri_socket or cri.detect_socket(),
        architecture=architecture(),
        layout=files.layout,
        kubelet_version=version,
        unit=unit,
        resolv_conf=resolv_conf(files.systemd),
        ca_directories=ca_directories(),
        proxy_environment=proxy_environment(),
        program=called.program(),
    )


def kubelet_version() -> Version | None:
    try:
        return Version.find(commands.run("kubelet", "--version").stdout)
    except (JoinctlError, ValueError):
        return None


def architecture() -> str:
    return _GO_ARCHITECTURES.get(platform.machine(), platform.machine())


def memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def resources() -> dict[str, str]:
    memory, disk = memory_bytes(), shutil.disk_usage("/var/lib").total
    return {"cpu": str(os.cpu_count() or 1), "memory": f"{memory // 1024}Ki", "ephemeral-storage": f"{disk // 1024}Ki"}


def resolv_conf(systemd: Systemd) -> str:
    """Under systemd-resolved, /etc/resolv.conf names a loopback address that pods cannot reach."""
    return "/run/systemd/resolve/resolv.conf" if systemd.is_active("systemd-resolved") else ""


def ca_directories() -> tuple[str, ...]:
    return tuple(folder for folder in CA_DIRECTORIES if Path(folder).exists())


def proxy_environment() -> dict[str, str]:
    return {name: value for name, value in sorted(os.environ.items()) if name.lower().endswith("_proxy") and value}


def identity() -> MachineIdentity:
    return MachineIdentity(
        id=_identifier("/etc/machine-id"),
        hardware_id=_identifier("/sys/class/dmi/id/product_uuid"),
        boot_id=_identifier("/proc/sys/kernel/random/boot_id"),
        hostname=network.hostname(),
        addresses=frozenset(str(address) for _, address in network.addresses()),
        default_addresses=_default_addresses(),
    )


def _default_addresses() -> tuple[str, ...]:
    with suppress(JoinctlError):
        return network.default_address(), network.default_address(prefer_ipv6=True)
    return ()


def _identifier(path: str) -> str:
    try:
        return Path(path).read_text().strip().lower()
    except OSError:
        return ""
