"""What an archive has besides the snapshot: all from which a new machine can be made this control plane."""

from dataclasses import replace
from pathlib import Path

from joinctl.engine import disk
from joinctl.engine.wants import File
from joinctl.errors import PreflightError, Problem, Source
from joinctl.etcd.backup import MOST_FILE_BYTES
from joinctl.manifests import reading
from joinctl.manifests.program import WRITTEN, Program
from joinctl.node import compare
from joinctl.node.layout import KUBECONFIGS
from joinctl.node.plan import NodePlan
from joinctl.node.remembered import Remembered
from joinctl.phases.apply.adopt import AdoptRun
from joinctl.pki import shared
from joinctl.pki.certificates import CATALOG


class ArchiveRun(AdoptRun):
    """The node as `adopt` would find it, so that hand edits and a node of kubeadm's are covered. Nothing is stored."""

    def record(self) -> Remembered:
        self.check_machine()
        self.spec = self.earlier
        self.spec = self._found()
        return replace(compare.remember(self.plan, self.installed), spec=self.spec.at(self.installed.endpoint))


def carried(plan: NodePlan) -> list[File]:
    """The shared keys, and each file that a flag names, unless a new machine makes its own."""
    own = {
        *map(plan.host.layout.kubeconfig, KUBECONFIGS),
        *(path for name in plan.certificates for path in CATALOG[name].paths(plan.cp)),
    }
    named = (
        reading.on_host(pod, component, flag.value)
        for component, pod in plan.pods.items()
        for flag, _ in Program.of(component, pod).paths()
        if flag.name not in WRITTEN
    )
    paths = {*shared.paths(plan.cp.cluster).values(), *filter(None, named)} - own
    # Keys come first, so that a restore that is cut short never leaves what looks like an external CA.
    return [_file(path) for path in sorted(paths, key=lambda path: (path.suffix != ".key", path)) if path.is_file()]


def _file(path: Path) -> File:
    if path.stat().st_size > MOST_FILE_BYTES:
        cause = f"a flag names this file, and an archive takes none of over {MOST_FILE_BYTES >> 20} MiB"
        fix = "take a plain snapshot, and keep the keys and this file by other means"
        raise PreflightError(Problem(code="InputTooLarge", cause=cause, fix=fix, source=Source(str(path))))
    found = disk.look(path)
    return File(path=path, content=found.content or b"", mode=found.mode, opaque=True)
