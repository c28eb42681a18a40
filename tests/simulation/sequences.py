"""Runs commands with a fault at one step of each, and holds joinctl to its promises after every one."""

import functools
import pickle
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from lab.config import merged
from tests.simulation.api import OTHER_ENDPOINT
from tests.simulation.commands import FLAGS, LABEL, SETTINGS, Command, Operator
from tests.simulation.node import parsed
from tests.simulation.world import NEW, Killed, new

JOURNAL = "/var/lib/kubelet/joinctl-journal.json"
FAULTS = ("kill", "power-cut", "crash", "outage", "stall", "lost-lease")
# Right answers to a command that the cluster's state rules out. None of them may leave a change half made.
REFUSALS = {
    "EncryptionDiffers",
    "EncryptionKeyMissing",
    "NodeBehind",
    "NotLive",
    "NothingToRollBack",
    "Downgrade",
    "ChangedMeanwhile",
    "EndpointInUse",
    "EndpointUnreachable",
    "EndpointUntrusted",
}
_BACK_OFF = 80  # The longest that a kubelet waits after the crashes of one sequence.
_NO_DEAD_ADDRESS = "no node calls an address that does not work"
# The runs that take the cluster through the stages of a new endpoint.
MOVING = (Command("cp1", "endpoint", value=OTHER_ENDPOINT), *(Command(name, "follow") for name in ("cp2", "cp3", "w1")))
# And those that take the default etcd to its next series.
UPGRADING = tuple(Command(name, "upgrade") for name in [*SETTINGS] * 2)
_STALL = 90  # Longer than the Lease lasts.


@dataclass(frozen=True)
class Fault:
    """At joinctl's `step`-th change or wait, or at the first whose description has that text. 0 is before it.

    `crash` ends the command's component, `outage` cuts another control plane's etcd off until the command is over, and
    with `lost-lease` the `rival` runs while joinctl stalls.
    """

    kind: str
    step: int | str
    rival: Command | None = None
    printed: bool = False  # Whether it comes at the first step after joinctl has printed that text, as in the lab.


class Injector:
    def __init__(self, operator, command, fault):
        self.operator, self.command, self.fault = operator, command, fault
        self.steps, self.last, self.fired_at = 0, "", None

    def step(self, node, what):
        if node != self.command.node or what == self.last == "wait" or "/run/joinctl" in what:
            return
        self.steps, self.last = self.steps + 1, what
        self.fire_if_due(what)

    def fire_if_due(self, what):
        at, node = self.fault.step, self.command.node
        what = sys.stderr.getvalue() if what and self.fault.printed else what
        if self.fired_at is None and (at in what if isinstance(at, str) else self.steps == at):
            self.fired_at = self.steps
            self._fire(self.operator.world, self.operator.world[node], self.fault.kind)

    def _fire(self, world, node, kind):
        if kind == "power-cut":
            node.power_off()
        if kind in ("kill", "power-cut"):
            raise Killed
        if kind == "crash":
            node.end(self.command.component or "kube-apiserver", 2)
        elif kind == "outage":
            next(each for each in reversed(world.control_planes) if each is not node).unreachable.add("etcd")
            world.etcd.tick()
        else:
            if self.fault.rival and self.fault.rival.node != node.name:
                self.operator.attempt(self.fault.rival)
            world.advance(_STALL)


class SimulatedOperator(Operator):
    """It also watches the cluster, and gathers each promise that it sees `broken`."""

    def __init__(self, world, scratch):
        self.world, self.scratch, self.broken, self.results = world, scratch, [], []
        self._injectors, self._backs_off = {}, 0
        world.watchers.append(self)

    # How it reaches the cluster.

    def put(self, node, path, text):
        if not self.world[node].disk.exists(path):
            self.world[node].disk.put(path, text)

    def folder(self, node, files):
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for name, text in files.items():
            (folder / name).write_text(text)
        return folder

    def stored(self):
        return self.world.stored()

    def read(self, node, path):
        return self.world[node].disk.read(path)

    def run(self, node, *words):
        """Any command line."""
        result = self.world.run(node, *words, "-o", "json")
        warned = [each["code"] for each in result.get("warnings", ())]
        return result | {"code": result.get("error") and result["error"]["code"], "warned": warned}

    def config(self, *others, **changes):
        """The flag for the stored ClusterConfiguration with these changes, and any other documents."""
        text = yaml.safe_dump_all([merged(self.stored(), changes), *others])
        return f"--config={self.folder('', {'cluster.yaml': text})}/cluster.yaml"

    def edit(self, node, path, old, new):
        """By hand. It then waits for the kubelet."""
        disk = self.world[node].disk
        assert old.encode() in disk.read(path)
        disk.put(path, disk.read(path).replace(old.encode(), new.encode()))
        self.world.advance(15)

    def running(self, node, component):
        return self.world[node].process(component).spec["command"]

    def servers(self, node):
        """The address in each of the node's kubeconfigs, and that which its kube-proxy calls."""
        files = {name: self.read(node, f"/etc/kubernetes/{name}.conf") for name in ("admin", "kubelet", "scheduler")}
        urls = {name: parsed(data)["clusters"][0]["cluster"]["server"] for name, data in files.items() if data}
        urls["kube-proxy"] = self.world.api.proxies[node][1]
        return {name: urlsplit(url).hostname for name, url in urls.items()}

    def works(self, node, host):
        """Whichever API server the connection ends at."""
        servers = self.world.api.behind(node, host)
        return bool(servers) and all(self.world.api.has_name(each, host) for each in servers)

    def state(self, node):
        """All that a change may touch on a node, less joinctl's own books."""
        stored = self.world[node].disk.stored.items()
        return {
            path: entry
            for path, entry in stored
            if entry.content and "joinctl-files" not in path and "/run/" not in path
        }

    # What it does.

    def attempt(self, command, fault=None, words=None):
        """One run. Gives its result."""
        injector = self._injectors[command.node] = Injector(self, command, fault or Fault("", -1))
        words = words or self.words(command)
        self._backs_off = _BACK_OFF if fault and fault.kind == "crash" else 0
        self.world.watchers.append(injector)
        injector.fire_if_due("")
        try:
            result = self.run(command.node, *words)
        finally:
            self.world.watchers.remove(injector)
            del self._injectors[command.node]
        result |= {"fired": injector.fired_at is not None, "words": words}
        self.results.append((command, result))
        self._expect(result["code"] != "InternalError", "joinctl has no fault of its own")
        if result["exit"] == 0:
            if result["fired"]:  # What a fault has just ended needs a moment to start again.
                self.heal()
            self._expect(self._runs(command), f"exit 0 means that it runs: {command}")
        return result

    def play(self, command, fault=None):
        """Gives the identifier of each of its `runs`, or None for a success."""
        results = self.runs(command, fault)
        allowed = {None, *REFUSALS, *(("ComponentCrashing", "KubeletCrashing") if command.what == "break" else ())}
        self._expect(results[-1]["code"] in allowed, f"one more run finishes: {command}")
        if results[-1]["code"] in REFUSALS and self.world[command.node].disk.exists(JOURNAL):
            self._expect(
                not self.attempt(Command(command.node, "rollback"))["code"],
                f"a refused change can be undone: {command}",
            )
            self.heal()
        for node in self.world.nodes.values():
            self._expect(
                not node.disk.exists(JOURNAL) and self._is_whole(node), f"{node.name} is whole after {command}"
            )
            self._expect(all(self.works(node, each) for each in self.servers(node.name).values()), _NO_DEAD_ADDRESS)
        assert not self.broken, self._story()
        return [result["code"] for result in results]

    # What it watches for.

    def step(self, node, what):
        """About to stop its etcd, joinctl must have heard from each member that is down within the last second."""
        etcd = self.world.etcd
        if node in self._injectors and what.endswith("manifests/etcd.yaml") and node in etcd.up and len(etcd.up) == 2:
            heard = [etcd.answered.get(name, 0) for name in etcd.ids.keys() - etcd.up]
            self._expect(
                all(self.world.now - each < 1 for each in heard), f"the quorum is never given up needlessly: {node}"
            )

    def tick(self):
        self._expect(not any("3.5.21" in each for each in self.world.etcd.crossings), "etcd leaves no stop out")
        for node in self.world.control_planes:
            if server := self.world.api.serves(node):
                lost = self.world.etcd.unreadable(server.files["encryption-provider-config"])
                self._expect(not lost, f"no key that data needs is gone: {node.name}")

    def write(self, node, old, stored):
        if stored["metadata"]["name"] == "kubeadm-config":
            for other, name in SETTINGS.items():
                was, now = (
                    body["data"]["ClusterConfiguration"].partition(name)[2].split()[:2] for body in (old, stored)
                )
                self._expect(other == node or was == now, f"no other node's update is lost: {node} changed {name}")

    def _runs(self, command):
        node, what = self.world[command.node], command.what
        if what == "label":
            return (
                self.world.api.objects[f"/api/v1/nodes/{node.name}"]["metadata"]["labels"].get(LABEL)
                == f"p{command.value}"
            )
        if what == "break" or not self._is_whole(node):
            return False
        if command.component == "kubelet":
            return node.config.get("maxPods") == 100 + command.value
        if what == "setting":
            stored = {each["name"]: each["value"] for each in self.stored()["controllerManager"]["extraArgs"]}
            return (
                stored.get(SETTINGS[node.name]) == str(command.value)
                and command.word() in node.process("kube-controller-manager").spec["command"]
            )
        if what == "endpoint":
            is_stored = self.stored()["controlPlaneEndpoint"] == f"{command.value}:6443"
            return is_stored and self.world.api.has_name(node, command.value)
        if what == "upgrade" and node.sandboxes and (node.name == "cp1" or self.stored()["kubernetesVersion"] == NEW):
            return (
                {node.process(name).version for name in FLAGS if name != "etcd"}
                == {self.stored()["kubernetesVersion"]}
                == {NEW}
            )
        if what in ("patch", "encrypt") and command.word():
            return command.word() in node.process(command.component).spec["command"]
        return what != "encrypt" or not node.process("kube-apiserver").value("encryption-provider-config")

    def _is_whole(self, node):
        """Whether all runs as the files on its disk say, and no stand-in is left."""
        pods = node.manifests()
        processes = {name: node.listening(name) for name in pods}
        if not (
            node.kubelet_is_up and all(each and each.sandbox.uid == pods[name][0] for name, each in processes.items())
        ):
            return False
        is_loaded = all(
            each.files["kubeconfig"] == node.disk.read(each.value("kubeconfig")) for each in processes.values()
        )
        return is_loaded and not any(
            "joinctl/replacing" in pod["metadata"].get("annotations", {}) for _, pod in pods.values()
        )

    def heal(self):
        for node in self.world.nodes.values():
            node.unreachable.clear()
            if node.is_off:
                node.power_on()
        self.world.advance(1)
        for _ in range(15 + self._backs_off):
            if all(map(self._is_whole, self.world.nodes.values())):
                return
            self.world.advance(1)

    def _expect(self, holds, promise):
        if not holds and promise not in self.broken:
            self.broken.append(promise)

    def _story(self):
        told = (f"== {command}: exit {result['exit']}\n{result['said']}" for command, result in self.results)
        return "\n".join([*told, *(f"BROKEN: {promise}" for promise in self.broken)])


def after(history, scratch):
    """An operator of a cluster with that history."""
    return SimulatedOperator(pickle.loads(_aged(*history)), scratch)


@functools.cache
def _aged(stages, remembers, runs=(), options=()):
    with tempfile.TemporaryDirectory() as scratch:
        if runs:
            operator = after((stages, remembers, runs[:-1], options), scratch)
            assert operator.play(runs[-1]) == [None]
        elif stages:
            operator = after((stages[:-1], remembers, (), options), scratch)
            for node in SETTINGS:
                assert operator.play(Command(node, "encrypt", "kube-apiserver", stages[-1])) == [None]
        else:
            operator = SimulatedOperator(new(remembers=remembers, **dict(options)), scratch)
    operator.world.watchers.clear()
    return pickle.dumps(operator.world)
