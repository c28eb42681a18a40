"""Ports, files and folders that must be free, and disks that must have room."""

import errno
import os
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from joinctl.engine import files
from joinctl.errors import Problem
from joinctl.host import logs
from joinctl.host.checks.needs import Needs
from joinctl.manifests import listening
from joinctl.schema import syntax

_LEAST_BYTES = 200 << 20  # etcd alone sets aside two 64 MB logs as it starts.
_LEAST_INODES = 1000
_HARMLESS = ("lost+found", ".kubelet-keep")
_RESET = "if this machine was in a cluster before, run `joinctl reset`"
_LISTENING = "0A"


def check(needs: Needs) -> Iterator[Problem]:
    yield from check_ports(needs.ports, listening.of_pods(needs.pods))
    for path in needs.absent_files:
        if os.path.exists(path):  # noqa: PTH110 - Path.exists raises where the user may not look.
            yield Problem(code=named("FileAvailable", path), cause=f"{path} already exists", fix=_RESET)
    for path in needs.empty_directories:
        if any(entry.name not in _HARMLESS for entry in files.entries(path)):
            yield Problem(code=named("DirAvailable", path), cause=f"{path} is not empty", fix=_RESET)
    yield from room(needs.data_directories)


def named(check: str, path: Path) -> str:
    return f"{check}-{str(path).replace('/', '-')}"


def check_ports(ports: Iterable[int], addresses: Mapping[int, list[str]] | None = None) -> list[Problem]:
    """A port without `addresses` must be free on all."""
    problems = []
    for port in dict.fromkeys(ports):
        if any(_in_use(address, port) for address in (addresses or {}).get(port, [""])):
            cause = f"port {port} is in use{_listener(port)}"
            problems.append(Problem(code=f"Port-{port}", cause=cause, fix=f"stop what listens there; {_RESET}"))
    return problems


def _in_use(address: str, port: int) -> bool:
    """Binds without listening, so no client of the real server can ever reach this socket."""
    parsed = syntax.address(address)
    address = address if parsed and not parsed.is_unspecified else ""  # Go takes 0.0.0.0 and :: for both families.
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((address, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False


def _listener(port: int) -> str:
    tables = b"".join(files.read(Path("/proc/net", name)) or b"" for name in ("tcp", "tcp6"))
    rows = [line.split() for line in tables.decode().splitlines()]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}") and row[3] == _LISTENING}
    for process in Path("/proc").iterdir() if sockets else ():
        with suppress(OSError):
            if process.name.isdigit() and any(_target(file) in sockets for file in (process / "fd").iterdir()):
                return f" by {(process / 'comm').read_text(errors='replace').strip()} (process {process.name})"
    return ""


def _target(link: Path) -> str:
    try:
        return str(link.readlink())
    except OSError:
        return ""


def room(directories: Iterable[Path]) -> Iterator[Problem]:
    """One finding for each full file system. A folder that does not exist yet counts where it would be made."""
    seen = set()
    for directory in directories:
        existing = next(path for path in (directory, *directory.absolute().parents) if os.path.exists(path))  # noqa: PTH110
        with files.explained("measure", existing):
            device, disk = existing.stat().st_dev, os.statvfs(existing)
        if device in seen or not disk.f_blocks:
            continue
        seen.add(device)
        free = disk.f_bavail * disk.f_frsize
        # A small file system made for one folder, such as a tmpfs for keys, is not full while it is half empty.
        if free < min(_LEAST_BYTES, disk.f_blocks * disk.f_frsize // 2):
            left = f"{free >> 20} MB"
        elif disk.f_favail < min(_LEAST_INODES, disk.f_files // 2):
            left = f"{disk.f_favail} inodes"
        else:
            continue
        yield Problem(code="DiskFull", cause=f"the disk of {directory} is full: {left} left", fix=logs.FREE_SPACE)
