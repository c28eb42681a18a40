"""The files that each component read as it started: which have been edited since, and the last content that worked."""

import base64
import hashlib
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from joinctl.config.control_plane import COMPONENTS
from joinctl.config.layout import Layout
from joinctl.engine import disk, files, stored
from joinctl.engine.wants import File, Json, Reader
from joinctl.host import kubelet_unit, static_pods, systemd
from joinctl.host.cri import Container, CriError, Runtime
from joinctl.inputs.installed import pod_in
from joinctl.kubelet import flags
from joinctl.manifests import named
from joinctl.node.merging import Difference
from joinctl.node.plan import KUBELET

# A component reads these again by itself, and a renewal replaces them under it.
_RELOADED = (
    *("tls-cert-file", "tls-private-key-file", "tls-sni-cert-key", "etcd-certfile", "etcd-keyfile"),
    *("kubelet-client-certificate", "kubelet-client-key", "proxy-client-cert-file", "proxy-client-key-file"),
    *("cert-file", "key-file", "peer-cert-file", "peer-key-file"),
)
_MOST_BYTES = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A file that is no longer what its component started with."""

    path: Path
    flag: str
    earlier: bytes | None = field(repr=False)  # The last content that worked, if there is a copy.


class Start(NamedTuple):
    """Which instance of a component runs, and since when."""

    instance: str
    time: float


def kubelet_start() -> Start | None:
    unit = systemd.show(KUBELET, "SubState", "InvocationID", "ExecMainStartTimestampMonotonic")
    age = time.monotonic() - int(unit["ExecMainStartTimestampMonotonic"] or 0) / 1e6
    return Start(unit["InvocationID"], time.time() - age) if unit["SubState"] == "running" else None


@dataclass(frozen=True)
class ComponentFiles:
    """By the manifests and the containers as they are at each call."""

    layout: Layout
    runtime: Runtime
    node: str

    def edits(self, component: str) -> list[Edit]:
        """The files' times decide where there is no copy, since the runtime knows when the component read them."""
        entry, start = self._stored().get(component, {}), self._start(component)
        found = []
        for path, flag in self.read_by(component).items():
            known = entry.get("files", {}).get(str(path))
            differs = bool(known) and known["sha256"] != _digest(path)
            if not start or not path.exists():
                is_edited = differs
            elif known and not differs and entry["instance"] == start.instance:
                is_edited = False
            else:  # A file that was moved here keeps the time of its content.
                times = [
                    (each.st_ctime, each.st_ctime if differs else each.st_mtime) for each in (path.stat(), path.lstat())
                ]
                is_edited = max(map(min, times)) > start.time
            if is_edited:
                content = known["content"] if differs else None
                found.append(Edit(path=path, flag=flag, earlier=content and base64.b64decode(content)))
        return found

    def unloaded_manifest(self, component: str) -> list[Difference]:
        """How the running container differs from its manifest."""
        container, pod = self._container(component), self.pod(component)
        with suppress(CriError):
            return static_pods.differences(self.runtime, container, pod) if container and pod else []
        return []

    def as_started(self, component: str) -> Reader:
        """Reads the files as the component did. One that was edited, and of which there is no copy, is None."""
        earlier = {edit.path: edit.earlier for edit in self.edits(component)}
        return lambda path: earlier[path] if path in earlier else _read(path)

    def record(self, serving: Iterable[str]) -> None:
        """Keeps the files of those that serve with them. A key pair or a kubeconfig gets only its digest."""
        before = self._stored()
        entries = dict(before)
        for component in serving:
            if (start := self._start(component)) and not self.edits(component):
                copies = {str(path): self._copy(path) for path in self.read_by(component)}
                entries[component] = {"instance": start.instance, "files": copies}
        if entries != before:
            disk.make(stored.file(self.path, {"components": entries}))

    def pod(self, component: str) -> Json:
        return pod_in(self.layout.manifest(component), _read) or {}

    def read_by(self, component: str) -> dict[Path, str]:
        """Each file with the flag that leads to it."""
        if component == KUBELET:
            return self._read_by_kubelet()
        found = named.files_of(component, self.pod(component), _read)
        return {path: flag for path, flag in found.items() if flag not in _RELOADED}

    def set_aside(self, path: Path) -> File:
        """A copy of an edit that is about to be taken back."""
        copy = self.layout.kubelet / "joinctl-rejected" / path.relative_to("/")
        return File(path=copy, content=_read(path) or b"", parent_mode=0o700, opaque=True)

    @property
    def path(self) -> Path:
        return self.layout.kubelet / "joinctl-files.json"

    def _read_by_kubelet(self) -> dict[Path, str]:
        """The operator's own configuration and env files. The rest is in the plan, or is read again by itself."""
        command, layout = kubelet_unit.effective_flags(), self.layout
        sources = {Path(flag.source.name): flag.name for flag in command if flag.source}
        found = {path: flag for path, flag in sources.items() if "systemd" not in path.parts}
        for flag in ("config", "config-dir", "image-credential-provider-config"):
            path = Path("/", flags.last(command, flag))
            if path.name:
                found |= dict.fromkeys(sorted(path.rglob("*.conf")) if path.is_dir() else [path], flag)
        planned = [each.resolve() for each in (layout.kubelet_config, layout.kubelet_flags, *layout.supplement)]
        return {path: flag for path, flag in found.items() if path.resolve() not in planned}

    def _start(self, component: str) -> Start | None:
        if component == KUBELET:
            return kubelet_start()
        return Start(container.id, container.created) if (container := self._container(component)) else None

    def _copy(self, path: Path) -> Json:
        content = _read(path) or b""
        is_credential = b"PRIVATE KEY" in content or path in self._kubeconfigs
        is_credential |= path.suffix == ".crt" and path.with_suffix(".key").exists()
        is_kept = content and not is_credential and len(content) <= _MOST_BYTES
        return {"sha256": _digest(path), "content": base64.b64encode(content).decode() if is_kept else None}

    @property
    def _kubeconfigs(self) -> list[Path]:
        return [self.layout.kubeconfig(name.removeprefix("kube-")) for name in COMPONENTS]

    def _stored(self) -> Json:
        if (data := files.read(self.path)) is None:
            return {}
        with stored.opened(data, self.path, "copy of the components' files", "remove it") as value:
            return dict(value["components"])

    def _container(self, component: str) -> Container | None:
        with suppress(CriError):
            return static_pods.running(self.runtime.containers(), component, self.node)
        return None


def _read(path: Path) -> bytes | None:
    return files.read(path) if path.is_file() else None


def _digest(path: Path) -> str:
    return "" if (content := _read(path)) is None else hashlib.sha256(content).hexdigest()
