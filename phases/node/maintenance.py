"""`joinctl node drain`, `uncordon` and `taint`: what a control plane does to Nodes that stay in the cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from joinctl.change.decide.remove import controller_of, full_name, to_evict
from joinctl.cluster.api import Api, path
from joinctl.config.model import Taint
from joinctl.engine.graph import Phase, Selection, Workflow
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem
from joinctl.inputs.cluster import connect_soon
from joinctl.inputs.roster import pods_on
from joinctl.kubelet import node as nodes
from joinctl.machine import Machine
from joinctl.objects import cordon
from joinctl.phases.common.run import Run
from joinctl.phases.node.drain import drain


@dataclass(frozen=True, kw_only=True)
class MaintenanceRequest:
    names: Sequence[str]
    reason: str = ""
    timeout: float = 0  # For the drain.
    added: Sequence[Taint] = ()
    removed: Sequence[Taint] = ()
    kubeconfig: Path | None = None
    dry_run: bool = False
    ignored: tuple[str, ...] = ()


class MaintenanceRun(Run):
    api: Api
    nodes: dict[str, Json]

    def __init__(self, command: str, request: MaintenanceRequest, selection: Selection, machine: Machine) -> None:
        super().__init__(command, selection, machine, dry_run=request.dry_run, ignored=request.ignored)
        self.request = request

    def start(self) -> None:
        self.api = connect_soon(self.machine, self.request.kubeconfig)
        self.nodes = {name: self.api.get(path("Node", name)) or {} for name in self.request.names}
        if unknown := [name for name, node in self.nodes.items() if not node]:
            cause, fix = f"the cluster has no Node called {', '.join(unknown)}", "`joinctl status` lists the names"
            raise InputError(Problem(code="UnknownNode", cause=cause, fix=fix))


def _unmanaged(run: MaintenanceRun) -> Iterator[Problem]:
    for name in run.nodes:
        if lost := tuple(full_name(pod) for pod in to_evict(pods_on(run.api, name)) if not controller_of(pod)):
            cause = f"{len(lost)} of the pods on {name} have no controller, so nothing would start them again"
            fix = "move or delete them, or add --ignore-preflight-errors=UnmanagedPods"
            yield Problem(code="UnmanagedPods", cause=cause, fix=fix, detail=lost)


def _cordon(run: MaintenanceRun) -> None:
    """A cordon that is there already is someone else's, and keeps its reason or lack of one."""
    change = cordon.patch(cordoned=True, why=run.request.reason)
    for name in (name for name, node in run.nodes.items() if not cordon.is_cordoned(node)):
        run.changes.act(f"cordon {name}", partial(run.api.patch, path("Node", name), change))


def _drain(run: MaintenanceRun) -> None:
    if busy := [name for name in run.nodes if to_evict(pods_on(run.api, name))]:
        run.changes.act(f"drain {', '.join(busy)}", partial(drain, run.api, busy, run.request.timeout))


def _uncordon(run: MaintenanceRun) -> None:
    for name, node in run.nodes.items():
        held = cordon.reason(node)
        if held == run.request.reason if run.request.reason else cordon.is_cordoned(node) or held:
            change = cordon.patch(cordoned=False)
            run.changes.act(f"uncordon {name}", partial(run.api.patch, path("Node", name), change))


def _taint(run: MaintenanceRun) -> None:
    def changed(node: Json | None) -> Json | None:
        return node and nodes.with_taints(node, run.request.added, run.request.removed)

    for name in (name for name, node in run.nodes.items() if changed(node) != node):
        run.changes.act(f"change the taints of {name}", partial(run.api.update, path("Node", name), changed))


DRAIN = Workflow[MaintenanceRun](
    name="node drain",
    phases=(
        Phase(
            name="preflight",
            help="Check that every pod has a controller",
            run=lambda run: run.report.require(_unmanaged(run)),
        ),
        Phase(name="cordon", help="Keep new pods off the Nodes", run=_cordon, after=("preflight",)),
        Phase(
            name="drain",
            help="Evict their pods as the budgets allow, and wait for their end",
            run=_drain,
            after=("cordon",),
        ),
    ),
)
UNCORDON = Workflow[MaintenanceRun](
    name="node uncordon", phases=(Phase(name="uncordon", help="Let pods onto the Nodes", run=_uncordon),)
)
TAINT = Workflow[MaintenanceRun](
    name="node taint", phases=(Phase(name="taint", help="Add and remove the taints", run=_taint),)
)
