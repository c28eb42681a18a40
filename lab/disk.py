"""A machine's disk: laying it out, copying it, and the files that say which machine it is."""

import json
import os
import shutil
import stat
import uuid
from dataclasses import dataclass
from pathlib import Path

from lab import debian, network, process
from lab.release import release

FILES = Path(__file__).with_name("files")
KUBEADM_DROP_IN = "usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
_STORE = "var/lib/containerd"
_KERNEL_CONFIGS = (Path(f"/boot/config-{os.uname().release}"), Path(f"/usr/lib/modules/{os.uname().release}/config"))


@dataclass(frozen=True, kw_only=True)
class Machine:
    """What lab.boot needs to know, as stored in the machine's folder."""

    number: int
    family: network.Family
    switch: int
    cgroups: list[str]
    layers: list[str]
    shared: list[str]
    kubernetes: bool
    version: str
    runtime: str = "containerd"  # The name of its unit.

    @classmethod
    def of(cls, folder: Path) -> "Machine":
        return cls(**json.loads((folder / "machine.json").read_text()))

    @property
    def addresses(self) -> list[str]:
        return [plan.address.format(self.number) for plan in network.PLANS[self.family]]


def create(folder: Path, machine: Machine, *, kubeadm: bool) -> None:
    _begin(folder)
    upper = folder / "upper"
    process.run("cp", "-a", debian.root() / "var", folder / "var")
    process.run("cp", "-r", "--no-preserve=mode", FILES, upper)
    gateway = network.PLANS[machine.family][0].address.format(network.SWITCH)
    # Nothing answers there. A loopback address would send CoreDNS in a circle.
    _write(folder, "etc/resolv.conf", f"nameserver {gateway}\noptions timeout:1 attempts:1\n")
    _write(folder, "etc/cloud/cloud-init.disabled", "")
    for config in filter(Path.exists, _KERNEL_CONFIGS):  # Debian's and Ubuntu's kernels have no /proc/config.gz.
        _write(folder, str(_KERNEL_CONFIGS[0].relative_to("/")), config.read_text())
    renew_id(folder)
    place(folder, machine)

    units = upper / "etc/systemd/system"
    if machine.kubernetes:
        config = upper / "etc/containerd/config.toml"
        config.write_text(config.read_text().replace("@PAUSE@", release(machine.version).pause))
        shutil.rmtree(folder / _STORE, ignore_errors=True)
        release(machine.version).load_images(folder / _STORE)
        (units / "multi-user.target.wants").mkdir()
        (units / "multi-user.target.wants/kubelet.service").symlink_to("/usr/lib/systemd/system/kubelet.service")
        if not kubeadm:
            (upper / KUBEADM_DROP_IN).unlink()
            (upper / "usr/bin").mkdir()
            os.mknod(upper / "usr/bin/kubeadm", stat.S_IFCHR, 0)  # To overlayfs, this hides the release's file.
    else:
        shutil.rmtree(upper / "usr")
        (units / "containerd.service").symlink_to("/dev/null")


def copy(original: Path, folder: Path, machine: Machine) -> None:
    """The original may be running. The runtime's store is mostly links into the cache, so it is made anew."""
    _begin(folder)
    exact = "tar --xattrs --xattrs-include='*' --numeric-owner"
    # Status 1 is tar's word for a file that changed while it was read.
    script = f'({exact} -cSC "$0" --exclude={_STORE} upper var || [ $? = 1 ]) | {exact} -xpC "$1"'
    process.run("bash", "-o", "pipefail", "-c", script, original, folder)
    if machine.kubernetes:
        release(machine.version).load_images(folder / _STORE)
    place(folder, machine)


def place(folder: Path, machine: Machine) -> None:
    """Gives the machine its name and addresses, from its next start."""
    (folder / "machine.json").write_text(json.dumps(vars(machine)))
    own = "".join(f"{address} {folder.name}\n" for address in machine.addresses)
    _write(folder, "etc/hostname", f"{folder.name}\n")
    _write(folder, "etc/hosts", f"127.0.0.1 localhost\n::1 localhost\n{own}")
    _write(folder, "etc/cni/net.d/10-lab.conflist", json.dumps(network.cni(machine.family, machine.number)))


def renew_id(folder: Path) -> None:
    _write(folder, "etc/machine-id", f"{uuid.uuid4().hex}\n")


def _begin(folder: Path) -> None:
    for name in ("work", "root"):
        (folder / name).mkdir(parents=True)
    (folder / "console.log").touch()


def _write(folder: Path, name: str, content: str) -> None:
    file = folder / "upper" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content)
