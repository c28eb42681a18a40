"""The simulated cluster as a whole: its time, its making, and running a command on one of its nodes."""

import contextlib
import functools
import io
import json
import pickle
import time
from dataclasses import replace
from pathlib import Path

from joinctl.cli import app
from joinctl.config.load import load
from joinctl.config.model import APIEndpoint
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.inputs.component_files import ComponentFiles
from joinctl.inputs.installed import read_installed
from joinctl.node import compare
from joinctl.node.plan import EtcdMembers, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import cluster_info, coredns, kube_proxy, uploads
from joinctl.pki.certificates import CATALOG
from lab.disk import FILES
from tests.simulation.api import ENDPOINT, Api
from tests.simulation.etcd import Etcd
from tests.simulation.machine import SimulatedMachine
from tests.simulation.node import PKI, Node, parsed

OLD, NEW = "v1.33.4", "v1.34.3"
CLUSTER = """\
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {version}
controlPlaneEndpoint: "{endpoint}"
encryptionAlgorithm: ECDSA-P256
etcd: {{local: {{imageTag: "{etcd_tag}"}}}}
"""
_TICK = 0.5


class Killed(BaseException):
    """SIGKILL."""


class World:
    def __init__(self, names, version):
        self.now, self._serial, self.loopback_days = time.time() - 600, 0, 1000
        self.nodes = {name: Node(self, name, f"10.0.0.{number}", version) for number, name in enumerate(names, 1)}
        self.control_planes = [node for name, node in self.nodes.items() if name.startswith("cp")]
        self.etcd, self.api = Etcd(self, self.control_planes), Api(self)
        self.slowness = 1  # How many times longer programs take to start, and to fail.
        self.watchers = []  # Each may have `step`, `tick` and `write`.

    def __getitem__(self, name):
        return self.nodes[name]

    def at(self, address):
        return next((node for node in self.nodes.values() if node.address == address and not node.is_off), None)

    def moment(self):
        """No two are the same, as on a real machine."""
        self.now += 1e-4
        return self.now

    def new_id(self):
        self._serial += 1
        return f"id{self._serial}"

    def advance(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.now += _TICK
            for part in (*self.nodes.values(), self.etcd, self.api):
                part.tick()
            self._tell("tick")

    def step(self, node, what):
        self._tell("step", node, what)

    def on_write(self, node, old, new):
        self._tell("write", node.name, old, new)

    def stored(self, name="kubeadm-config"):
        """The document in a shared ConfigMap."""
        (text,) = self.api.objects[f"/api/v1/namespaces/kube-system/configmaps/{name}"]["data"].values()
        return parsed(text)

    def run(self, name, *words):
        """joinctl's JSON result, with its `exit` code and all that it `said`. One that was killed has exit code 137."""
        out, said, outer = io.StringIO(), io.StringIO(), events._listeners[:]
        events._listeners.clear()  # Those of a command on another node, which is stalled meanwhile.
        try:
            with contextlib.redirect_stdout(out), contextlib.redirect_stderr(said):
                status = app.run([*map(str, words)], SimulatedMachine(self[name]))
        except Killed:
            return {"exit": 137, "error": {"code": "Killed"}, "said": said.getvalue()}
        finally:
            events._listeners[:] = outer
        result = json.loads(out.getvalue()) if "json" in words else {"text": out.getvalue()}
        return result | {"exit": status, "said": said.getvalue()}

    def _tell(self, what, *arguments):
        for watcher in list(self.watchers):
            getattr(watcher, what, lambda *_: None)(*arguments)


def new(*names, version=OLD, remembers=True, endpoint=f"{ENDPOINT}:6443", etcd_tag="3.5.26-0"):
    """A cluster that has run for some minutes. Without `remembers`, it is as kubeadm leaves it."""
    return pickle.loads(_made(names or ("cp1", "cp2", "cp3", "w1"), version, remembers, endpoint, etcd_tag))


@functools.cache
def _made(names, version, remembers, endpoint, etcd_tag):
    world = World(names, version)
    given = load(CLUSTER.format(version=version, endpoint=endpoint, etcd_tag=etcd_tag).encode(), "cluster.yaml")
    plans = {node: _install(node, ClusterSettings.of(given, given.cluster)) for node in world.nodes.values()}
    first = plans[world.control_planes[0]]
    ca, cluster = world.control_planes[0].disk.read(PKI / "ca.crt"), first.cp.cluster
    shared = [*uploads.kubeadm_config(cluster), *uploads.kubelet_config(first.settings.kubelet)]
    shared += cluster_info.objects(first.cp.shared_url, ca, cluster.version)
    for body in (*shared, *coredns.objects(cluster), *kube_proxy.objects(first.cp, None)):
        world.api.store(json.loads(json.dumps(body)))
    for node, planned in plans.items():
        info = {"machineID": node.name, "kubeletVersion": version}
        world.api.store(
            planned.kubelet.node | {"status": {"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": info}}
        )
        node.start_kubelet()
    world.advance(10)
    for node, planned in plans.items() if remembers else ():
        machine = SimulatedMachine(node)
        node.disk.make(compare.remember(planned, read_installed(machine)).file(machine.layout.remembered))
        ComponentFiles(machine, machine.runtime(""), node.name).record(compare.components(planned))
    world.now = time.time()  # Certificates go by the real clock.
    return pickle.dumps(world)


def _install(node, settings):
    """The files that init or join would have written."""
    world, disk, machine = node.world, node.disk, SimulatedMachine(node)
    first, is_plane = world.control_planes[0], node in world.control_planes
    for file in (
        (FILES / "usr/lib/systemd/system").rglob("kubelet*/*"),
        (FILES / "usr/lib/systemd/system").glob("*.service"),
    ):
        for path in file:
            disk.put(Path("/", path.relative_to(FILES)), path.read_bytes())
    spec = NodeSpec(
        workflow="init" if node is first else "join",
        control_plane=is_plane,
        endpoint=APIEndpoint(advertise_address=node.address * is_plane),
    )
    spec = replace(spec, registration=replace(spec.registration, name=node.name))
    members = EtcdMembers(names_and_urls=() if node is first else tuple(world.etcd.peer_urls.items()))
    planned, changes = plan(spec, settings, machine.facts(spec, machine.kubelet_version()), members), Changes(disk)
    for path, entry in first.disk.stored.items() if node is not first else ():
        if Path(path).stem in ("ca", "front-proxy-ca", "sa"):
            disk.put(path, entry.content, entry.mode)
    own = [f"certs/{name}" for name in (*CATALOG, "sa")] + [f"kubeconfig/{name}" for name in planned.kubeconfigs]
    for part in (*own * is_plane, "kubeconfig/kubelet", *compare.components(planned)):
        changes.apply(*compare.wanted(planned, part, disk.read))
    if not is_plane:
        own = machine.layout.kubeconfig("kubelet")
        shared = replace(planned.cp, address=first.address).shared_url
        disk.put(own, disk.read(own).replace(planned.cp.local_url.encode(), shared.encode()))
        for path in [path for path in disk.stored if path.endswith(".key")]:
            disk.delete(path)
    return planned
