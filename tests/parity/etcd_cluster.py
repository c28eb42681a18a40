"""Real etcd members on loopback, and etcd's programs run from the host in place of an image."""

import contextlib
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import until
from joinctl.etcd.client import Etcd
from joinctl.etcd.programs import BUMP, Restorer, StagingArea
from joinctl.host.one_off import NotInImage
from joinctl.machine import Machine
from joinctl.node.member import LocalMember
from lab import binaries, late_etcd
from tests.parity.loopback import free_ports

PLAIN = Access(server="")


def program(name):
    """Of the etcd in JOINCTL_LAB_BINARIES, or else Debian's."""
    if own := binaries.own_etcd():
        return own / name
    return late_etcd.program(name) if name == "etcdutl" else binaries.etcd() / name


def version():
    return binaries.etcd_version(program("etcd").parent)


def plainest_tool():
    """What restores in an image that has no more than it must."""
    return "etcdctl" if version().series == (3, 5) else "etcdutl"


def etcdctl(*words, input=b"", check=True):
    return subprocess.run([program("etcdctl"), *words], input=input, capture_output=True, check=check)


@dataclass
class HostPrograms:
    folder: Path
    has_etcdutl: bool

    @contextlib.contextmanager
    def running(self, command, folders):
        if command[0] == "etcdutl" and not self.has_etcdutl:
            raise NotInImage(command[0])
        self.folder.mkdir(exist_ok=True)
        log = self.folder / "log"
        with (
            log.open("w") as output,
            subprocess.Popen(
                [program(command[0]), *command[1:]], cwd=self.folder, stdout=output, stderr=output
            ) as child,
        ):
            try:
                yield lambda: None if child.poll() is None else (child.returncode, tuple(log.read_text().splitlines()))
            finally:
                child.terminate()


class Member:
    def __init__(self, folder, name, wal_apart):
        self.name, self.folder, self.process = name, folder / name, None
        self.wal = folder / f"{name}-disk/wal" if wal_apart else None
        self.url, self.peer = (f"http://127.0.0.1:{port}" for port in free_ports(2))
        self.etcd = Etcd(PLAIN, [self.url])

    def start(self, *flags):
        own = {"name": self.name, "data-dir": self.folder, "wal-dir": self.wal or ""}
        own |= {"election-timeout": 500, "heartbeat-interval": 50}
        own |= dict.fromkeys(("listen-client-urls", "advertise-client-urls"), self.url)
        own |= dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), self.peer)
        command = [program("etcd"), *(f"--{name}={value}" for name, value in own.items()), *flags]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def stop(self, *, gently=False):
        self.process.terminate() if gently else self.process.kill()
        self.process.wait()

    def members(self):
        return until(Etcd(PLAIN, [self.url]).members, timeout=60)

    def put(self, key, value=b"value"):
        return etcdctl("--endpoints", self.url, "put", key, input=value, check=False).returncode == 0

    def keys(self):
        return set(etcdctl("--endpoints", self.url, "get", "", "--prefix", "--keys-only").stdout.decode().split())

    def header(self):
        return json.loads(etcdctl("--endpoints", self.url, "get", "any", "-wjson").stdout)["header"]

    @property
    def local(self):
        return Machine().with_etcd_data(
            LocalMember(peer_url=self.peer, data_dir=self.folder, wal_dir=self.wal, client_urls=(self.url,))
        )

    def staging(self, tool="etcdutl"):
        return StagingArea(self.local, self.name, HostPrograms(self.folder.parent / "run", tool == "etcdutl"))

    def recover(self):
        staging = self.staging(plainest_tool())
        staging.recover(Restorer.find(staging.runner), BUMP)

    def start_on_new_data(self):
        for live, new in self.staging().replacements.items():
            live.rename(live.with_name(f"{live.name}.old"))
            new.rename(live)
        self.start()
        return self.members()


@contextlib.contextmanager
def running(folder, size, *flags, wal_apart=False):
    members = [Member(folder, f"m{number}", wal_apart) for number in range(size)]
    try:
        for member in members:
            member.start(f"--initial-cluster={','.join(f'{each.name}={each.peer}' for each in members)}", *flags)
        for member in members:
            member.members()
        yield members
    finally:
        for member in members:
            if member.process:
                member.stop()
