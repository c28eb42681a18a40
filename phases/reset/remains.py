"""What a node has outside the folders that reset empties: keys, snapshots, and the kubelet's other folders."""

from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from joinctl.config.layout import Layout
from joinctl.engine import files
from joinctl.errors import JoinctlError
from joinctl.host.kubelet_unit import KubeletUnitFiles
from joinctl.kubelet import flags
from joinctl.node.installed import Installed
from joinctl.node.member import LocalMember
from joinctl.phases.common import received
from joinctl.pki import named_files

# What a kubelet makes in its --root-dir, and in its --cert-dir.
_STATE = ("pods", "plugins", "plugins_registry", "pod-resources", "device-plugins", "checkpoints", "image_manager")
_CHECKPOINTS = ("*_manager_state", "*_pods_state", "graceful_node_shutdown_state")
_CREDENTIALS = ("kubelet-client-*.pem", "kubelet-server-*.pem")


def secret_files(layout: Layout) -> list[Path]:
    """Those that joinctl or the kubelet wrote. A damaged record must not keep a node from being reset."""
    joined: list[Path] = []
    with suppress(JoinctlError):
        joined = received.listed(layout, files.read)
    found = [path for file in joined for path in (file, files.draft_of(file)) if path.is_file()]
    found += _matching(layout.kubernetes / "tmp", "joinctl-upgrade-etcd*.db*", ".joinctl-upgrade-etcd*")
    certificates = _named_folder(layout, "cert-dir")
    return found + (_matching(certificates, *_CREDENTIALS) if certificates else [])


def kept_files(layout: Layout, installed: Installed, emptied: list[Path]) -> Iterator[str]:
    """A sentence for each that holds the cluster's secrets, and that joinctl cannot show to be its own."""
    keys = named_files.in_pods(installed.pods).get(named_files.ENCRYPTION)
    found = {keys: "encryption keys"} if keys and keys.exists() and keys not in secret_files(layout) else {}
    found |= dict.fromkeys(_matching(layout.kubernetes / "tmp", "kubeadm-backup-etcd*"), "a copy of etcd's data")
    for path, what in found.items():
        if not any(path.resolve().is_relative_to(folder.resolve()) for folder in emptied):
            yield f"{path} holds {what} and stays, since joinctl has no record of writing it"


def moved_aside(member: LocalMember) -> list[Path]:
    """etcd's data from before a restore or a recovery."""
    folders = filter(None, (member.folder, member.wal_dir))
    return [path for folder in folders for path in _matching(folder.parent, f"{folder.name}.before-*")]


def kubelet_state(layout: Layout) -> list[Path]:
    """What is to go from another --root-dir. One that is not named after the kubelet may be a disk that others use."""
    if (root := _named_folder(layout, "root-dir")) is None:
        return []
    return _matching(root, *(["*"] if "kubelet" in root.name else (*_STATE, *_CHECKPOINTS)))


def _named_folder(layout: Layout, flag: str) -> Path | None:
    """None for one in the kubelet's usual folder. The unit may be gone already, and then the env files tell."""
    written = (flags.in_env_file(files.read(path) or b"") for path in (layout.kubelet_flags, layout.supplement_flags))
    value = flags.last([*(each for found in written for each in found), *KubeletUnitFiles().effective_flags()], flag)
    folder = Path("/", value)
    return folder if value and not folder.resolve().is_relative_to(layout.kubelet.resolve()) else None


def _matching(folder: Path, *patterns: str) -> list[Path]:
    return [path for path in files.entries(folder) if any(fnmatch(path.name, pattern) for pattern in patterns)]
