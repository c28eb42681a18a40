"""One removal of another machine: observe, decide, ask, and say what is left to do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from joinctl.change import guards
from joinctl.change.decide import remove
from joinctl.change.decide.remove import Removal
from joinctl.change.roster import Roster
from joinctl.cluster.api import Api
from joinctl.engine.graph import Selection
from joinctl.errors import DeadlineError, PreflightError, Problem
from joinctl.etcd import removal as etcd_removal
from joinctl.inputs import observe
from joinctl.inputs.cluster import connect, connect_etcd, connect_soon
from joinctl.inputs.roster import read_roster
from joinctl.machine import Machine
from joinctl.node.installed import Installed
from joinctl.phases.change.lease import Lease
from joinctl.phases.common.run import Run


@dataclass(frozen=True, kw_only=True)
class RemovalRequest:
    name: str
    timeout: float  # For the drain.
    kubeconfig: Path | None = None
    dry_run: bool = False
    ignored: tuple[str, ...] = ()


class RemovalRun(Run):
    """It keeps no journal. The Node goes last, so a second run finds in the cluster what is left."""

    installed: Installed
    api: Api
    roster: Roster
    removal: Removal

    def __init__(
        self, request: RemovalRequest, selection: Selection, machine: Machine, confirm: Callable[[str], None]
    ) -> None:
        """`confirm` shows the text, and raises unless the operator agrees."""
        super().__init__("node remove", selection, machine, dry_run=request.dry_run, ignored=request.ignored)
        self.request, self._confirm = request, confirm
        self.lease = Lease(machine.clock, partial(connect, machine, request.kubeconfig))
        self.changes.on_failure(self.lease.release)

    def start(self) -> None:
        observed = observe.live(self.machine, self.request.kubeconfig)
        self.installed = observed.installed
        guards.check_node(observed, self.report)
        self.report.result["node"] = {"name": self.installed.name, "controlPlane": self.installed.is_control_plane}
        if not self.installed.is_control_plane:
            cause, fix = "this machine is a worker", f"run `joinctl node remove {self.request.name}` on a control plane"
            raise PreflightError(Problem(code="NotAControlPlane", cause=cause, fix=fix))
        self._decide()
        self.report.result["alreadyDone"] = self.removal.is_done
        self.report.result["removed"] = None if self.removal.is_done else remove.as_json(self.removal)
        if not self.removal.is_done:
            self._confirm(remove.as_text(self.removal))

    def take_lease(self) -> None:
        """The drain may have taken minutes, so it decides again. Nothing goes that was not agreed to."""
        earlier, agreed = self.removal, {each.id for each in self.removal.members}
        self.lease.take(self.installed.name)
        self._decide()
        if self.removal.uid not in ("", earlier.uid) or any(each.id not in agreed for each in self.removal.members):
            cause = f"{earlier.name} has joined again meanwhile"
            raise PreflightError(Problem(code="ChangedMeanwhile", cause=cause, fix="run the same command again"))

    def finish(self) -> None:
        self.lease.release()
        name = self.request.name
        if self.report.result["alreadyDone"]:
            self.report.text = f"{name} is not in the cluster, so there is nothing to remove."
        elif "delete-node" in self.selection.chosen and not self.changes.dry_run:
            when = "If it still runs" if self.removal.is_alive else "Before it is used again"
            lines = [
                f"{name} is out of the cluster. {when}, run `joinctl reset` on it: it keeps its credentials, and its "
                "kubelet would register again at its next start."
            ]
            if self.report.result["removed"]["controlPlane"]:
                lines.append("Take it out of the load balancer or the DNS name in front of the API servers.")
            self.report.text = "\n".join(lines)

    def _decide(self) -> None:
        try:
            self.api = connect_soon(self.machine, self.request.kubeconfig)
        except DeadlineError:
            if self.installed.etcd:  # The likeliest cause, with a machine down, is that etcd has no quorum.
                etcd_removal.agreed_members(connect_etcd(self.machine, self.installed), self.machine.clock)
            raise
        self.roster = read_roster(self.machine, self.installed, self.api, self.request.name)
        self.removal = remove.decide(self.roster, self.request.name, self.report)
