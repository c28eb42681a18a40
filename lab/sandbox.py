"""A throwaway host for kubeadm's and joinctl's file-writing phases, and for plain processes such as etcd.

It has its own mounts, network, hostname and processes, starts in a few hundredths of a second, and needs no root.
There is no systemd and no container runtime in it; those are in the lab's nodes.
"""

import ipaddress
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from lab import binaries, cache, process
from lab.cache import CHECKOUT
from lab.process import Argument, LabError, Result

_PRIVATE = ("/etc", "/run", "/var/lib", "/var/log")
_COPIED = ("passwd", "group", "nsswitch.conf", "os-release", "ld.so.cache", "protocols")
_SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


class Sandbox:
    """Inside, /etc, /run, /var/lib and /var/log are the folders of those names below `root`.

    All else, pytest's tmp_path included, is the host's. Leaving the `with` block ends every process inside.
    """

    def __init__(
        self,
        root: Path,
        *,
        version: str = binaries.NEWEST,
        hostname: str = "node1",
        addresses: Sequence[str] = ("10.77.0.11/24",),
        python: Argument = sys.executable,
    ) -> None:
        self.root, self.version, self.hostname = root.resolve(), version, hostname
        self._python = str(python)  # What runs joinctl.
        self._interfaces = [ipaddress.ip_interface(address) for address in addresses]
        self._holder: subprocess.Popen[str] | None = None
        self._pid = 0
        self._started: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> "Sandbox":
        self._path = f"{self.root}/bin:{binaries.kubernetes(self.version)}:{_SYSTEM_PATH}"
        if missing := [name for name in ("unshare", "nsenter", "ip") if not shutil.which(name, path=_SYSTEM_PATH)]:
            raise LabError(f"this host lacks {', '.join(missing)}: install util-linux and iproute2")
        self._furnish()
        user = ["--user", "--map-root-user"] if os.geteuid() else []
        # The first process lives until its stdin closes, so the sandbox also ends when this process is killed.
        self._holder = holder = subprocess.Popen(
            ["unshare", *user, "--mount", "--net", "--uts", "--pid", "--fork", "sh", "-ec", self._setup()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={"PATH": _SYSTEM_PATH},
            text=True,
        )
        assert holder.stdout is not None
        if not (line := holder.stdout.readline()):
            hint = "; run as root, or allow unprivileged user namespaces" if user else ""
            raise LabError(f"cannot make private namespaces: {holder.communicate()[1].strip()}{hint}")
        self._pid = int(line)
        return self

    def __exit__(self, *_: object) -> None:
        if self._holder:
            self._holder.communicate()
        for started in self._started:
            started.wait()
        self._holder, self._started = None, []

    @property
    def address(self) -> str:
        return str(self._interfaces[0].ip)

    def path(self, inside: str) -> Path:
        """Where the host sees a file that is at `inside` in the sandbox."""
        if not any(Path(inside).is_relative_to(folder) for folder in (*_PRIVATE, "/bin")):
            raise LabError(f"{inside} is not private to the sandbox; only {', '.join(_PRIVATE)} are")
        return self.root / inside.lstrip("/")

    def write(self, inside: str, content: str | bytes, *, mode: int = 0o644) -> Path:
        """Writes a file. One written to /bin/NAME comes first on PATH, which is how to stand in for a program."""
        path = self.path(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def read(self, inside: str) -> str:
        return self.path(inside).read_text()

    def run(
        self,
        *command: Argument,
        input: str = "",
        env: Mapping[str, str] | None = None,
        check: bool = True,
        timeout: float = 120,
    ) -> Result:
        """Runs a command as the sandbox's root. `joinctl` is this checkout's; `kubeadm` is the chosen version's."""
        return process.run(*command, through=self._enter(env), input=input, check=check, timeout=timeout)

    def start(
        self, *command: Argument, env: Mapping[str, str] | None = None, log: IO[bytes] | None = None
    ) -> subprocess.Popen[bytes]:
        """Starts a server, which ends with the sandbox."""
        output = log or subprocess.DEVNULL
        started = subprocess.Popen(
            [*self._enter(env), *command], stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        self._started.append(started)
        return started

    def _enter(self, env: Mapping[str, str] | None) -> list[str]:
        if not self._holder:
            raise LabError("use the sandbox in a `with` block")
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        variables = {"PATH": self._path, "HOME": str(self.root / "home"), "LANG": "C.UTF-8", **(env or {})}
        enter = ["nsenter", f"--target={self._pid}", *user, "--mount", "--net", "--uts", "--pid"]
        return [*enter, "env", "-i", f"--chdir={self.root}", *(f"{name}={value}" for name, value in variables.items())]

    def _furnish(self) -> None:
        for folder in (*_PRIVATE, "/home", "/etc/kubernetes", "/var/lib/kubelet"):
            (self.root / folder.lstrip("/")).mkdir(parents=True, exist_ok=True)
        for name in _COPIED:
            if Path("/etc", name).exists():
                shutil.copyfile(Path("/etc", name), self.path(f"/etc/{name}"))
        own = "".join(f"{interface.ip} {self.hostname}\n" for interface in self._interfaces)
        self.write("/etc/hosts", f"127.0.0.1 localhost\n::1 localhost\n{own}")
        self.write("/etc/hostname", f"{self.hostname}\n")
        self.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
        python = f"PYTHONPATH={shlex.quote(str(CHECKOUT))} exec {shlex.quote(self._python)}"
        self.write("/bin/joinctl", f'#!/bin/sh\n{python} -m joinctl "$@"\n', mode=0o755)

    def _setup(self) -> str:
        # The host's /proc is still mounted at first, so this reads the shell's id as the host knows it.
        script = ["read -r pid _ </proc/self/stat", "mount -n -t proc proc /proc"]
        rename = "import _socket, sys; _socket.sethostname(sys.argv[1])"  # Not every host has `hostname`.
        steps: list[list[Argument]] = [[sys.executable, "-IS", "-c", rename, self.hostname]]
        visible = ("/etc/alternatives", str(CHECKOUT), str(cache.folder()), sys.prefix, sys.base_prefix)
        for needed in dict.fromkeys(visible):
            if Path(needed).is_dir() and any(Path(needed).is_relative_to(folder) for folder in _PRIVATE):
                self.path(needed).mkdir(parents=True, exist_ok=True)
                steps.append(["mount", "-n", "--rbind", needed, self.path(needed)])
        steps += [["mount", "-n", "--rbind", self.path(folder), folder] for folder in _PRIVATE]
        script += [shlex.join(map(str, step)) for step in steps]
        links = ["link set lo up", "link add name eth0 type veth peer name peer0", "link set peer0 up"]
        links.append("link set eth0 up")
        for interface in self._interfaces:
            links.append(f"address add {interface} dev eth0" + (" nodad" if interface.version == 6 else ""))
        # kubeadm finds its address through a default route with a gateway. Nothing answers there.
        gateways = {interface.version: interface.network[1] for interface in reversed(self._interfaces)}
        links += [f"route add default via {gateway} dev eth0" for gateway in gateways.values()]
        script.append(f"printf '%s\\n' {shlex.join(links)} | ip -batch -")
        # While it waits for cat, the shell also reaps orphans, as a first process must.
        return "\n".join([*script, 'echo "$pid"', "cat >/dev/null", "exit"])
