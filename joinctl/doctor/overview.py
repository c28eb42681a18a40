"""All that `joinctl status` shows, from one look at the cluster."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from joinctl.change.rotation.progress import Standing
from joinctl.doctor import enforcement, etcd_view, kubelet_serving, node_rows, serving, steps, upgrades
from joinctl.doctor.etcd_view import EtcdView
from joinctl.doctor.node_rows import Row
from joinctl.doctor.report import Skipped
from joinctl.doctor.steps import Step
from joinctl.doctor.view import ClusterView
from joinctl.errors import InputError
from joinctl.inputs.cluster import connect
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.node import conflicts, etcd_image
from joinctl.objects import revisions
from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class Overview:
    now: float
    server: str  # The API server that answered.
    version: Version | None  # In the cluster's configuration.
    endpoint: str | None  # Empty if the cluster has none.
    rows: tuple[Row, ...]  # The control planes first.
    etcd: EtcdView
    enforcement: enforcement.Comparison
    rotation: Standing | None
    steps: tuple[Step, ...]

    @property
    def blocking(self) -> list[Step]:
        return [step for step in self.steps if step.blocks]


def look(machine: Machine, kubeconfig: Path | None) -> Overview:
    """Without a kubeconfig, it asks this machine's own API server first. Raises NotYet while none answers."""
    api = connect(machine, kubeconfig)
    api.timeout = 2
    ready = api.transport.request("GET", "/readyz", timeout=5)
    view = ClusterView(machine, read_installed(machine), api, ready.clock_offset or 0)
    version = None
    with suppress(Skipped, InputError, ValueError):
        version = view.stored.version
    rows = sorted(node_rows.rows(view, version), key=lambda row: (not row.is_control_plane, row.name))
    etcd, comparison = etcd_view.read(view), enforcement.compare(view)
    upgrade = upgrades.unfinished(view.running, version, etcd_image.pinned(view.stored)) if version else ()
    to_do = (
        *steps.changes(view, rows),
        *steps.unready(view, rows),
        *steps.of_etcd(etcd),
        *(Step.of(problem, blocks=True) for problem in serving.unready(ready, f"at {api.transport.server}")),
        *steps.of_control_plane(view),
        *(Step.of(conflicts.not_stored(name)) for name in revisions.SHARED if not view.config_map(name)),
        *steps.certificates(rows, view.now),
        *(Step.of(problem) for problem in upgrade),
        *steps.of_endpoint(view),
        *steps.of_rotation(view),
        *steps.behind(rows),
        *map(Step.of, kubelet_serving.unverified(view)),
        *(Step.of(problem, where) for where, problem in comparison.differences),
        *steps.unreported(rows),
    )
    return Overview(
        now=view.now,
        server=api.transport.server,
        version=version,
        endpoint=view.configuration.control_plane_endpoint if version else None,
        rows=tuple(rows),
        etcd=etcd,
        enforcement=comparison,
        rotation=view.rotation,
        steps=to_do,
    )
