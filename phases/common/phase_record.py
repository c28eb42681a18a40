"""Keeps what a node remembers true when a phase that is run alone rewrites its manifests or its kubelet's files."""

import threading
from dataclasses import dataclass, field, replace

from joinctl.engine.wants import File
from joinctl.inputs import stored_settings as live
from joinctl.inputs.cluster import reachable
from joinctl.machine import Machine
from joinctl.node import compare
from joinctl.node.adopted import KUBELET_FLAGS
from joinctl.node.installed import Installed
from joinctl.node.plan import KUBELET, NodePlan, plan
from joinctl.node.remembered import Remembered
from joinctl.node.settings import ClusterSettings
from joinctl.patching.names import WHOLE_PODS
from joinctl.phases.common.run import once

_SECTIONS = {
    "etcd": "etcd",
    "kube-apiserver": "api_server",
    "kube-controller-manager": "controller_manager",
    "kube-scheduler": "scheduler",
}


@dataclass
class PhaseRecord:
    machine: Machine
    installed: Installed
    record: Remembered
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def note(self, found: NodePlan, part: str) -> None:
        """Call it before `part` is written, since the API server may not answer afterwards.

        The part's patches are remembered. Its settings are too, unless the cluster has others: they then stay a hand
        edit, which no later change drops unasked.
        """
        targets = ("kubeletconfiguration", KUBELET_FLAGS, *WHOLE_PODS) if part == KUBELET else (part,)
        with self._lock:
            record, spec = self.record, self.record.spec
            files = [each for each in spec.patches.files if each.target not in targets]
            files += [each for each in found.spec.patches.files if each.target in targets]
            adopted = {target: pair for target, pair in spec.adopted.items() if target not in targets}
            adopted |= {target: pair for target, pair in found.spec.adopted.items() if target in targets}
            patches = replace(spec.patches, files=tuple(sorted(files, key=lambda each: each.path.split("/"))))
            record = replace(record, spec=replace(spec, patches=patches, adopted=adopted))
            known, written = self._digests(record, found, record.settings, part), _digests(found, part)
            if (
                known != written
                and part not in found.extra_pods
                and (not self._stored or self._digests(record, found, self._stored, part) == written)
            ):
                record, known = _following(record, found, part), written
            self.record = replace(record, written=record.written | known)

    def store(self) -> None:
        if self.record != self.installed.remembered:
            self.machine.disk.make(self.record.file(self.machine.layout.remembered))

    @once
    def _stored(self) -> ClusterSettings | None:
        api = reachable(self.machine)
        return live.stored(api) if api else None

    def _digests(self, record: Remembered, found: NodePlan, settings: ClusterSettings, part: str) -> dict[str, str]:
        spec = record.spec.at(self.installed.endpoint, self.installed.name)
        other = plan(spec, settings, found.host, compare.members_of(self.installed, settings))
        return _digests(other, part) if part in compare.components(other) else {}


def _digests(found: NodePlan, part: str) -> dict[str, str]:
    files = (want for want in compare.wanted(found, part, lambda _: None) if isinstance(want, File))
    return {str(file.path): compare.digest(file, file.content) for file in files}


def _following(record: Remembered, found: NodePlan, part: str) -> Remembered:
    """With the settings of `found` for this part alone."""
    if part == KUBELET:
        return replace(record, settings=replace(record.settings, kubelet=found.settings.kubelet))
    section = {_SECTIONS[part]: getattr(found.cp.cluster, _SECTIONS[part])}
    settings = replace(record.settings, configuration=replace(record.settings.configuration, **section))
    return replace(record, settings=settings, etcd_image=found.etcd_image() if part == "etcd" else record.etcd_image)
