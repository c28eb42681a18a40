"""Five sequences have the same outcome on real nodes as in the simulation. Each goes on where the last has ended."""

import json
import uuid

import pytest
import yaml

from lab.cluster import Cluster
from lab.process import wait_for
from lab.services import load_balancer
from tests.e2e.changing import JOURNAL, MANIFESTS, running, stored
from tests.e2e.unattended import KILLED, interrupt
from tests.simulation import world
from tests.simulation.commands import FLAGS, SETTINGS, Command, Operator
from tests.simulation.sequences import Fault, SimulatedOperator

pytestmark = pytest.mark.slow

MANAGER = f"write {MANIFESTS}/kube-controller-manager.yaml"
SEQUENCES = {
    "killed": [
        (Command("cp1", "setting", value=3), Fault("kill", MANAGER, printed=True)),
        (Command("cp2", "follow"), None),
        (Command("cp2", "rollback"), None),
        (Command("cp2", "rollback"), None),
    ],
    "broken": [
        (Command("cp3", "break", "kube-scheduler"), None),
        (Command("w1", "break", "kubelet"), None),
        (Command("w1", "label", value=1), None),
        (Command("cp3", "renew"), Fault("kill", "write /etc/kubernetes/pki/apiserver.key", printed=True)),
    ],
    "outage": [(Command("cp1", "patch", "etcd", 5000), Fault("outage", 0)), (Command("cp1", "adopt"), None)],
    "lost-lease": [
        (Command("cp2", "follow"), None),
        (
            Command("cp1", "setting", value=4),
            Fault("lost-lease", MANAGER, Command("cp2", "setting", value=2), printed=True),
        ),
    ],
    "keys": [
        (Command("cp1", "encrypt", "kube-apiserver", ("k1", "identity")), None),
        *((Command(node, "encrypt", "kube-apiserver", ("identity", "k1")), None) for node in SETTINGS),
        (Command("cp1", "encrypt", "kube-apiserver", ("k1", "identity")), None),
        (Command("cp2", "encrypt", "kube-apiserver", ()), None),
        (Command("cp2", "rollback"), None),
    ],
}


class LabOperator(Operator):
    """A kill and a lost Lease come when joinctl prints the fault's step, and an outage before it starts."""

    def __init__(self, cluster):
        self.cluster, self.lab = cluster, cluster.lab

    def put(self, node, path, text):
        if not self.lab[node].exists(path):
            self.lab[node].write(path, text, mode=0o600)

    def folder(self, node, files):
        folder = f"/root/{uuid.uuid4()}"
        for name, text in files.items():
            self.lab[node].write(f"{folder}/{name}", text)
        return folder

    def read(self, node, path):
        return self.lab[node].read(path)

    def stored(self):
        return yaml.safe_load(stored(self.cluster))

    def running(self, node, component):
        return running(self.lab[node], component)

    def attempt(self, command, fault=None, words=None):
        node, words, kind = self.lab[command.node], words or self.words(command), fault and fault.kind
        told = {"fired": bool(fault), "words": words}
        if kind == "kill":
            assert interrupt(node, fault.step, *words).returncode == KILLED
            return told | {"exit": KILLED, "code": "Killed"}
        if kind == "outage":
            self._signal_etcd("STOP")
        node.sh(": >/root/out; : >/root/said")
        unit = f"run-{uuid.uuid4()}"
        node.service(unit, "sh", "-c", 'exec joinctl "$@" -o json >/root/out 2>/root/said', "sh", *words)
        if kind == "lost-lease":
            wait_for(fault.step, lambda: fault.step in node.read("/root/said"), every=0.1)
            node.run("systemctl", "kill", "--signal=STOP", unit)
            assert self.attempt(fault.rival)["code"] is None
            node.run("systemctl", "kill", "--signal=CONT", unit)
        result = wait_for("its result", lambda: json.loads(node.read("/root/out") or "null"), timeout=300)
        error = result["error"] or {}
        return result | told | {"exit": error.get("exitCode", 0), "code": error.get("code")}

    def heal(self):
        """As in the simulation, a client writes a Secret through each API server."""
        self._signal_etcd("CONT")
        for node in map(self.lab.machines.get, SETTINGS):
            wait_for(
                node.name,
                lambda node=node: self.cluster.kubectl("create", "secret", "generic", str(uuid.uuid4()), via=node),
            )

    def _signal_etcd(self, signal):
        self.lab["cp3"].sh(f"kill -{signal} $(ps -C etcd -o pid=)")


@pytest.fixture(scope="module")
def operators(module_lab, tmp_path_factory):
    cp1, *others = module_lab.nodes(*SETTINGS, "w1")
    endpoint = load_balancer(module_lab, [cp1, *others[:2]]).endpoint()
    cluster = Cluster.init(module_lab, cp1, tool="joinctl", endpoint=endpoint)
    for node in others:
        cluster.join(node, control_plane=node.name in SETTINGS)
    return LabOperator(cluster), SimulatedOperator(world.new(version=world.NEW), tmp_path_factory.mktemp("files"))


def outcome(operator, command, fault):
    """What each run has said, and those of the sequences' flags that each component then runs with."""
    results = operator.runs(command, fault)
    said = [[each.get(key) for key in ("exit", "code", "restarts", "rolledBack", "kept")] for each in results]
    names = tuple(f"--{name}=" for name in (*SETTINGS.values(), "encryption-provider-config"))
    flags = {
        (node, name): [
            word for word in operator.running(node, name) if word.startswith(names) or word.endswith("=5000")
        ]
        for node in SETTINGS
        for name in FLAGS
    }
    return said, flags


@pytest.mark.parametrize("name", SEQUENCES)
def test_the_simulation_foretells_the_lab(operators, name):
    real, simulated = operators
    for command, fault in SEQUENCES[name]:
        expected = outcome(simulated, command, fault)
        print(command, expected[0])
        assert outcome(real, command, fault) == expected, command
        assert (simulated.broken, real.lab[command.node].exists(JOURNAL)) == ([], False)
