"""What turns a node's files into a virtual machine's disk: Debian's cloud kernel, a unit or two, and an ext4 image."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from lab import binaries, debian, network
from lab.cache import cached
from lab.disk import Machine
from lab.process import Argument, run

_SETUP = f"""[Unit]
Before=containerd.service kubelet.service
[Service]
Type=exec
ExecStartPre=modprobe --all virtio_net overlay
ExecStartPre=sh -c 'echo 1 | tee {" ".join(network.FORWARDING)}'
ExecStartPre=ip -batch /etc/lab/network
ExecStart=python3 -IS /etc/lab/agent.py
"""
# There is no udev to announce a terminal, and the rest only costs an emulated processor time.
_MASKED = (
    *(f"{name}.service" for name in ("serial-getty@", "getty@", "modprobe@", "kmod-static-nodes", "ldconfig")),
    *(f"systemd-{name}.service" for name in ("journal-catalog-update", "logind", "random-seed", "sysusers")),
    *(f"{name}.mount" for name in ("dev-hugepages", "dev-mqueue", "sys-kernel-debug", "sys-kernel-tracing", "tmp")),
)
_IMAGE = """
    mount -t overlay -o "ro,lowerdir=$0" lab root
    image=$1 size=$2; shift 2
    while [ $# != 0 ]; do mount --bind "$2" "root/$1"; shift 2; done
    mke2fs -q -t ext4 -E lazy_itable_init=0 -d root "$image" "$size"
"""


def kernel_layer() -> Path:
    """The kernel has ext4 and NVMe built in, so it needs no initrd. kmod loads the rest."""

    def build(draft: Path) -> None:
        image = binaries.debian_fields("linux-image-cloud-amd64")["Depends"].split()[0]
        for package in (image, "kmod"):
            debian.unpack(package, draft / "layer")
        (modules,) = (draft / "layer/usr/lib/modules").iterdir()
        debian.chroot("/mnt/usr/sbin/depmod", "--basedir=/mnt/usr", modules.name, mounts={"/mnt": draft / "layer"})

    return cached(f"kernel-{binaries.DEBIAN_SUITE}", build, private=True) / "layer"


def make(folder: Path, machine: Machine, image: Path) -> None:
    """`folder` is that of a node which has never started. Its images are left out: they are half of its size."""
    upper = folder / "upper"
    (upper / "etc/lab").mkdir()
    (upper / "etc/lab/network").write_text("\n".join(network.machine_setup(machine.family, machine.number)))
    shutil.copy(Path(__file__).with_name("vm_agent.py"), upper / "etc/lab/agent.py")
    enable(upper, _SETUP)
    shutil.rmtree(folder / "var/lib/containerd")
    write(folder, machine.layers, {"var": folder / "var"}, image, "3G")


def enable(upper: Path, service: str, masked: Sequence[str] = ()) -> None:
    """Has the machine start that service at boot, and little else."""
    units = upper / "etc/systemd/system"
    (units / "multi-user.target.wants").mkdir(parents=True, exist_ok=True)
    (units / "lab.service").write_text(service)
    (units / "multi-user.target.wants/lab.service").symlink_to("../lab.service")
    for unit in (*_MASKED, *masked):
        (units / unit).symlink_to("/dev/null")


def write(folder: Path, layers: Sequence[Argument], mounts: Mapping[str, Path], image: Path, size: str) -> None:
    """Of `folder`'s `upper`, the kernel and the layers. `mounts` maps further folders to the host's."""
    for inside in ("../root", *mounts):
        (folder / "upper" / inside.lstrip("/")).mkdir(parents=True, exist_ok=True)
    lower = ":".join(map(str, [folder / "upper", kernel_layer(), *layers]))
    pairs = [part for pair in mounts.items() for part in map(str, pair)]
    run("sh", "-ec", _IMAGE, lower, image, size, *pairs, through=["env", f"--chdir={folder}", "unshare", "--mount"])
