"""Starts the kubelet and, through it, a control plane of which nothing runs yet."""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from joinctl.components.component import FIRST_START
from joinctl.components.kubelet import Kubelet
from joinctl.components.static_pod import SETTLES, StaticPod
from joinctl.components.waits import CrashWatch, wait_until_serving
from joinctl.config.control_plane import API_SERVER, COMPONENTS, MANAGER, PODS, SCHEDULER
from joinctl.config.model import Timeouts
from joinctl.engine.changes import Changes
from joinctl.engine.graph import Condition
from joinctl.engine.unfinished import UnfinishedRun
from joinctl.host.crashes import NO_CGROUP
from joinctl.host.cri import CriError, Runtime
from joinctl.machine import Machine
from joinctl.node import extra_pods
from joinctl.phases.common.start_order import StartOrder

_NEEDS = {API_SERVER: "etcd", MANAGER: API_SERVER, SCHEDULER: API_SERVER}
HAS_EXTRA_PODS = Condition[Any](
    "with such pods, unless the kubelet is not started",
    lambda run: run.has_node and bool(extra_pods.files(run.spec)) and "register" not in run.selection.skipped,
)


class KubeletService:
    """With `unfinished`, a second try leaves alone a kubelet that the first one started."""

    def __init__(
        self,
        machine: Machine,
        changes: Changes,
        node: str,
        runtime: Runtime,
        timeouts: Timeouts,
        unfinished: UnfinishedRun | None = None,
        order: StartOrder | None = None,
    ) -> None:
        self.machine, self.layout, self.changes, self.timeouts = machine, machine.layout, changes, timeouts
        self._node, self._unfinished, self._runtime, self._order = node, unfinished, runtime, order
        self.kubelet = Kubelet(machine)
        self.crashes = CrashWatch(self.kubelet)

    def restart(self) -> None:
        record = self._unfinished
        self.changes.need(self.layout.kubelet_config, "kubelet-config")

        def start() -> None:
            self.kubelet.provide_serving_certificate(self._node)
            self.kubelet.restart()
            if record:
                record.set("kubeletStarted", self._start_mark())

        # A restart in the midst of making a pod's sandbox can leave its name reserved, and the pod unable to start.
        if not (record and (mark := record.get("kubeletStarted")) and mark == self._start_mark()):
            if record:  # After a failure a restart is wanted: it ends the kubelet's back-off.
                self.changes.on_failure(partial(record.set, "kubeletStarted", ""))
            self.changes.act("restart the kubelet", start)
        self.changes.unless_dry_run(self._wait)
        self.crashes.at_each_look = self.retry_stalled

    def start_if_stopped(self) -> None:
        if self.kubelet.is_stopped():
            self.changes.act("start the kubelet", self.kubelet.restart, begins=False)
            self.changes.unless_dry_run(self._wait)

    def pod(self, name: str) -> StaticPod:
        pod = StaticPod(self.machine, self._runtime, name, self._node, FIRST_START)
        pod.logged_since = self.kubelet.since
        return pod

    def watch(self, *names: str) -> None:
        """Counts these static pods' crashes from now on."""
        known = {each.name: each for each in self.crashes.watched}
        for pod in (self.pod(name) for name in names if name not in known):
            known[pod.name], pod.needs = pod, known.get(_NEEDS.get(pod.name, ""))
            self.crashes.watched.append(pod)

    def wait_for_pods(self, names: Sequence[str] = COMPONENTS, *, ready: bool = True) -> None:
        """The others fail when etcd does, so it is the first suspect. Unless they must be `ready`, any answer does."""
        present = [name for name in ("etcd", *names) if self.machine.disk.exists(self.layout.manifest(name))]
        self.watch(*present)
        pods = [self.pod(name) for name in present if name in names]
        for pod in () if ready else pods:
            pod.statuses = range(600)
        wait_until_serving(pods, self.timeouts.control_plane_component_health_check, self.crashes)

    def wait_for_control_plane(self, written_by: str) -> None:
        self.changes.need(self.layout.manifest(API_SERVER), written_by)
        if self._order and self._order.held:
            self.wait_for_pods([API_SERVER], ready=False)
            self._order.release()
        self.changes.unless_dry_run(self.wait_for_pods)

    def wait_for_extra_pods(self, names: Collection[str]) -> None:
        """They have no health check, so each has to stay up for a moment."""
        pods = [self.pod(name) for name in names]
        for pod in pods:
            self.changes.need(self.layout.manifest(pod.name), "kubelet-config")
            pod.settles = SETTLES
        self.changes.unless_dry_run(
            partial(wait_until_serving, pods, self.timeouts.control_plane_component_health_check)
        )

    def _wait(self) -> None:
        wait_until_serving([Kubelet(self.machine)], self.timeouts.kubelet_health_check, self.crashes)
        self.kubelet.sync_serving_certificate()

    def retry_stalled(self) -> None:
        """A kubelet that failed to make a pod's cgroup tries again in 10 to 15 s, and a new one at once.

        None is restarted while other pods start. One restart is all, since a fault that lasts is no race.
        """
        with suppress(CriError):
            pods = [self.pod(name) for name in PODS if self.machine.disk.exists(self.layout.manifest(name))]
            absent = [pod for pod in pods if not any(each.running or each.exited for each in pod.containers())]
            log = self.machine.systemd.journal("kubelet", self.kubelet.since) if absent else []
            if absent and all(any(NO_CGROUP in line and f"/{pod.pod_name}" in line for line in log) for pod in absent):
                self.crashes.at_each_look, names = lambda: None, ", ".join(pod.name for pod in absent)
                self.changes.act(
                    f"restart the kubelet, which failed to make a cgroup for {names}", self.kubelet.restart
                )

    def _start_mark(self) -> str:
        """Stays the same for as long as this kubelet process runs, and all that it read at its start is unchanged."""
        unit, layout = self.machine.systemd.show("kubelet", "InvocationID", "SubState", "NeedDaemonReload"), self.layout
        read = (layout.kubelet_config, layout.instance_config, layout.kubeconfig("kubelet"))
        settings = self.machine.kubelet_unit.settings()
        facts = (unit, [self.changes.read(file) for file in read], settings.config, settings.command)
        return hashlib.sha256(repr(facts).encode()).hexdigest() if unit["SubState"] == "running" else ""
