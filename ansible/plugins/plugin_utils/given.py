"""The files that one node gets from the controller. Reading and judging their content is left to joinctl."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from .refusal import Refusal

Read = Callable[[Path], bytes]  # It opens a file of ansible-vault's too.
_MAX_BYTES, _MAX_ENTRIES = 16 << 20, 20_000  # joinctl's limits for a patch folder.
_KEY = r"""(?<![\w-]){}["']?\s*:\s*["']?"""
_VERSION = re.compile(r"(?m)^([^#\n]*?" + _KEY.format("kubernetesVersion") + r")v?(\d+\.\d+\.\d+[\w.+-]*)")


def located(name: object, variable: str) -> Path:
    path = Path(str(name)).expanduser().absolute()
    if not (name and path.exists()):
        cause = f"{variable} names {path}, which does not exist" if name else f"{variable} is not set"
        raise Refusal.of(cause, "give a path on the controller; a relative one starts where ansible-playbook is run")
    return path


class Config:
    """A kubeadm file, cut at its `---` lines. A document that a node is not to get leaves its lines empty."""

    def __init__(self, path: Path, read: Read) -> None:
        if not path.is_file() or path.stat().st_size > _MAX_BYTES:
            raise Refusal.of(f"{path} is no file, or is far too large", "give joinctl_config a kubeadm file")
        try:
            text = (data := read(path)).decode(json.detect_encoding(data), "surrogateescape")
        except UnicodeError as error:
            raise Refusal.of(f"{path}: {error}", "save it as UTF-8") from None
        text = re.sub(r"\r\r\n|\r\n?", "\n", text).replace("\ufeff", "")
        margin = min(re.findall(r"(?m)^([ \t]*)[^\s#]", text), key=len, default="")
        self.path, self.documents = path, re.split(f"(?m)^(?={margin}---)", text)
        if not (versions := _VERSION.findall(self._of("Cluster"))):
            fix = "write its kubernetesVersion with all three numbers, such as v1.34.3"
            raise Refusal.of(f"{path} has no ClusterConfiguration that names a release", fix)
        self.version = f"v{versions[-1][1]}"
        self.has_tokens = _has(self._of("Init"), "bootstrapTokens")
        if _has(self._of("Join"), "controlPlane"):
            fix = "remove it: the group control_planes says which machines are; joinctl_flags has their addresses"
            raise Refusal.of(f"{path}: every node gets this JoinConfiguration, and it has controlPlane", fix)
        if _has(self._of("Init") + self._of("Join"), "patches"):
            raise Refusal.of(f"{path} names patches on the node", "name the controller's folder in joinctl_patches")

    @property
    def digest(self) -> str:
        """Of the settings that all nodes share."""
        return hashlib.sha256(b" ".join(self._without("Init", "Join").split())).hexdigest()

    def files(self, *, control_plane: bool, shared: bool) -> dict[str, bytes]:
        """No worker gets the InitConfiguration, with its tokens and key. Only `init` gets the version.

        `shared` is false in a run that has no control plane to store the cluster's settings.
        """
        own = {"join.yaml": self._without("Init", "Cluster", "")} if self._of("Join") else {}
        if not shared:
            return own | ({"joined.yaml": own["join.yaml"]} if own else {})
        files = own | {"joined.yaml": self._without("Init")}
        if control_plane:
            files |= {"first.yaml": self._without("Join"), "shared.yaml": self._without("Init", "Join")}
            files["init.yaml"] = self._without("Join", version=True)
        return files

    def _of(self, kind: str) -> str:
        return "".join(each for each in self.documents if _kind(each) == kind)

    def _without(self, *kinds: str, version: bool = False) -> bytes:
        """To `apply`, the label `stable` is the version that the cluster has."""
        text = "".join("\n" * each.count("\n") if _kind(each) in kinds else each for each in self.documents)
        return (text if version else _VERSION.sub(r"\1stable", text)).encode(errors="surrogateescape")


def _kind(document: str) -> str:
    found = re.search(r"(?m)^[^#\n]*?" + _KEY.format("kind") + r"(Init|Join|Cluster)Configuration\b", document)
    return found[1] if found else ""


def _has(document: str, key: str) -> bool:
    return bool(re.search(r"(?m)^[^#\n]*?" + _KEY.format(key), document))


def patches(folders: Sequence[Path], read: Read) -> Iterator[tuple[str, str, dict[str, bytes]]]:
    """For each folder its place on the node, where they apply in this order; its name; and its files."""
    size = 0
    for number, folder in enumerate(folders):
        if not folder.is_dir():
            raise Refusal.of(f"joinctl_patches names {folder}, which is no folder", "give the folder that holds it")
        files = {}
        for count, file in enumerate(_files(folder)):
            if (size := size + file.stat().st_size) > _MAX_BYTES or count >= _MAX_ENTRIES:
                cause = f"{folder} has more than {_MAX_ENTRIES:,} files or {_MAX_BYTES >> 20} MiB"
                raise Refusal.of(cause, "give joinctl_patches a folder that holds only patches")
            files[str(file.relative_to(folder))] = read(file)
        yield f"patches/{number:03}/", f"{folder}/", files


def _files(folder: Path) -> Iterator[Path]:
    for entry in sorted(each for each in folder.iterdir() if not each.name.startswith(".")):
        if entry.is_dir() and not entry.is_symlink():
            yield from _files(entry)
        elif entry.is_file() and os.access(entry, os.R_OK):
            yield entry
        else:
            fix = "check its permissions and any link; for a linked folder, list that in joinctl_patches instead"
            raise Refusal.of(f"{entry} is no file that can be read", fix)


def node_patch(labels: object, taints: object) -> bytes:
    """As a patch they are replaced whole, so what leaves the inventory leaves the Node."""
    if not (isinstance(labels, Mapping) and all(isinstance(each, str) for pair in labels.items() for each in pair)):
        fix = 'write it as a map, and put values such as "true" or "1.10" in quotes'
        raise Refusal.of(f"joinctl_labels is not all text: {labels}", fix)
    if not (isinstance(taints, list) and all(isinstance(each, str) for each in taints)):
        fix = 'write it as ["dedicated=batch:NoSchedule"], with no space after the colon'
        raise Refusal.of(f"joinctl_taints is not a list of KEY[=VALUE]:EFFECT: {taints}", fix)
    listed = []
    for pair, _, effect in (taint.partition(":") for taint in taints):
        key, _, value = pair.partition("=")
        listed.append({"key": key, **({"value": value} if value else {}), "effect": effect})
    return json.dumps({"metadata": {"labels": dict(labels)}, "spec": {"taints": listed}}).encode()
