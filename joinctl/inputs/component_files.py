"""The files that each component read as it started: which have been edited since, and the last content that worked."""

import base64
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from joinctl.change.questions import Edit
from joinctl.components.kubelet import Kubelet
from joinctl.components.static_pod import StaticPod
from joinctl.config.control_plane import COMPONENTS
from joinctl.engine import stored
from joinctl.engine.wants import File, Json
from joinctl.host.cri import CriError, Runtime
from joinctl.kubelet import flags
from joinctl.machine import Machine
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


@dataclass(frozen=True)
class ComponentFiles:
    """By the manifests and the containers as they are at each call."""

    machine: Machine
    runtime: Runtime
    node: str

    def edits(self, component: str) -> list[Edit]:
        """The files' times decide where there is no copy, since the runtime knows when the component read them."""
        entry, start, found = self._stored().get(component, {}), self._start(component), []
        for path, flag in self.read_by(component).items():
            known, times = entry.get("files", {}).get(str(path)), self.machine.disk.times(path)
            differs = bool(known) and known["sha256"] != self._digest(path)
            if not start or not times.changed:
                is_edited = differs
            elif known and not differs and entry["instance"] == start[0]:
                is_edited = False
            else:
                is_edited = (times.changed if differs else times.written) > start[1]
            if is_edited:
                content = known["content"] if differs else None
                found.append(Edit(path=path, flag=flag, earlier=content and base64.b64decode(content)))
        return found

    def unloaded_manifest(self, component: str) -> list[Difference]:
        """How the running container differs from its manifest."""
        pod = self.static_pod(component)
        with suppress(CriError):
            return pod.differences(container) if (container := pod.running()) else []
        return []

    def record(self, serving: Iterable[str]) -> None:
        """Keeps the files of those that serve with them. A key pair or a kubeconfig gets only its digest."""
        before = self._stored()
        entries = dict(before)
        for component in serving:
            if (start := self._start(component)) and not self.edits(component):
                copies = {str(path): self._copy(path) for path in self.read_by(component)}
                entries[component] = {"instance": start[0], "files": copies}
        if entries != before:
            self.machine.disk.make(stored.file(self.path, {"components": entries}))

    def static_pod(self, component: str) -> StaticPod:
        return StaticPod(self.machine, self.runtime, component, self.node)

    def read_by(self, component: str) -> dict[Path, str]:
        """Each file with the flag that leads to it."""
        if component == KUBELET:
            return self._read_by_kubelet()
        found = named.files_of(component, self.static_pod(component).manifest(), self._read)
        return {path: flag for path, flag in found.items() if flag not in _RELOADED}

    def set_aside(self, path: Path) -> File:
        """A copy of an edit that is about to be taken back."""
        copy = self.machine.layout.kubelet / "joinctl-rejected" / path.relative_to("/")
        return File(path=copy, content=self._read(path) or b"", parent_mode=0o700, opaque=True)

    @property
    def path(self) -> Path:
        return self.machine.layout.kubelet / "joinctl-files.json"

    def _read_by_kubelet(self) -> dict[Path, str]:
        """The operator's own configuration and env files. The rest is in the plan, or is read again by itself."""
        command, layout, disk = self.machine.kubelet_unit.effective_flags(), self.machine.layout, self.machine.disk
        sources = {Path(flag.source.name): flag.name for flag in command if flag.source}
        found = {path: flag for path, flag in sources.items() if "systemd" not in path.parts}
        for flag in ("config", "config-dir", "image-credential-provider-config"):
            path = Path("/", flags.last(command, flag))
            if path.name:
                found |= dict.fromkeys(disk.glob(path, "**/*.conf") if disk.look(path).is_directory else [path], flag)
        planned = [disk.resolve(each) for each in (layout.kubelet_config, layout.kubelet_flags, *layout.supplement)]
        return {path: flag for path, flag in found.items() if disk.resolve(path) not in planned}

    def _start(self, component: str) -> tuple[str, float] | None:
        if component == KUBELET:
            return Kubelet(self.machine).start()
        return (container.id, container.created) if (container := self.static_pod(component).running()) else None

    def _copy(self, path: Path) -> Json:
        content = self._read(path) or b""
        is_credential = b"PRIVATE KEY" in content or path in self._kubeconfigs
        is_credential |= path.suffix == ".crt" and self.machine.disk.exists(path.with_suffix(".key"))
        is_kept = content and not is_credential and len(content) <= _MOST_BYTES
        return {"sha256": self._digest(path), "content": base64.b64encode(content).decode() if is_kept else None}

    @property
    def _kubeconfigs(self) -> list[Path]:
        return [self.machine.layout.kubeconfig(name.removeprefix("kube-")) for name in COMPONENTS]

    def _stored(self) -> Json:
        if (data := self.machine.disk.read(self.path)) is None:
            return {}
        with stored.opened(data, self.path, "copy of the components' files", "remove it") as value:
            return dict(value["components"])

    def _read(self, path: Path) -> bytes | None:
        return self.machine.disk.read(path) if self.machine.disk.is_file(path) else None

    def _digest(self, path: Path) -> str:
        return "" if (content := self._read(path)) is None else hashlib.sha256(content).hexdigest()
