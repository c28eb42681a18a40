"""A node: systemd's view of a kubelet that runs the manifests, and the containers that it has made.

The delays are those measured on real kubelets, rounded to the half second.
"""

import functools
import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.simulation.disk import MemoryDisk

MANIFESTS, PKI = Path("/etc/kubernetes/manifests"), Path("/etc/kubernetes/pki")
KUBELET_CONFIG, KUBELET_KUBECONFIG = Path("/var/lib/kubelet/config.yaml"), Path("/etc/kubernetes/kubelet.conf")
# These pass validation, and end the real programs as they start.
FATAL = {
    "etcd": "--election-timeout=1",
    "kube-apiserver": "--enable-admission-plugins=NodeRestricton",
    "kube-controller-manager": "--controllers=nonesuch",
    "kube-scheduler": "--leader-elect-resource-lock=endpoints",
}
FATAL_CPUS = "900-901"
NEVER_READY = "--never-ready"  # Stands for any flag with which an API server listens, and no more.
ENDS_LATE = "--ends-late"  # Stands for any flag with which a component is healthy, and ends on its next step.
STARTS_IN = {"kube-apiserver": 2.0}
_READ_AT_START = {
    *("encryption-provider-config", "kubeconfig", "tls-cert-file", "client-ca-file", "requestheader-client-ca-file"),
    *("service-account-key-file", "service-account-signing-key-file", "trusted-ca-file", "etcd-cafile", "root-ca-file"),
    *("cluster-signing-cert-file", "cluster-signing-key-file"),
}
_HELD_BACK, _RESTART_SECONDS = 11, 10


@functools.cache
def parsed(content):
    """Shared between callers, so never to be changed."""
    try:
        return yaml.load(content, yaml.CSafeLoader)
    except yaml.YAMLError:
        return None


@functools.cache
def _pod_of(content):
    pod = parsed(content)
    if isinstance(pod, dict) and pod.get("kind") == "Pod":
        return pod["metadata"]["name"], (hashlib.md5(json.dumps(pod, sort_keys=True).encode()).hexdigest(), pod)
    return None


@dataclass
class Process:
    """A container, with the files as it read them at its start."""

    id: str
    sandbox: "Sandbox" = field(repr=False)
    created: float
    attempt: int
    files: dict = field(repr=False)
    ends: float | None = None
    code: int = 0
    exited: bool = False
    has_written: bool = False

    @property
    def spec(self):
        return self.sandbox.pod["spec"]["containers"][0]

    def values(self, flag):
        return [word.partition("=")[2] for word in self.spec.get("command", ()) if word.startswith(f"--{flag}=")]

    def value(self, flag):
        return [None, *self.values(flag)][-1]

    @property
    def version(self):
        return self.spec["image"].rpartition(":")[2].partition("-")[0]


@dataclass
class Sandbox:
    id: str
    uid: str
    pod: dict
    created: float
    last: Process | None = None  # The kubelet keeps one container of each.


class Node:
    def __init__(self, world, name, address, version):
        self.world, self.name, self.address, self.kubelet_version = world, name, address, version
        self.disk = MemoryDisk(world, functools.partial(world.step, name))
        self.sandboxes, self.held_back, self.log = {}, {}, []
        self.state, self.started, self.restarts, self.config, self.running_version = "dead", 0.0, 0, {}, version
        self.is_off = False
        self.first_pods = None  # The kubelet keeps to those that it started with, until it has had an API server.
        self.unreachable = (
            set()
        )  # Components that are cut off from everyone, and addresses that this node cannot reach.

    def start_kubelet(self, *, asked=True):
        self.state, self.started = "running", self.world.moment()
        self.restarts = 0 if asked else self.restarts + 1
        self.config, self.running_version = parsed(self.disk.read(KUBELET_CONFIG) or b"{}"), self.kubelet_version
        self.held_back.clear()
        self.first_pods = {}

    @property
    def kubelet_is_up(self):
        return self.state == "running" and self.world.now - self.started >= 0.5

    @property
    def manages_containers(self):
        return (
            self.world.now - self.started >= self.world.slowness and self.config.get("reservedSystemCPUs") != FATAL_CPUS
        )

    def process(self, name):
        """The container that runs, if any."""
        last = (sandbox := self.sandboxes.get(name)) and sandbox.last
        return last if last and not last.exited else None

    def listening(self, name):
        process = self.process(name)
        is_up = (
            process
            and not process.code
            and self.world.now - process.created >= STARTS_IN.get(name, 0.5) * self.world.slowness
        )
        return process if is_up and not process.ends and name not in self.unreachable else None

    def end(self, name, code=0):
        if process := self.process(name):
            process.exited, process.code, process.ends = True, process.code or code, self.world.now

    def power_off(self):
        for name in self.sandboxes:
            self.end(name, 255)
        self.sandboxes, self.state, self.is_off = {}, "dead", True

    def power_on(self):
        self.is_off = False
        self.start_kubelet()

    def manifests(self):
        """A pod's UID and content, by its name. Of two files with one pod, the later wins."""
        listed = self.disk.children.get(str(MANIFESTS), {})
        found = (_pod_of(self.disk.read(path) or b"") for path in sorted(listed) if "/." not in path)
        return dict(filter(None, found))

    def tick(self):
        now = self.world.now
        for name in self.sandboxes:
            if (process := self.process(name)) and ENDS_LATE in process.spec.get("command", ()):
                if now - process.created >= 2 * self.world.slowness:
                    self.end(name, 1)
            elif process and process.ends and now >= process.ends:
                self.end(name)
        if (
            self.state == "running"
            and self.config.get("reservedSystemCPUs") == FATAL_CPUS
            and now - self.started >= self.world.slowness
        ):
            self.state = "auto-restart"
            self.log.append((now, 'E0101 00:00:00.000000 1 run.go:72] "command failed" err="reserved-cpus"'))
        elif self.state == "auto-restart" and now - self.started > _RESTART_SECONDS:
            self.start_kubelet(asked=False)
        elif self.kubelet_is_up:
            wanted = self.manifests()
            if self.first_pods is not None:
                wanted |= self.first_pods
                self.first_pods = None if self._has_api_server() else wanted
            for name in sorted({*wanted, *self.sandboxes}):
                self._sync(name, *wanted.get(name, (None, None)))

    def _has_api_server(self):
        is_local = f"https://{self.address}:".encode() in (self.disk.read(KUBELET_KUBECONFIG) or b"")
        return any(map(self.world.api.serves, [self] if is_local else self.world.nodes.values()))

    def _sync(self, name, uid, pod):
        now, sandbox = self.world.now, self.sandboxes.get(name)
        if sandbox and sandbox.uid != uid:
            self.held_back.setdefault(uid, now + _HELD_BACK)
            if process := self.process(name):
                process.ends = process.ends or now + 0.5
            else:
                del self.sandboxes[name]
            return
        if not sandbox and now >= self.held_back.get(uid, 0):
            self.held_back.pop(uid, None)
            sandbox = self.sandboxes[name] = Sandbox(self.world.new_id(), uid, pod, self.world.moment())
        last = sandbox and sandbox.last
        if sandbox and (not last or (last.exited and now >= last.ends + min(300, 5 * (2**last.attempt - 1) * 2))):
            process = sandbox.last = Process(
                self.world.new_id(), sandbox, self.world.moment(), last.attempt + 1 if last else 0, {}
            )
            given = (word.removeprefix("--").partition("=") for word in process.spec.get("command", ()))
            process.files = dict.fromkeys(_READ_AT_START) | {
                flag: self.disk.read(value) for flag, _, value in given if flag in _READ_AT_START
            }
            lacks_keys = process.value("encryption-provider-config") and not process.files["encryption-provider-config"]
            if lacks_keys or FATAL.get(name, "--fatal") in process.spec.get("command", ()):
                process.code, process.ends = 1, now + 0.5
