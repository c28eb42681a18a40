"""What the tests of apply and upgrade share: ways to look at a running node."""

from pathlib import Path

import yaml

MANIFESTS = "/etc/kubernetes/manifests"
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
