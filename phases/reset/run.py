"""The state of one reset."""

from contextlib import suppress
from pathlib import Path

from joinctl.agentless.inventory import Inventory
from joinctl.config.model import ResetConfiguration
from joinctl.engine.graph import Selection
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.node.installed import Installed
from joinctl.phases.common.run import Run, once
from joinctl.phases.reset import remains
from joinctl.phases.reset.cleanup import Cleanup
from joinctl.phases.reset.etcd import Leaver
from joinctl.phases.reset.node import OwnNode


class ResetRun(Run):
    def __init__(
        self,
        config: ResetConfiguration,
        selection: Selection,
        machine: Machine,
        *,
        kubeconfig: Path | None = None,
        delete_node: bool = False,
        inventory: Inventory | None = None,
    ) -> None:
        """`inventory` is that of a control plane without an agent, if this reset is about one."""
        super().__init__("reset", selection, machine, dry_run=config.dry_run, ignored=config.ignore_preflight_errors)
        self.delete_node, self.inventory, self._timeouts = delete_node, inventory, config.timeouts
        self.has_node = not inventory or (not inventory.home.data_dir and self.layout.kubeconfig("kubelet").exists())
        self.cleanup = Cleanup(config, machine, self.changes)
        self._kubeconfig = kubeconfig or self.layout.kubeconfig("admin")

    def start(self) -> None:
        def mark() -> None:
            with suppress(JoinctlError):  # A full disk must not stand in the way of emptying it.
                self.unfinished.set("reset", True)

        if self.has_node and "cleanup-node" in self.selection.chosen and self.installed.is_node:
            self.changes.before_first = mark

    def result(self) -> Json:
        return self.report.result | {
            "node": {"name": name} if (name := self.has_node and self.installed.name) else None
        }

    def notices(self) -> list[str]:
        """What the question has to name. It comes before the lock, so nothing that is read here is kept."""
        installed, chosen = read_installed(self.machine, self.cleanup.certificates_dir), self.selection.chosen
        deleted: list[Path] = []
        with suppress(JoinctlError):  # Preflight will say that this user is not root.
            if installed.etcd and "remove-etcd-member" in chosen:
                deleted += remains.moved_aside(installed.etcd)
            if "cleanup-node" in chosen:
                deleted += [*remains.secret_files(self.layout), *remains.kubelet_state(self.layout)]
                return [*(f"It also deletes {path}" for path in deleted), *self.cleanup.kept(installed)]
        return [f"It also deletes {path}" for path in deleted]

    @property
    def agentless(self) -> Inventory:
        assert self.inventory
        return self.inventory

    @once
    def installed(self) -> Installed:
        return read_installed(self.machine, self.cleanup.certificates_dir)

    @once
    def own_node(self) -> OwnNode:
        return OwnNode(self.installed, self._kubeconfig, self._timeouts.kubernetes_api_call)

    @once
    def leaver(self) -> Leaver:
        is_learner = self.unfinished.get("etcd") == "learner"
        return Leaver(self.own_node, self.machine, self._timeouts, self.changes, self.report, is_learner)
