"""A machine of the lab: systemd in its own namespaces, with or without Kubernetes."""

import json
import shutil
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from lab import cgroups, debian, network, process
from lab.cache import CHECKOUT
from lab.process import Argument, LabError, Result, wait_for
from lab.release import PROGRAMS, release

_ENVIRONMENT = {"PATH": debian.PATH, "HOME": "/root", "LANG": "C.UTF-8"}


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


class Node:
    """`Lab.add` makes one. Its state is all in `folder`, so another process can open it from there too."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self._machine = machine = Machine(**json.loads((folder / "machine.json").read_text()))
        self.addresses = [plan.address.format(machine.number) for plan in network.PLANS[machine.family]]
        self.address = self.addresses[0]

    def __repr__(self) -> str:
        return f"Node({self.name})"

    def endpoint(self, port: int = 6443) -> str:
        return network.endpoint(self.address, port)

    # Commands and files

    def enter(self, env: Mapping[str, str] | None = None) -> list[str]:
        """The start of a command line that runs in the node, as root, in /."""
        if not self.is_running:
            raise LabError(f"{self.name} is not running")
        target = f"--target={(self.folder / 'pid').read_text()}"
        variables = [f"{name}={value}" for name, value in {**_ENVIRONMENT, **(env or {})}.items()]
        return ["nsenter", target, "-m", "-u", "-i", "-n", "-p", "--root", "--wd", "/usr/bin/env", "-i", *variables]

    def run(
        self,
        *command: Argument,
        input: str | bytes = "",
        env: Mapping[str, str] | None = None,
        check: bool = True,
        timeout: float = 360,
    ) -> Result:
        try:
            return process.run(*command, through=self.enter(env), input=input, check=check, timeout=timeout)
        except LabError as error:
            raise LabError(f"on {self.name}: {error}") from None

    def sh(self, script: str, *, check: bool = True, timeout: float = 360) -> Result:
        return self.run("bash", "-euo", "pipefail", "-c", script, check=check, timeout=timeout)

    def service(self, unit: str, *command: Argument) -> None:
        """Starts a command in the background as a systemd unit, so `systemctl kill` and `logs` work on it."""
        self.run("systemd-run", "--quiet", "--collect", "--expand-environment=no", f"--unit={unit}", "--", *command)

    def spawn(self, *command: Argument, log: IO[bytes]) -> subprocess.Popen[bytes]:
        """Starts a command. The process returned is nsenter, and a signal to it does not reach the command."""
        return subprocess.Popen([*self.enter(), *command], stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def write(self, path: str, content: str | bytes, *, mode: int = 0o644) -> str:
        """Writes a file and the folders above it. This happens inside, where absolute links stay in the node."""
        script = 'mkdir -p "$(dirname "$0")" && cat >"$0.new" && chmod "$1" "$0.new" && mv "$0.new" "$0"'
        self.run("sh", "-c", script, path, f"{mode:o}", input=content)
        return path

    def read(self, path: str) -> str:
        return self.run("cat", path).stdout

    def exists(self, path: str) -> bool:
        return self.run("test", "-e", path, check=False).returncode == 0

    def logs(self, unit: str, lines: int = 200) -> str:
        return self.run("journalctl", "--no-pager", "--output=cat", f"--lines={lines}", f"--unit={unit}").stdout

    # Power and cable

    @property
    def is_running(self) -> bool:
        """The id alone is not trusted: once another process had it, `run` would act on the host."""
        try:
            groups = Path("/proc", (self.folder / "pid").read_text(), "cgroup").read_text()
        except OSError:
            return False
        own = "/".join(Path(self._machine.cgroups[0]).parts[-2:])
        return any(f"/{own}/" in f"{line}/" for line in groups.splitlines())

    def start(self) -> None:
        """Returns when containerd answers. cloud-init may still be at work: `cloud-init status --wait` waits."""
        if self.is_running:
            raise LabError(f"{self.name} is running already")
        booted = process.run(sys.executable, "-m", "lab.boot", self.folder, through=["env", f"--chdir={CHECKOUT}"])
        (self.folder / "pid").write_text(booted.stdout.strip())
        unit = "containerd.service" if self._machine.kubernetes else "basic.target"
        try:
            wait_for(f"{unit} on {self.name}", lambda: self.run("systemctl", "is-active", unit), every=0.1)
        except LabError as error:
            console = (self.folder / "console.log").read_text(errors="replace")
            raise LabError(f"{error}\nIts console:\n{console}") from None

    def stop(self) -> None:
        """Cuts the power. The disk stays, for `start`."""
        if self.is_running:
            self._on_switch("link", "delete", f"port{self._machine.number}")
        (self.folder / "pid").unlink(missing_ok=True)
        cgroups.remove([Path(group) for group in self._machine.cgroups])

    def disconnect(self) -> None:
        """Drops every packet to and from the node, whose own link stays up."""
        self._on_switch("link", "set", f"port{self._machine.number}", "nomaster")

    def reconnect(self) -> None:
        self._on_switch("link", "set", f"port{self._machine.number}", "master", "br0")

    def _on_switch(self, *arguments: str) -> None:
        process.run("ip", *arguments, through=["nsenter", f"--target={self._machine.switch}", "--net"])

    # Software

    def seed(self, user_data: str, meta_data: Mapping[str, object] | None = None) -> None:
        """Has cloud-init run `user_data` at the next start, from the NoCloud seed."""
        if self.is_running:
            raise LabError(f"seed {self.name} before it starts")
        seed = self.folder / "var/lib/cloud/seed/nocloud"
        seed.mkdir(parents=True, exist_ok=True)
        (seed / "user-data").write_text(user_data)
        identity = {"instance-id": f"i-{self.name}", "local-hostname": self.name}
        (seed / "meta-data").write_text(json.dumps({**identity, **(meta_data or {})}))
        (self.folder / "upper/etc/cloud/cloud-init.disabled").unlink(missing_ok=True)

    def install(self, version: str, programs: Sequence[str] = PROGRAMS) -> None:
        """Loads another version's images and replaces `programs`, as a package manager would. Restarts nothing."""
        wanted = release(version)
        for archive in wanted.archives:
            self.run("ctr", "-n", "k8s.io", "images", "import", "-", input=archive.read_bytes())
        for program in programs:
            self.write(f"/usr/bin/{program}", (wanted.layer / "usr/bin" / program).read_bytes(), mode=0o755)


def create(folder: Path, machine: Machine, version: str) -> Node:
    """Lays out a machine's disk."""
    for name in ("work", "root"):
        (folder / name).mkdir(parents=True)
    (folder / "console.log").touch()
    (folder / "machine.json").write_text(json.dumps(vars(machine)))
    node, upper = Node(folder), folder / "upper"
    process.run("cp", "-a", debian.root() / "var", folder / "var")
    process.run("cp", "-r", "--no-preserve=mode", Path(__file__).with_name("files"), upper)

    gateway = network.PLANS[machine.family][0].address.format(network.SWITCH)
    own = "".join(f"{address} {node.name}\n" for address in node.addresses)
    files = {
        "etc/hostname": f"{node.name}\n",
        "etc/hosts": f"127.0.0.1 localhost\n::1 localhost\n{own}",
        "etc/machine-id": f"{uuid.uuid4().hex}\n",
        # Nothing answers there. A loopback address would send CoreDNS in a circle.
        "etc/resolv.conf": f"nameserver {gateway}\noptions timeout:1 attempts:1\n",
        "etc/cloud/cloud-init.disabled": "",
        "etc/cni/net.d/10-lab.conflist": json.dumps(network.cni(machine.family, machine.number)),
    }
    for name, content in files.items():
        (upper / name).parent.mkdir(parents=True, exist_ok=True)
        (upper / name).write_text(content)

    units = upper / "etc/systemd/system"
    if machine.kubernetes:
        config = upper / "etc/containerd/config.toml"
        config.write_text(config.read_text().replace("@PAUSE@", release(version).pause))
        shutil.rmtree(folder / "var/lib/containerd", ignore_errors=True)
        release(version).load_images(folder / "var/lib/containerd")
        (units / "multi-user.target.wants").mkdir()
        (units / "multi-user.target.wants/kubelet.service").symlink_to("/usr/lib/systemd/system/kubelet.service")
    else:
        shutil.rmtree(upper / "usr")
        (units / "containerd.service").symlink_to("/dev/null")
    return node
