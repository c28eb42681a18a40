"""What is checked before a component restarts, and what the way back has to leave as it is."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from joinctl import documents
from joinctl.cluster.api import Api
from joinctl.drift import api_server
from joinctl.drift.api_server import ENCRYPTION, KEY_FILE, NAME, ApiServer
from joinctl.engine.wants import File, Json, Reader, Want, parsed
from joinctl.errors import InputError, Problem, Source
from joinctl.inputs.component_files import ComponentFiles
from joinctl.kubelet import flags
from joinctl.manifests import named, reading
from joinctl.node import compare, merging
from joinctl.node.remembered import Remembered
from joinctl.phases.common.report import Report
from joinctl.phases.common.stranding import Stranding
from joinctl.validation import flags as flag_checks
from joinctl.validation import named as file_checks
from joinctl.versions import Version


@dataclass(frozen=True)
class Guards:
    files: ComponentFiles
    _read: Reader
    report: Report
    connect: Callable[[], Api | None]

    def check(self, component: str, pod: Json) -> None:
        """Raises unless the component may start as `pod`, with its files as they are on disk."""
        self.report.require(self._invalid_files(component, pod), InputError)
        if component == NAME and (now := self.files.static_pod(NAME).manifest()) and pod:
            self.report.require(self._stranding(now, ApiServer(pod, self._read)).problems())

    def way_back(self, earlier: Sequence[Want], *, has_served: bool) -> tuple[list[Want], Problem | None]:
        """`earlier`, but with each key and issuer that the API server has used since. The node adopts those."""
        layout, contents = self.files.machine.layout, _contents(earlier)
        manifest, now = layout.manifest(NAME), self.files.static_pod(NAME).manifest()
        pod = parsed(contents[manifest] or b"") if manifest in contents else now
        if not (now and isinstance(pod, dict) and reading.container(pod, NAME)):
            return list(earlier), None
        then = ApiServer(pod, lambda path: contents[path] if path in contents else self._read(path))
        stranding = self._stranding(now, then)
        if not (kept := stranding.to_keep(has_served=has_served or stranding.serves)):
            return list(earlier), None
        amended = api_server.keeping(then, stranding.now, kept)
        staying = [path for flag in {ENCRYPTION, KEY_FILE} & kept.keys() for path in stranding.now.files(flag)]
        wants = {want.path: want for want in earlier if want.path not in staying}
        if isinstance(old := wants.get(manifest), File):
            is_same = merging.meaning(amended) == merging.meaning(now)
            content = (is_same and self._read(manifest)) or documents.dump(amended).encode()
            wants[manifest] = replace(old, content=content)
            if record := contents.get(layout.remembered, self._read(layout.remembered)):
                wants[layout.remembered] = _adopting(record, layout.remembered, pod, amended, manifest)
        names = ", ".join(f"--{name}" for name in kept if kept[name])
        cause = f"{NAME} keeps {names}: without that, what it has stored or signed since would be lost"
        fix = "put that into the configuration, which does not have it, and run `joinctl apply` on every control plane"
        fix = fix if isinstance(old, File) else "see that every control plane has the same"
        return list(wants.values()), Problem(code="KeyStays", cause=cause, fix=fix, warning=True)

    def refused_by_kubelet(self, earlier: Sequence[Want], version: Version) -> Iterator[Problem]:
        """The flags and gates of the `earlier` files that the kubelet which is installed now does not know."""
        layout = self.files.machine.layout
        for path, content in _contents(earlier).items():
            words = [(flag.word, Source(str(path))) for flag in flags.in_env_file(content or b"")]
            found = flag_checks.check_arguments("kubelet", words, version) if path == layout.kubelet_flags else []
            if path == layout.kubelet_config and isinstance(config := parsed(content or b""), dict):
                gates = (config.get("featureGates") or {}).items()
                words = [(f"{name}={json.dumps(value)}", Source(str(path))) for name, value in gates]
                found = flag_checks.check_gates("kubelet", words, version)
            fix = "install the earlier kubelet again first, or make the change with `joinctl apply`"
            yield from (replace(each, cause=f"{each.cause}, and this would bring it back", fix=fix) for each in found)

    def _invalid_files(self, component: str, pod: Json) -> Iterator[Problem]:
        """Only those that are new to the component. Preflight warns of one that a new flag names and is missing."""
        edited = {edit.path for edit in self.files.edits(component)}
        known = named.files_of(component, self.files.static_pod(component).manifest(), self.files.as_started(component))
        for path, flag in named.files_of(component, pod, self._read).items():
            content = self._read(path)
            if path in edited or (known.get(path) != flag and content is not None):
                yield from file_checks.check(component, pod, flag, path, content)

    def _stranding(self, now: Json, then: ApiServer) -> Stranding:
        server = ApiServer(now, self.files.as_started(NAME))
        return Stranding(
            server, then, self.files.static_pod(NAME).is_serving(), self.files.node, self.connect, self.files.machine
        )


def _contents(wants: Sequence[Want]) -> Mapping[Path, bytes | None]:
    return {want.path: want.content if isinstance(want, File) else None for want in wants}


def _adopting(record: bytes, path: Path, earlier: Json, kept: Json, manifest: Path) -> File:
    """The node's record with the difference between two manifests as a hand edit, so that later changes keep it."""
    held = Remembered.parse(record, path)
    version = held.settings.configuration.version
    was, has = (compare.pod_from(documents.dump(pod).encode(), version) or pod for pod in (earlier, kept))
    planned, edited = held.spec.adopted.get(NAME, (was, was))
    adopted = {**held.spec.adopted, NAME: (planned, merging.merged(was, has, edited))}
    written = held.written | {str(manifest): compare.digest_of(merging.meaning(has))}
    return replace(held, spec=replace(held.spec, adopted=adopted), written=written).file(path)
