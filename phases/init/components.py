"""How a new control plane's components are run: here as static pods, and with --disable-agent as host processes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from joinctl.cluster import join_commands
from joinctl.host import called
from joinctl.node.plan import NodePlan
from joinctl.phases.common.kubelet import KubeletService
from joinctl.phases.common.preflight import Preflight
from joinctl.phases.init import preflight
from joinctl.phases.init.admin import Admin
from joinctl.phases.init.options import InitOptions


class Components(Protocol):
    def check(self) -> None:
        """All that can be checked before the first change."""

    def start(self) -> None: ...

    def wait(self) -> None:
        """Until they are healthy."""

    def summary(self, commands: dict[str, str], uploaded: bool) -> str:
        """What the operator is to do next. It removes from `commands` any that could not work."""


@dataclass(frozen=True)
class StaticPods:
    preflight: Preflight
    plan: Callable[[], NodePlan]
    kubelet: Callable[[], KubeletService]
    admin: Admin
    options: InitOptions

    def check(self) -> None:
        own = preflight.stop_if_done(self.preflight, self.plan, self.kubelet, self.admin)
        preflight.check(self.preflight, self.plan(), self.options, own=own)

    def start(self) -> None:
        layout, changes, selection = self.preflight.machine.layout, self.preflight.changes, self.preflight.selection
        credentials = layout.kubeconfig("kubelet")
        changes.need(layout.kubelet_config, "kubelet-config")
        if "kubelet-config" in selection.chosen and not selection.whole and not changes.read(credentials):
            # Scripts may call kubelet-start first. As under kubeadm, systemd retries until the rest is written.
            changes.act("restart the kubelet", self.kubelet().kubelet.restart)
        else:
            changes.need(credentials, "kubeconfig kubelet")
            self.kubelet().restart()

    def wait(self) -> None:
        self.kubelet().wait_for_control_plane("control-plane all")

    def summary(self, commands: dict[str, str], uploaded: bool) -> str:
        """Scripts take the workers' command from the last two lines, and under joinctl's name also from the first
        line that has one."""
        lay_out = join_commands.folded if called.as_kubeadm() else "  {}".format
        worker = lay_out(commands["worker"])
        up = f"The control plane is up. To use it:\n\n  export KUBECONFIG={self.admin.layout.kubeconfig('admin')}"
        workers = f"Install a pod network add-on. Then join workers with:\n\n{worker}"
        parts = [workers]
        if "controlPlane" in commands:
            when = "in the next two hours" if uploaded else "once they have the CAs and the service account key"
            planes = f"Join control planes, {when}, with:\n\n{lay_out(commands['controlPlane'])}"
            parts = [planes, workers] if called.as_kubeadm() else [workers, planes, f"Again, for workers:\n\n{worker}"]
        return "\n\n".join([up, join_commands.ASK_AGAIN, *parts])
