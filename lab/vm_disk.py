"""What turns a node's files into a virtual machine's disk: Debian's cloud kernel, a unit or two, and an ext4 image."""

import shutil
from pathlib import Path

from lab import binaries, debian, network
from lab.cache import cached
from lab.disk import Machine
from lab.process import run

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
    mount --bind var root/var
    mke2fs -q -t ext4 -E lazy_itable_init=0 -d root "$1" 3G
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
    units = upper / "etc/systemd/system"
    (upper / "etc/lab").mkdir()
    (upper / "etc/lab/network").write_text("\n".join(network.machine_setup(machine.family, machine.number)))
    shutil.copy(Path(__file__).with_name("vm_agent.py"), upper / "etc/lab/agent.py")
    (units / "lab.service").write_text(_SETUP)
    (units / "multi-user.target.wants/lab.service").symlink_to("../lab.service")
    for unit in _MASKED:
        (units / unit).symlink_to("/dev/null")
    shutil.rmtree(folder / "var/lib/containerd")
    layers = ":".join(map(str, [upper, kernel_layer(), *machine.layers]))
    run("sh", "-ec", _IMAGE, layers, image, through=["env", f"--chdir={folder}", "unshare", "--mount"])
