"""The phases that write one part of the plan: a certificate, a kubeconfig, a static pod or the kubelet's files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from joinctl.config.control_plane import API_SERVER
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Json
from joinctl.errors import InputError
from joinctl.machine import Machine
from joinctl.node import compare, conflicts
from joinctl.node.installed import Installed
from joinctl.node.plan import KUBELET, NodePlan
from joinctl.phases.common.phase_record import PhaseRecord
from joinctl.phases.common.report import Report
from joinctl.phases.common.start_order import StartOrder


@dataclass(frozen=True)
class NodeFiles:
    machine: Machine
    plan: NodePlan
    installed: Installed
    changes: Changes
    report: Report
    reissue: Callable[[Path], bool]
    record: PhaseRecord | None = None  # For a phase that is run alone on a node that remembers.
    order: StartOrder | None = None

    def write(self, *parts: str, plan: NodePlan | None = None) -> None:
        plan = plan or self.plan
        for part in parts:
            if part in plan.problems:
                self.report.require(plan.problems[part], InputError)
                guessed = [conflicts.GUESSED] if plan.settings.guessed else []
                self.report.require([*guessed, *compare.downgrades(plan, self.installed, [part])])
            if part == "kube-apiserver" and self.installed.has_run and (running := self.installed.pods.get(part)):
                self.keep_keys(plan, running)
            if self.record and part in compare.components(plan):
                self.record.note(plan, part)
            wants = compare.wanted(plan, part, self.changes.read, self.reissue)
            if not (self.order and self.order.holds_back(part, wants)):
                self.changes.apply(*wants)
            if part == KUBELET:
                self.machine.kubelet_unit.reload(self.changes)
                self.write(*plan.extra_pods, plan=plan)

    def keep_keys(self, plan: NodePlan, running: Json) -> None:
        """Refuses to take from the `running` API server a key or an issuer that it has used.

        Whoever runs phases orders the control planes, so the others are not looked at.
        """
        from joinctl.change.api_server import ApiServer
        from joinctl.change.stranding import Stranding
        from joinctl.inputs.observer import Observer

        is_pod = plan.host.has_kubelet
        now, then = (ApiServer(pod, self.changes.read, is_pod) for pod in (running, plan.pods[API_SERVER]))
        observer = Observer(self.machine, replace(self.installed, pods={API_SERVER: running}))
        self.report.require(Stranding(now, then, observer, has_peers=False).problems())
