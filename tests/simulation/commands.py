"""What an operator asks for, as command lines that work in the simulation and in the lab alike."""

import base64
import copy
import json
from dataclasses import dataclass

import yaml

from tests.simulation.node import FATAL, FATAL_CPUS
from tests.simulation.world import NEW

# A harmless flag of each component; and for each control plane, a setting of the cluster that only it changes.
FLAGS = {"etcd": "snapshot-count", "kube-apiserver": "v", "kube-controller-manager": "v", "kube-scheduler": "v"}
SETTINGS = {"cp1": "concurrent-deployment-syncs", "cp2": "concurrent-endpoint-syncs", "cp3": "concurrent-gc-syncs"}
LABEL = "example.com/pool"
RECORD = "/var/lib/kubelet/joinctl-node.json"


def encryption(*keys):
    """An EncryptionConfiguration for Secrets. A key is `identity`, or a name from which a secret is made."""
    made = [
        {"aesgcm": {"keys": [{"name": key, "secret": base64.b64encode(key.encode().ljust(32)).decode()}]}}
        for key in keys
    ]
    providers = [{"identity": {}} if key == "identity" else each for key, each in zip(keys, made, strict=True)]
    resources = [{"resources": ["secrets"], "providers": providers}]
    return yaml.safe_dump(
        {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources}
    )


def keys_file(keys):
    """In a folder that every API server mounts."""
    return f"/etc/kubernetes/pki/keys-{'-'.join(keys)}.yaml"


@dataclass(frozen=True)
class Command:
    """`what` is patch, break, encrypt, setting, endpoint, label, follow, rollback, adopt, renew or upgrade."""

    node: str
    what: str
    component: str = ""
    value: object = None

    def word(self):
        """The flag that it gives its component, if any."""
        if self.what == "encrypt":
            return self.value and f"--encryption-provider-config={keys_file(self.value)}"
        if self.what == "setting":
            return f"--{SETTINGS[self.node]}={self.value}"
        return FATAL.get(self.component) if self.what == "break" else f"--{FLAGS.get(self.component)}={self.value}"


class Operator:
    """Types commands. A subclass reaches the cluster, with `put`, `folder`, `read`, `stored`, `attempt` and `heal`."""

    def runs(self, command, fault=None):
        """The results of the command, and after a fault of the same once more."""
        results = [self.attempt(command, fault)]
        self.heal()
        if results[0]["fired"] and results[0]["exit"]:
            is_stale = command.what in ("setting", "endpoint") and results[0]["code"] != "Killed"
            results.append(self.attempt(command, words=None if is_stale else results[0]["words"]))
            self.heal()
        return results

    def patches(self, node):
        record = json.loads(self.read(node, RECORD) or '{"spec": {"patches": {}}}')
        return {name: base64.b64decode(data).decode() for name, data in record["spec"]["patches"].items()}

    def words(self, command):
        node, what = command.node, command.what
        if what in ("rollback", "adopt"):
            return [what, "--yes"]
        if what == "renew":
            return ["certs", "renew", "all"]
        if what == "upgrade":
            return ["upgrade", *(["apply", NEW, "--yes"] if node == "cp1" else ["node"])]
        if what in ("setting", "endpoint"):
            folder = self.folder(node, {"cluster.yaml": yaml.safe_dump(self._cluster(command))})
            return ["apply", "--yes", f"--config={folder}/cluster.yaml"]
        if what in ("label", "follow"):
            return ["apply", "--yes", *([f"--node-label={LABEL}=p{command.value}"] if what == "label" else [])]
        return ["apply", "--yes", f"--patches={self.folder(node, self._patches(command))}"]

    def _cluster(self, command):
        cluster, name = copy.deepcopy(self.stored()), SETTINGS[command.node]
        if command.what == "endpoint":
            return cluster | {"controlPlaneEndpoint": f"{command.value}:6443"}
        kept = [each for each in cluster["controllerManager"].get("extraArgs", []) if each["name"] != name]
        cluster["controllerManager"]["extraArgs"] = [*kept, {"name": name, "value": str(command.value)}]
        return cluster

    def _patches(self, command):
        """The node's present ones, with this command's in the place of an earlier one of its kind."""
        files = self.patches(command.node)
        if command.component == "kubelet":
            fields = {"reservedSystemCPUs": FATAL_CPUS} if command.what == "break" else {"maxPods": 100 + command.value}
            return files | {"kubeletconfiguration.yaml": yaml.safe_dump(fields)}
        if command.what == "encrypt" and command.value:
            self.put(command.node, keys_file(command.value), encryption(*command.value))
        adding = [{"op": "add", "path": "/spec/containers/0/command/-", "value": command.word()}]
        name = f"{command.component}{'keys' * (command.what == 'encrypt')}+json.yaml"
        return files | {name: yaml.safe_dump(adding if command.word() else [])}
