"""What the tests of apply and upgrade share: ways to look at a running node."""

import base64
from pathlib import Path

import yaml

from lab.config import merged
from tests.e2e.unattended import outcome

MANIFESTS = "/etc/kubernetes/manifests"
KEYS = "/etc/keys/encryption.yaml"
JOURNAL = "/var/lib/kubelet/joinctl-journal.json"


def instances(node):
    """What changes when a component restarts: the process of each."""
    lines = node.run("ps", "-eo", "pid=,args=").stdout.splitlines()  # Not comm, which is cut at 15 characters.
    found = {Path(program).name: pid for pid, program, *_ in map(str.split, lines)}
    return {name: pid for name, pid in found.items() if name.startswith(("kube", "etcd"))}


def restarted(before, node):
    return {name for name, pid in instances(node).items() if before.get(name) != pid}


def files(node):
    names = f"$(find {MANIFESTS} -type f | sort) config.yaml kubeadm-flags.env joinctl-node.json"
    return node.sh(f"cd /var/lib/kubelet; tail -n +1 {names}").stdout


def is_settled(node):
    return node.run("joinctl", "diff", check=False).returncode == 0 and not node.exists(JOURNAL)


def patches(node, contents):
    node.sh("rm -rf /root/patches; mkdir /root/patches")
    for name, value in contents.items():
        node.write(f"/root/patches/{name}", yaml.safe_dump(value))
    return "--patches=/root/patches"


def flag(component, word):
    return {f"{component}+json.yaml": [{"op": "add", "path": "/spec/containers/0/command/-", "value": word}]}


def applied(node, *args):
    result = outcome(node, "apply", "--yes", *args)
    assert result["ok"], result["error"]
    return result


def config(node, changes=None, *, kubelet=None, proxy=None, name="changed"):
    """init's file with these merged into its documents. An `extraArgs` may be a mapping."""
    documents = list(yaml.safe_load_all(node.read("/root/init.yaml")))
    for section in (changes or {}).values():
        if isinstance(section, dict) and isinstance(args := section.get("extraArgs"), dict):
            section["extraArgs"] = [{"name": key, "value": value} for key, value in args.items()]
    edits = [None, changes, kubelet, proxy]
    return "--config=" + node.write(f"/root/{name}.yaml", yaml.safe_dump_all(map(merged, documents, edits)))


def stored(cluster, name="kubeadm-config"):
    return "".join(cluster.get("configmap", name, namespace="kube-system")["data"].values())


def running(node, program):
    """The words of its command line."""
    return node.run("ps", "-C", program, "-o", "args=").stdout.split()


def findings(node):
    return {each["code"]: each for each in outcome(node, "doctor")["findings"]}


def encryption(*keys):
    """An EncryptionConfiguration for Secrets. A key is `identity`, or a name from which a secret is made."""

    def provider(name):
        key = {"name": name.rstrip("'"), "secret": base64.b64encode(name.encode().ljust(32)).decode()}
        return {"identity": {}} if name == "identity" else {"secretbox": {"keys": [key]}}

    resources = [{"resources": ["secrets"], "providers": [*map(provider, keys)]}]
    return yaml.safe_dump(
        {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources}
    )


def encrypting(**flags):
    """What a ClusterConfiguration needs for KEYS."""
    volume = {"name": "keys", "hostPath": "/etc/keys", "mountPath": "/etc/keys", "readOnly": True}
    return {"apiServer": {"extraArgs": {"encryption-provider-config": KEYS, **flags}, "extraVolumes": [volume]}}
