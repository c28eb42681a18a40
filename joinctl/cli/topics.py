"""The commands by task, each with an example and its page of the manual."""

MANUAL = "docs"  # In joinctl's repository.

# A command's module has the same name, and holds either a `command` function or an `app` of subcommands.
TASKS = {
    "Build a cluster": {
        "init": "Make this machine the first control plane of a new cluster.",
        "join": "Join this machine, as a worker or a control plane.",
        "token": "Create, list and delete the tokens that nodes join with.",
        "cloud-init": "Print user data that runs init or join at first boot.",
        "config": "Print, validate and migrate settings; list and pull images.",
        "patches": "Preview a patch folder.",
    },
    "Check it": {
        "status": "Show the whole cluster, and the next command to run.",
        "doctor": "Look for faults on this node and in its cluster.",
        "explain": "Say what an error's identifier means, and what to do.",
    },
    "Change and upgrade it": {
        "diff": "Show what apply would change on this node.",
        "apply": "Change this running node, and undo the change if it fails.",
        "rollback": "Undo the last change of this node.",
        "restart": "Restart this node's components in turn.",
        "adopt": "Take over a node that kubeadm made, or keep hand edits.",
        "upgrade": "Take this node, and with it the cluster, to a later release.",
    },
    "Look after its keys and data": {
        "certs": "Check and renew certificates; replace a CA after a leak.",
        "encryption": "Encrypt Secrets at rest, and rotate the key.",
        "kubeconfig": "Print a kubeconfig for another user.",
        "etcd": "Back up, restore and recover etcd; manage its members.",
    },
    "Take a node out": {
        "node": "Drain, uncordon, taint or remove a node; describe this machine.",
        "reset": "Take this machine out of its cluster.",
    },
    "About joinctl": {
        "completion": "Print a shell completion script.",
        "version": "Print joinctl's version.",
    },
}
COMMANDS = {name: summary for commands in TASKS.values() for name, summary in commands.items()}

# For each page, its commands with the arguments of an example.
_PAGES = {
    "start/install.md": {"completion": "bash", "version": "-o short"},
    "start/first-cluster.md": {
        "init": "--config cluster.yaml --upload-certs",
        "config print init-defaults": ">cluster.yaml",
    },
    "start/cloud-init.md": {
        "cloud-init": "--secrets secrets lb.example:6443 >worker.yaml",
        "certs new-cluster": "secrets",
        "certs certificate-key": ">certificate-key",
        "token generate": ">token",
    },
    "start/from-kubeadm.md": {"adopt": "--dry-run", "config validate": "--config cluster.yaml"},
    "operate/add-node.md": {
        "join": "HOST:6443 --token TOKEN --discovery-token-ca-cert-hash PIN",
        "token create": "--print-join-command",
        "token list": "-o json",
        "token delete": "abcdef",
    },
    "operate/remove-node.md": {
        "node drain": "w1 --reason repair",
        "node uncordon": "w1",
        "node remove": "w1",
        "reset": "--dry-run",
    },
    "operate/status.md": {"status": "--wait 10m", "node info": "-o json"},
    "operate/change.md": {
        "config print cluster": ">cluster.yaml",
        "diff": "--config cluster.yaml",
        "apply": "--config cluster.yaml",
        "rollback": "--dry-run",
        "restart": "kube-scheduler",
        "node taint": "w1 pool=batch:NoSchedule",
    },
    "operate/upgrade.md": {
        "upgrade plan": "v1.34.3",
        "upgrade diff": "v1.34.3",
        "upgrade apply": "v1.34.3",
        "upgrade node": "--dry-run",
    },
    "operate/certificates.md": {
        "certs check-expiration": "-o json",
        "certs renew": "all --if-expiring-within 30d",
        "kubeconfig user": "--client-name alice --org dev >alice.conf",
    },
    "operate/encryption.md": {
        "encryption enable": "--dry-run",
        "encryption rotate": "--yes",
        "encryption status": "-o json",
    },
    "operate/backup.md": {"etcd snapshot": "cluster.tar --with-pki"},
    "repair/diagnose.md": {"doctor": "--strict", "explain": "HandEdit"},
    "repair/leaked-credential.md": {"certs rotate": "ca"},
    "repair/dead-control-plane.md": {"etcd members": "-o json", "etcd remove": "cp3"},
    "repair/lost-quorum.md": {"etcd recover": "--dry-run"},
    "repair/restore.md": {"etcd restore": "cluster.tar"},
    "repair/etcd.md": {"etcd defrag": "--compact", "etcd set-peer-url": "--dry-run"},
    "reference/configuration.md": {
        "config migrate": "--old-config old.yaml --new-config new.yaml",
        "config print join-defaults": ">join.yaml",
        "config print reset-defaults": ">reset.yaml",
        "config print upgrade-defaults": ">upgrade.yaml",
        "config images list": "--kubernetes-version v1.34.3",
        "config images pull": "--config cluster.yaml",
    },
    "reference/patches.md": {"patches diff": "--patches patches/hardened --control-plane"},
    "reference/keys.md": {"certs approve": "--dry-run", "certs generate-csr": "--cert-dir csr --kubeconfig-dir csr"},
}


def examples(command: str) -> list[str]:
    """That of a command such as `etcd snapshot`, or one for each subcommand of a group."""
    return [f"joinctl {name} {words}" for _, name, words in _below(command)]


def pages(command: str) -> list[str]:
    """Below MANUAL. For the program itself, the manual's contents."""
    return list(dict.fromkeys(page for page, _, _ in _below(command))) or ["README.md"]


def manual_line(command: str) -> str:
    return "Manual: " + ", ".join(f"{MANUAL}/{page}" for page in pages(command))


def _below(command: str) -> list[tuple[str, str, str]]:
    rows = ((page, name, words) for page, commands in _PAGES.items() for name, words in commands.items())
    return [row for row in rows if f"{row[1]} ".startswith(f"{command} ")]
