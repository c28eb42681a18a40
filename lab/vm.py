"""A node with a kernel of its own, and so with cgroup v2 and a page cache that a power cut loses.

qemu emulates it in software, on the lab's switch and on no other network.
"""

import json
import shlex
import socket
import subprocess
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lab import cgroups, debian, network, process, requirements, vm_disk
from lab.lab import Lab
from lab.node import Node
from lab.process import Argument, LabError, Result, wait_for
from lab.release import release

_BOOT_SECONDS = 300
_KERNEL_ARGUMENTS = (
    "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet no_timer_check tsc=reliable "
    "mitigations=off cryptomgr.notests init_on_alloc=0 transparent_hugepage=never"  # These only cost an emulator time.
)


def prepare() -> None:
    """Fetches what a virtual machine needs. Calling it before the lab opens keeps nobody waiting meanwhile."""
    requirements.provide_virtual_machines()
    vm_disk.kernel_layer()


def qemu(disk: Path) -> list[Argument]:
    """The start of the command for a machine with that disk, its console on stdio, and no other device."""
    (kernel,) = vm_disk.kernel_layer().glob("boot/vmlinuz-*")
    return [
        *("qemu-system-x86_64", "-accel", "tcg", "-kernel", kernel, "-append", _KERNEL_ARGUMENTS),
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio"),
        # A write that the guest has issued outlives qemu anyway, so the host need not flush it.
        *("-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe", "-device", "nvme,drive=disk,serial=lab"),
    ]


def boot(lab: Lab, name: str) -> "VirtualNode":
    """Adds a virtual machine and boots it. The only image that it has is pause."""
    prepare()
    node = lab.machines[name] = VirtualNode(lab.add(name, kubeadm=True).folder)
    node.start()
    (pause,) = (archive for archive in release(lab.version).archives if archive.stem == "pause")
    node.run("ctr", "-n", "k8s.io", "images", "import", "-", input=pause.read_bytes())
    node.run("sync")
    return node


class VirtualNode(Node):
    """Runs one command at a time, and only for the process that made it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._qemu: subprocess.Popen[bytes] | None = None
        self._uuid = uuid.uuid4()
        vm_disk.make(folder, self.machine, folder / "disk")

    @property
    def is_running(self) -> bool:
        return self._qemu is not None and self._qemu.poll() is None

    @property
    def console(self) -> str:
        """What was written to /dev/console since the last start."""
        return (self.folder / "console.log").read_text(errors="replace")

    def enter(self, env: Mapping[str, str] | None = None) -> list[str]:
        raise LabError(f"{self.name} is a virtual machine, which has no namespaces to enter")

    def run(
        self,
        *command: Argument,
        input: str | bytes = "",
        env: Mapping[str, str] | None = None,
        check: bool = True,
        timeout: float = 360,
    ) -> Result:
        words, started = list(map(str, command)), time.monotonic()
        variables = [f"{name}={value}" for name, value in {"PATH": debian.PATH, "HOME": "/root", **(env or {})}.items()]
        data = input.encode() if isinstance(input, str) else input
        asked = {"command": ["env", "-i", "LANG=C.UTF-8", *variables, *words], "input": data.hex()}
        answer = self._exchange(json.dumps(asked) + "\n", f"`{shlex.join(words)}`", timeout)
        result = Result(
            command=shlex.join(words),
            returncode=answer["returncode"],
            stdout=bytes.fromhex(answer["stdout"]).decode(errors="replace"),
            stderr=bytes.fromhex(answer["stderr"]).decode(errors="replace"),
            seconds=time.monotonic() - started,
        )
        if check and result.returncode:
            raise LabError(f"on {self.name}: {result}")
        return result

    def start(self) -> None:
        if self.is_running:
            raise LabError(f"{self.name} is running already")
        self._port, far_end = socket.socketpair()
        self._answers = self._port.makefile("rb")
        command: list[Argument] = [
            *(*qemu(Path("disk")), "-m", "1536", "-uuid", str(self._uuid)),
            *("-chardev", f"socket,id=agent,fd={far_end.fileno()}"),
            *("-device", "virtio-serial", "-device", "virtserialport,chardev=agent"),
        ]
        with far_end, (self.folder / "console.log").open("wb") as console:
            self._qemu = subprocess.Popen(
                self._plug_in(command),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                pass_fds=[far_end.fileno()],
            )
        self._exchange("", "the boot", _BOOT_SECONDS)
        self.run("systemctl", "start", "containerd")  # Waits for the start that is under way.

    def stop(self) -> None:
        """Cuts the power. Whatever the guest's kernel had not yet sent to the disk is lost."""
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
            self._qemu = None
            self._answers.close()
            self._port.close()
            self._on_switch("link", "delete", f"port{self.machine.number}")
        cgroups.remove([Path(group) for group in self.machine.cgroups])

    def stop_at(self, text: str, *command: str) -> None:
        """Starts a command, and cuts the power when it has printed `text`."""
        piped = '{ "$@"; echo "doomed: ended"; } 2>&1 | cat >/dev/console'  # A terminal would be shown a spinner.
        self.service("doomed", "sh", "-c", piped, "-", *command)
        wait_for(repr(text), lambda: text in self.console or "doomed: ended" in self.console, timeout=360, every=0.01)
        self.stop()
        if text not in self.console:
            raise LabError(f"`{shlex.join(command)}` ended without printing {text!r}:\n{self.console}")

    def _plug_in(self, command: list[Argument]) -> list[Argument]:
        """Makes its port on the switch. The command returned runs there, in cgroups that the lab's end empties."""
        family, number = self.machine.family, self.machine.number
        switch = ["nsenter", f"--target={self.machine.switch}", "--net"]
        process.run("ip", "-batch", "-", through=switch, input="\n".join(network.switch_tap(family, number)))
        tap = f"tap,id=cable,ifname=port{number},script=no,downscript=no"
        card = f"virtio-net-pci,netdev=cable,mac={network.mac(number)},romfile="
        procs = cgroups.make(Path(self.machine.cgroups[0])) / "cgroup.procs"
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', procs, *switch, *command, "-netdev", tap, "-device", card]

    def _exchange(self, request: str, what: str, timeout: float) -> Any:
        if not self.is_running:
            raise LabError(f"{self.name} is not running")
        self._port.settimeout(timeout)
        try:
            self._port.sendall(request.encode())
            return json.loads(self._answers.readline())
        except (OSError, ValueError) as error:
            self.stop()  # A late answer would be taken for the next command's.
            raise LabError(f"on {self.name}: {what} did not finish ({error}). Its console:\n{self.console}") from None
