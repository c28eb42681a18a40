"""Runs a command in a virtual machine that is itself a lab's host: cgroup v2, two emulated processors, no network.

The command runs as root, in a fresh clone of this checkout's last commit, and the lab's cache is handed in.
Without one, the demo runs and then a cluster's life on containerd 2.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import binaries, cache, containerd2, debian, product, requirements, turns, vm, vm_disk
from lab.cache import CHECKOUT, cached, digest
from lab.process import exit_on_failure, run, say
from lab.release import release

_DEFAULT = "sudo scripts/demo && sudo scripts/test --all -s tests/e2e/test_life.py"
_CLONE = "root/joinctl"
_UNIT = """[Unit]
SuccessAction=reboot-immediate
FailureAction=reboot-immediate
[Service]
WorkingDirectory=/{clone}
User=root
Environment=TERM=dumb
ExecStart=bash -c 'bash /etc/lab/command; echo $? >/dev/ttyS1'
StandardInput=tty-force
"""
# An emulated pip would be slow and need a network, so the scripts' set-up runs ahead, on this kernel.
_SET_UP = f"""
    mount -t overlay -o "lowerdir=$0,upperdir=upper,workdir=work" lab root
    mount -t proc proc root/proc; mount --rbind /dev root/dev
    for file in /etc/resolv.conf /etc/hosts "$1"; do mount --bind "$file" "root/${{file#/}}"; done
    chroot root env -i PATH={debian.PATH} bash -ec '
        source /{_CLONE}/scripts/bootstrap.sh; python -c "import lab.product; lab.product.backend()"'
"""
_TIED = ("setpriv", "--pdeathsig=KILL")  # The program ends with its parent.
_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"


def _set_up_layer() -> Path:
    """What the scripts install on their first run: system packages and the Python environment."""

    def build(draft: Path) -> None:
        say("setting up the virtual machine's tools, once")
        for name in ("upper", "work", "root"):
            (draft / name).mkdir()
        run("git", "clone", CHECKOUT, draft / "upper" / _CLONE)
        isolated = ["env", f"--chdir={draft}", *debian.ISOLATED]
        run("sh", "-ec", _SET_UP, debian.root(), _AUTHORITIES, through=isolated, timeout=1800)
        run("rm", "-rf", draft / "upper" / _CLONE)

    inputs = [(CHECKOUT / name).read_text() for name in ("pyproject.toml", "constraints.txt", "scripts/bootstrap.sh")]
    return cached(f"host-vm-{digest(debian.root().parent.name, _SET_UP, inputs)}", build, private=True) / "upper"


def _handed_in(scratch: Path) -> list[Path]:
    """The cache's entries that a lab of the two newest releases opens."""
    versions = binaries.VERSIONS[-2:]
    entries = [debian.root().parent, containerd2.programs().parents[1], product.layers(None, scratch)[1].parent]
    return [*entries, *(release(each).folder for each in versions), *map(binaries.kubernetes, versions)]


def _make_disk(folder: Path, command: str, disk: Path) -> None:
    upper = folder / "upper"
    run("git", "clone", "--no-hardlinks", CHECKOUT, upper / _CLONE)
    files = {
        "etc/lab/command": command,
        "etc/hostname": "localhost\n",
        "etc/hosts": "127.0.0.1 localhost\n",
        "etc/cloud/cloud-init.disabled": "",
    }
    for name, text in files.items():
        (upper / name).parent.mkdir(parents=True, exist_ok=True)
        (upper / name).write_text(text)
    vm_disk.enable(upper, _UNIT.format(clone=_CLONE), masked=("containerd.service",))
    mounts = {f"{cache.SYSTEM}/{entry.name}": entry for entry in _handed_in(folder / "joinctl")}
    vm_disk.write(folder, [_set_up_layer(), debian.root()], mounts, disk, "30G")


def run_inside(command: str, clock: float) -> int:
    """Gives the command's exit status. The disk has no name, so nothing is left whichever way this ends."""
    vm.prepare()
    requirements.provide("the virtual machine's clock", {"faketime": "faketime"})
    os.umask(0o022)
    with tempfile.TemporaryFile(dir=cache.folder()) as unnamed, tempfile.NamedTemporaryFile() as status:
        disk = Path(f"/proc/{os.getpid()}/fd/{unnamed.fileno()}")
        with tempfile.TemporaryDirectory(dir=cache.folder()) as folder:
            _make_disk(Path(folder), command, disk)
        qemu = [*vm.qemu(disk), "-smp", "2", "-m", "8G", "-serial", f"file:{status.name}"]
        with turns.take(cache.folder() / "queue"):  # Beside another lab, it would be too slow for etcd.
            say(f"booting the virtual machine, for: {command}")
            subprocess.run([*_TIED, "faketime", "-m", "-f", f"+0 x{clock}", *_TIED, *qemu], check=False)
        return int(status.read() or 1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/vm", description=__doc__)
    parser.add_argument(
        "--clock", type=float, default=0.25, help="its rate; at 1, three control planes are too much for two cores"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="such as bash, for a shell")
    options = parser.parse_args()
    if os.geteuid():
        sys.exit("vm: making the disk needs root: run this with sudo")
    with exit_on_failure("vm"):
        sys.exit(run_inside(shlex.join(options.command) or _DEFAULT, options.clock))


if __name__ == "__main__":
    main()
