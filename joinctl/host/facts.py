"""What this machine already has that bears on its kubelet and its control plane."""

import os
import platform
import shutil
from pathlib import Path

from joinctl import documents, events
from joinctl.errors import JoinctlError, Problem, Source
from joinctl.host import commands, files, systemd
from joinctl.kubelet.flags import Word
from joinctl.layout import Layout
from joinctl.machine import CA_DIRECTORIES
from joinctl.units import words
from joinctl.versions import Version
from joinctl.wants import Json

_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "i686": "386"}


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


def resolv_conf() -> str:
    """Under systemd-resolved, /etc/resolv.conf names a loopback address that pods cannot reach."""
    return "/run/systemd/resolve/resolv.conf" if systemd.is_active("systemd-resolved") else ""


def kubelet_unit_words(layout: Layout) -> tuple[Word, ...]:
    """The kubelet's arguments, apart from those in the env file that joinctl writes."""

    def read(path: Path) -> bytes | None:
        return b"" if path == layout.kubelet_flags else files.read(path)

    command = systemd.command_line("kubelet", read) or []
    for position, (word, _) in enumerate(command):
        if word.rpartition("/")[2] == "kubelet" and not word.startswith("-"):  # It may follow `env` or `nice`.
            return tuple(command[position + 1 :])
    if not command:
        return ()
    cause = f"the kubelet is started through {command[0][0]}, so of its flags only KUBELET_EXTRA_ARGS can be read"
    fix = "give joinctl any taint, label or provider ID that the wrapper adds, or the Node will lack it"
    events.warn([Problem(code="KubeletWrapped", cause=cause, fix=fix, source=command[0][1])])
    extra, source = systemd.environment("kubelet", read).get("KUBELET_EXTRA_ARGS", ("", None))
    return tuple((word, source) for word in words.split(extra))


def kubelet_drop_ins(folder: str) -> list[tuple[Json, Source]]:
    """The files of a --config-dir, in the kubelet's order."""
    paths = sorted(path for path in Path(folder).rglob("*.conf") if path.is_file())
    loaded = [(documents.load(files.read(path) or b"", str(path)), Source(str(path))) for path in paths]
    return [(config, source) for config, source in loaded if isinstance(config, dict)]


def ca_directories() -> tuple[str, ...]:
    return tuple(folder for folder in CA_DIRECTORIES if Path(folder).exists())


def proxy_environment() -> dict[str, str]:
    return {name: value for name, value in sorted(os.environ.items()) if name.lower().endswith("_proxy") and value}


def reported_from_here(node: Json) -> bool:
    """Whether the kubelet that last reported for this Node ran on this machine. Clones may share one of the two IDs."""
    info = node.get("status", {}).get("nodeInfo", {})
    machine_id, hardware_id = _identifier("/etc/machine-id"), _identifier("/sys/class/dmi/id/product_uuid")
    same_hardware = not hardware_id or info.get("systemUUID", "").lower() == hardware_id
    return bool(machine_id) and info.get("machineID", "").lower() == machine_id and same_hardware


def _identifier(path: str) -> str:
    try:
        return Path(path).read_text().strip().lower()
    except OSError:
        return ""
