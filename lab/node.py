"""A machine of the lab: systemd in its own namespaces, with or without Kubernetes."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from lab import cgroups, debian, network, process
from lab.cache import CHECKOUT
from lab.disk import FILES, KUBEADM_DROP_IN, Machine
from lab.process import Argument, LabError, Result, wait_for
from lab.release import PROGRAMS, release

_ENVIRONMENT = {"PATH": debian.PATH, "HOME": "/root", "LANG": "C.UTF-8"}


class Node:
    """`Lab.add` makes one. Its state is all in `folder`, so another process can open it from there too."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self.machine = Machine.of(folder)

    def __repr__(self) -> str:
        return f"Node({self.name})"

    @property
    def addresses(self) -> list[str]:
        return self.machine.addresses

    @property
    def address(self) -> str:
        return self.addresses[0]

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
        """Running `kubeadm` installs its package first."""
        if command[0] == "kubeadm":
            self.install_kubeadm()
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
        own = "/".join(Path(self.machine.cgroups[0]).parts[-2:])
        return any(f"/{own}/" in f"{line}/" for line in groups.splitlines())

    def start(self) -> None:
        """Returns when the runtime answers. cloud-init may still be at work: `cloud-init status --wait` waits."""
        if self.is_running:
            raise LabError(f"{self.name} is running already")
        booted = process.run(sys.executable, "-m", "lab.boot", self.folder, through=["env", f"--chdir={CHECKOUT}"])
        (self.folder / "pid").write_text(booted.stdout.strip())
        unit = f"{self.machine.runtime}.service" if self.machine.kubernetes else "basic.target"
        try:
            wait_for(f"{unit} on {self.name}", lambda: self.run("systemctl", "is-active", unit), every=0.1)
        except LabError as error:
            console = (self.folder / "console.log").read_text(errors="replace")
            raise LabError(f"{error}\nIts console:\n{console}") from None

    def stop(self) -> None:
        """Cuts the power. The disk stays, for `start`."""
        if self.is_running:
            self._on_switch("link", "delete", f"port{self.machine.number}")
        (self.folder / "pid").unlink(missing_ok=True)
        cgroups.remove([Path(group) for group in self.machine.cgroups])

    def disconnect(self) -> None:
        """Drops every packet to and from the node, whose own link stays up."""
        self._on_switch("link", "set", f"port{self.machine.number}", "nomaster")

    def reconnect(self) -> None:
        self._on_switch("link", "set", f"port{self.machine.number}", "master", "br0")

    def _on_switch(self, *arguments: str) -> None:
        process.run("ip", *arguments, through=["nsenter", f"--target={self.machine.switch}", "--net"])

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

    def install_kubeadm(self) -> None:
        """Adds kubeadm's package, if it is not there: the program, and the drop-in for the kubelet's unit."""
        if self.exists("/usr/bin/kubeadm"):
            return
        program = release(self.machine.version).layer / "usr/bin/kubeadm"
        self.write("/usr/bin/kubeadm", program.read_bytes(), mode=0o755)
        self.write(f"/{KUBEADM_DROP_IN}", (FILES / KUBEADM_DROP_IN).read_text())
        self.run("systemctl", "daemon-reload")
        if not self.exists("/var/lib/kubelet/config.yaml"):  # The kubelet has been running standalone, on its port.
            self.run("systemctl", "try-restart", "kubelet")

    def install(self, version: str, programs: Sequence[str] = PROGRAMS) -> None:
        """Loads another version's images and replaces `programs`, as a package manager would. Restarts nothing."""
        if "kubeadm" in programs:
            self.install_kubeadm()
        wanted = release(version)
        for archive in wanted.archives:
            self.load_image(archive)
        for program in programs:
            self.write(f"/usr/bin/{program}", (wanted.layer / "usr/bin" / program).read_bytes(), mode=0o755)

    def load_image(self, archive: Path) -> None:
        """From an archive in `docker save`'s format."""
        if self.machine.runtime == "containerd":
            self.run("ctr", "-n", "k8s.io", "images", "import", "-", input=archive.read_bytes())
            return
        (image,) = json.loads(process.run("tar", "-xOf", archive, "manifest.json").stdout)
        for tag in image["RepoTags"]:
            places = ("docker-archive:/dev/stdin", f"containers-storage:{tag}")
            self.run("skopeo", "--insecure-policy", "copy", *places, input=archive.read_bytes())
