"""Boots one machine: `python -m lab.boot FOLDER` prints the process id of its systemd.

Every mount and link is made in namespaces that have no name on the host, so they go when the machine's
processes do.
"""

import ctypes
import json
import os
import socket
import stat
import sys
from pathlib import Path
from typing import Any, NoReturn

from lab import cgroups, network
from lab.process import Argument, run

_MOUNT, _CGROUP, _UTS, _IPC, _PID, _NET = 0x20000, 0x2000000, 0x4000000, 0x8000000, 0x20000000, 0x40000000
_DEVICES = {"null": 3, "zero": 5, "full": 7, "random": 8, "urandom": 9, "kmsg": 11}
# The kubelet insists on these values, which are the whole kernel's. It is shown files that hold them.
_KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def main(folder: Path) -> None:
    machine = json.loads((folder / "machine.json").read_text())
    hierarchies = cgroups.hierarchies()
    for group in machine["cgroups"]:
        (cgroups.make(Path(group)) / "cgroup.procs").write_text(str(os.getpid()))
    _unshare(_MOUNT | _CGROUP | _UTS | _IPC | _NET)
    _mount("--make-rprivate", "/")
    socket.sethostname(folder.name)
    _connect(machine)
    _mount_root(folder, machine)
    _mount_devices()
    _mount_cgroups(hierarchies)

    _unshare(_PID)
    failure, report = os.pipe()  # Closed by the exec, so an empty read means that systemd runs.
    if pid := os.fork():
        os.close(report)
        if message := os.read(failure, 65536):
            sys.exit(message.decode())
        print(pid, flush=True)
        os._exit(0)  # At once: in cgroup v2, systemd cannot hand out controllers while this process is in its group.
    try:
        _become_init(folder, legacy=all(hierarchy.mount != cgroups.TOP for hierarchy in hierarchies))
    except Exception as error:
        os.write(report, str(error).encode())
        os._exit(1)


def _unshare(flags: int) -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise OSError(ctypes.get_errno(), f"unshare: {os.strerror(ctypes.get_errno())}")


def _mount(*arguments: Argument) -> None:
    run("mount", "--no-mtab", *arguments)


def _connect(machine: dict[str, Any]) -> None:
    family, number = machine["family"], machine["number"]
    switch = ["nsenter", f"--target={machine['switch']}", "--net"]
    run("ip", "-batch", "-", through=switch, input="\n".join(network.switch_port(family, number, os.getpid())))
    run("ip", "-batch", "-", input="\n".join(network.machine_setup(family, number)))
    for setting in map(Path, network.FORWARDING):
        if setting.exists():
            setting.write_text("1")


def _mount_root(folder: Path, machine: dict[str, Any]) -> None:
    os.chdir(folder)
    _mount("-t", "overlay", "-o", f"lowerdir={':'.join(machine['layers'])},upperdir=upper,workdir=work", "lab", "root")
    os.chdir("root")
    _mount("--bind", folder / "var", "var")  # containerd's overlays cannot be stacked on this one.
    table = []  # systemd puts them in place, once it has mounted what would cover them, such as /tmp.
    for number, shared in enumerate(machine["shared"]):
        Path(f".shared/{number}").mkdir(parents=True, exist_ok=True)
        _mount("--bind", "-o", "ro", shared, f".shared/{number}")
        escaped = "".join(f"\\{ord(char):03o}" if char in " \t\n\\" else char for char in shared)
        table.append(f"/.shared/{number} {escaped} none bind,ro 0 0\n")
    if table:
        Path("etc/fstab").write_text("".join(table))
    _mount("-t", "sysfs", "-o", "ro", "sysfs", "sys")


def _mount_devices() -> None:
    _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", "dev")
    for name, number in {
        **{name: os.makedev(1, minor) for name, minor in _DEVICES.items()},
        "tty": os.makedev(5, 0),
    }.items():
        os.mknod(f"dev/{name}", stat.S_IFCHR, number)
        Path("dev", name).chmod(0o666)
    for name in ("pts", "shm"):
        Path("dev", name).mkdir()
    _mount("-t", "devpts", "-o", "newinstance,ptmxmode=666", "devpts", "dev/pts")
    Path("dev/ptmx").symlink_to("pts/ptmx")
    Path("dev/console").touch()
    _mount("--bind", "../console.log", "dev/console")


def _mount_cgroups(hierarchies: list[cgroups.Hierarchy]) -> None:
    """Repeats the host's layout. Through the cgroup namespace, each mount shows only this machine's group."""
    if all(hierarchy.mount != cgroups.TOP for hierarchy in hierarchies):
        _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", f".{cgroups.TOP}")
    for hierarchy in hierarchies:
        target, controllers = Path(f".{hierarchy.mount}"), hierarchy.controllers
        target.mkdir(exist_ok=True)
        if not controllers:
            _mount("-t", "cgroup2", "cgroup2", target)
            continue
        _mount("-t", "cgroup", "-o", f"none,{controllers}" if "=" in controllers else controllers, "cgroup", target)
        for name in target.name.split(","):
            if name != target.name:
                target.with_name(name).symlink_to(target.name)


def _become_init(folder: Path, *, legacy: bool) -> NoReturn:
    os.setsid()
    _mount("-t", "proc", "proc", "proc")
    # systemd and kube-proxy would change kernel-wide settings. Only the network's belong to this machine.
    _mount("--bind", "-o", "ro", "proc/sys", "proc/sys")
    _mount("--bind", "/proc/sys/net", "proc/sys/net")
    _mount("-o", "remount,bind,rw", "proc/sys/net")
    for setting, value in _KUBELET_SYSCTLS.items():
        stand_in = folder / Path(setting).name
        stand_in.write_text(f"{value}\n")
        _mount("--bind", stand_in, f"proc/sys/{setting}")

    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nothing, stream)
    Path(".host").mkdir(exist_ok=True)
    run("pivot_root", ".", ".host")
    run("/usr/bin/umount", "--lazy", "/.host")
    Path("/.host").rmdir()
    _mount("--make-rshared", "/")
    switches = ["systemd.unified_cgroup_hierarchy=0", "SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1"] if legacy else []
    os.execve("/usr/lib/systemd/systemd", ["/usr/lib/systemd/systemd", *switches], {"container": "joinctl-lab"})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
