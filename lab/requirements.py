"""What the lab needs of its host, checked all at once."""

import os
import platform
import shutil
from pathlib import Path

from lab import cache, cgroups
from lab.network import Family
from lab.process import LabError, run, say

_PROGRAMS = {
    "debootstrap": "debootstrap",
    "ip": "iproute2",
    "mount": "mount",
    "nsenter": "util-linux",
    "pivot_root": "util-linux",
    "unshare": "util-linux",
}
_FOR_VIRTUAL_MACHINES = {"qemu-system-x86_64": "qemu-system-x86", "mke2fs": "e2fsprogs"}


def check(family: Family = "ipv4") -> None:
    if lacks := missing(family):
        raise LabError("this host cannot run the lab. It needs:\n" + "\n".join(f"  - {lack}" for lack in lacks))


def provide_virtual_machines() -> None:
    """Few runs need an emulator, so it is installed here and not by the scripts' set-up."""
    if not Path("/dev/net/tun").exists():
        raise LabError("a virtual machine needs /dev/net/tun, from the kernel's tun driver")
    provide("a virtual machine", _FOR_VIRTUAL_MACHINES)


def provide(what: str, programs: dict[str, str]) -> None:
    """Takes programs with their Debian packages, and installs those that are missing."""
    if packages := [package for name, package in programs.items() if not shutil.which(name)]:
        if not shutil.which("apt-get"):
            raise LabError(f"{what} needs these programs: {', '.join(programs)}")
        say(f"installing {', '.join(packages)}")
        run("apt-get", "update")
        unasked = ["env", "DEBIAN_FRONTEND=noninteractive"]
        run("apt-get", "install", "--yes", "--no-install-recommends", *packages, through=unasked)


def missing(family: Family = "ipv4") -> list[str]:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return [f"Linux on x86_64; this is {platform.system()} on {platform.machine()}"]
    if os.geteuid():
        return ["root: run this with sudo"]
    lacks = [f"{name}: install the package {package}" for name, package in _PROGRAMS.items() if not shutil.which(name)]
    if not lacks:
        lacks += _kernel()
    if absent := sorted(set(cgroups.KUBELET_NEEDS) - cgroups.available()):
        lacks.append(f"the cgroup controllers {', '.join(absent)}, mounted below {cgroups.TOP}")
    if not all(os.access(hierarchy.parent, os.W_OK) for hierarchy in cgroups.hierarchies()):
        lacks.append(f"{cgroups.TOP} to be writable; a container must be privileged")
    if len(os.sched_getaffinity(0)) < 2:
        lacks.append("2 CPUs, which a control plane's preflight asks for")
    if family != "ipv4" and not Path("/proc/sys/net/ipv6").exists():
        lacks.append("IPv6 in the kernel")
    return lacks


def _kernel() -> list[str]:
    """Tries each feature, in namespaces that end with the attempt."""
    if (tried := run("unshare", "--mount", "--net", "--pid", "--cgroup", "--fork", "true", check=False)).returncode:
        return [f"the right to make namespaces; a container must be privileged ({tried.stderr.strip()})"]
    probe = cache.folder() / f".probe-{os.getpid()}"
    for name in ("lower", "upper", "work"):
        (probe / name).mkdir(parents=True)
    attempts = {
        "the kernel's veth driver": "ip link add type veth",
        "the kernel's bridge driver": "ip link add type bridge",
        f"overlayfs, and {cache.folder()} on a file system that can hold one, such as ext4 (JOINCTL_LAB_CACHE)": (
            'cd "$0" && mount -n -t overlay -o lowerdir=lower,upperdir=upper,workdir=work probe lower'
        ),
    }
    private = ["unshare", "--mount", "--net", "sh", "-c"]
    lacks = [what for what, script in attempts.items() if run(*private, script, probe, check=False).returncode]
    shutil.rmtree(probe)
    return lacks
