"""The Debian root file system that every node boots, whatever its Kubernetes version."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from lab import binaries
from lab.cache import cached, digest
from lab.process import Argument, Result, run, say

PYTHON = "3.13"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
_PACKAGES = (
    *("systemd", "systemd-sysv", "dbus", "mount", "procps", "iproute2", "iptables", "conntrack", "ethtool"),
    *("containerd", "runc", "containernetworking-plugins", "busybox-static"),
    # cloud-init needs python3-cffi-backend through a virtual package, which debootstrap does not follow.
    *("python3", "python3-cffi-backend", "cloud-init", "ca-certificates"),
    *("curl", "faketime", "haproxy", "openssl", "time"),
    *("ansible-core", "openssh-client", "openssh-server", "sudo"),
)
# These would change the kernel that the host shares, wait for what never comes, or start by themselves.
_MASKED = (
    *("systemd-sysctl", "systemd-modules-load", "systemd-binfmt", "proc-sys-fs-binfmt_misc.automount"),
    *("systemd-networkd-wait-online", "systemd-pstore", "console-getty", "getty-static", "haproxy", "ssh"),
    *("apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer", "fstrim.timer"),
)
# What is mounted or started in here cannot outlive the command.
ISOLATED = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")


def root() -> Path:
    name = f"debian-{digest(binaries.DEBIAN_SUITE, _PACKAGES, _MASKED)}"
    return cached(name, _build, private=True) / "root"


def chroot(*command: Argument, mounts: Mapping[str, Path]) -> Result:
    """Runs one of Debian's programs with no network. `mounts` maps its folders to the host's."""
    script = """
        mount -t proc proc "$0/proc"; mount -t tmpfs tmpfs "$0/run"; mount -t tmpfs tmpfs "$0/tmp"
        while [ "$1" != -- ]; do mount --bind "$2" "$0$1"; shift 2; done; shift
        exec chroot "$0" "$@"
    """
    pairs = [part for inside, outside in mounts.items() for part in (inside, str(outside))]
    through: list[Argument] = [*ISOLATED, "--net", "sh", "-ec", script, root(), *pairs, "--"]
    return run(*command, through=through, env={"PATH": f"{PATH}:/sbin:/bin"})


def unpack(package: str, layer: Path, suite: str = binaries.DEBIAN_SUITE) -> None:
    """Adds a package's files to a layer that goes above the root. Its scripts and dependencies are left out."""
    layer.mkdir(exist_ok=True)
    run("tar", "--extract", "--xz", f"--directory={layer}", input=binaries.debian_files(package, suite))


def _build(draft: Path) -> None:
    say("building the nodes' Debian system, which takes a few minutes, once")
    system = draft / "root"
    options = ("--variant=minbase", f"--include={','.join(_PACKAGES)}")
    run(
        "debootstrap",
        *options,
        binaries.DEBIAN_SUITE,
        system,
        binaries.debian_mirror(),
        through=ISOLATED,
        timeout=1800,
    )
    run("chroot", system, "systemctl", "--root=/", "mask", *_MASKED)
    for program in binaries.etcd().iterdir():
        shutil.copy(program, system / "usr/bin")
    for unwanted in ("var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale", "usr/share/man"):
        shutil.rmtree(system / unwanted, ignore_errors=True)
    (system / "usr/lib/modules").mkdir(exist_ok=True)  # kube-proxy's pod mounts it.
