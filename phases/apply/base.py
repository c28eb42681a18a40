"""What the commands that change a running node share: its past, its journal, its turn, and the way back."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from joinctl.cluster import control_planes
from joinctl.cluster.api import Api, path
from joinctl.components import duplicates, mounters
from joinctl.components.probes import Probes
from joinctl.config.control_plane import API_SERVER
from joinctl.config.load import Configuration
from joinctl.drift import adoption, duplicate, upgrading
from joinctl.drift.api_server import ApiServer
from joinctl.drift.pending import Pending
from joinctl.engine import events
from joinctl.engine.graph import Selection
from joinctl.engine.journal import Journal
from joinctl.engine.wants import Json, Want
from joinctl.errors import JoinctlError, PreflightError, Problem
from joinctl.inputs import stored_settings as live
from joinctl.inputs.cluster import reachable
from joinctl.inputs.component_files import ComponentFiles
from joinctl.inputs.installed import read_installed
from joinctl.kubelet.flags import Flag
from joinctl.machine import Machine
from joinctl.node import conflicts
from joinctl.node.facts import HostFacts
from joinctl.node.installed import Installed
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import revisions
from joinctl.phases.apply import way_back
from joinctl.phases.apply.guards import Guards
from joinctl.phases.apply.objects import Objects
from joinctl.phases.apply.rollout import Rollout
from joinctl.phases.apply.turn import Turn
from joinctl.phases.common.files import GUESSED
from joinctl.phases.common.node_run import NodeRun
from joinctl.phases.common.run import once


@dataclass(frozen=True, kw_only=True)
class ChangeOptions:
    kubeconfig: Path | None = None  # Other credentials than the node's own.
    overwrite: bool = False
    drop_adopted: bool = False
    confirm: Callable[[Sequence[Pending], Json], None]


class ChangeRun(NodeRun):
    def __init__(
        self,
        command: str,
        configuration: Configuration,
        selection: Selection,
        machine: Machine,
        options: ChangeOptions,
        *,
        kubelet_flags: tuple[Flag, ...] = (),
        ignored: Iterable[str] = (),
    ) -> None:
        self.workflow = adoption.workflow_of(read_installed(machine))
        super().__init__(
            configuration, selection, machine, kubelet_flags=kubelet_flags, ignored=ignored, command=command
        )
        self.options = options

    def check_machine(self) -> None:
        self.report.require(self.machine.check_root())
        installed = self.installed
        if damage := installed.damage("UnreadableRecord"):
            raise JoinctlError(*damage)
        for found in (conflicts.half_reset, conflicts.not_set_up, conflicts.moved, self._copied):
            if problems := list(found(installed)):
                raise PreflightError(*problems)

    def confirm(self, items: Sequence[Pending]) -> None:
        self.options.confirm(items, self.report.result)

    def refuse_other_job(self) -> None:
        """A renewal, an upgrade and an apply cannot finish each other's steps."""
        notes = self.journal.notes
        jobs = {notes.get("job"), self.changes.command}
        if "steps" in notes and len(jobs) > 1 and jobs & {"renew", "upgrade"}:
            raise PreflightError(conflicts.UNFINISHED_CHANGE)

    def begin(self) -> None:
        """From here on every change goes through the journal, and a failure takes all of them back."""
        self.refuse_other_job()
        self.journal.notes["job"], self.changes.journal = self.changes.command, self.journal
        self.changes.on_failure(self.turn.end)
        self.changes.on_failure(self._undo)

    def commit(self) -> None:
        """The journal becomes what `rollback` reads, with a digest of each file by which it sees a later edit."""
        self.restart_mounters(self.journal.before())
        if self.rollout.steps or self.api_changes.noted or self.journal.before():
            files = (want.path for want in self.journal.before() if want.path != self.layout.remembered)
            after = {str(file): fingerprint(self.changes.read(file)) for file in files}
            self.journal.note(after=after, steps=self.rollout.steps)
            self.journal.close(keep_as=self.layout.last_change)
        self.journal.close()
        self.record_files()
        self.turn.end()

    def record_files(self) -> None:
        """Keeps the content that works, and tells the other control planes which encryption keys this one has."""
        self.guards.files.record(serving := self.rollout.serving())
        if API_SERVER in serving and (api := self.connect()):
            server = ApiServer(
                self.guards.files.static_pod(API_SERVER).manifest(), self.guards.files.as_started(API_SERVER)
            )
            control_planes.report_keys(api, self.installed.name, server)

    def restart_mounters(self, replaced: Sequence[Want]) -> None:
        """Other static pods, such as kube-vip, have read admin.conf or a certificate once."""
        paths, runtime = [want.path for want in replaced], self.guards.files.runtime
        mounters.restart(mounters.find(self.machine, runtime, self.installed, paths), self.changes)

    def check_restarts(self, pods: Mapping[str, Json]) -> None:
        """Refuses, before anything changes, what would keep these pods from running as they are given."""
        self.preflight.refuse(duplicate.problems(duplicates.find(self.machine), pods))
        for component, pod in pods.items():
            self.guards.check(component, pod)

    def connect(self) -> Api | None:
        return reachable(self.machine, self.options.kubeconfig)

    @once
    def api(self) -> Api | None:
        """As the run found it."""
        return self.connect()

    @once
    def live_node(self) -> Json | None:
        return self.api.get(path("Node", self.installed.name)) if self.api else None

    @once
    def stored(self) -> ClusterSettings:
        """The cluster's settings, or while it cannot be asked, the copy that the node remembers."""
        remembered, _ = self.installed.remembered, self.planned_from
        if found := (self.api and live.stored(self.api)) or (remembered and remembered.settings):
            return found
        raise PreflightError(replace(GUESSED, fix="bring the API server back; after `joinctl adopt` this needs none"))

    @once
    def planned_from(self) -> dict[str, Json]:
        """The shared ConfigMaps, by name, read just before the settings in them."""
        return self.shared_config_maps(self.api)

    def shared_config_maps(self, api: Api | None) -> dict[str, Json]:
        names = revisions.PLANNED_FROM if self.installed.is_control_plane else revisions.SHARED[:1]
        return {name: found for name in names if api and (found := api.get(path("ConfigMap", name, "kube-system")))}

    @once
    def settings_followed(self) -> ClusterSettings:
        env_file = self.changes.read(self.layout.kubelet_flags) or b""
        return upgrading.settings_followed(self.installed, self.stored, self.live_node, env_file)

    @once
    def earlier(self) -> NodeSpec:
        """What the node was asked to be until now."""
        installed = self.installed
        if installed.remembered:
            return installed.remembered.spec.at(installed.endpoint, installed.name)
        return adoption.spec_of(installed, self.layout, self.changes.read, self.live_node)

    @once
    def spec(self) -> NodeSpec:
        return self.earlier

    @once
    def settings(self) -> ClusterSettings:
        return self.stored

    @once
    def host(self) -> HostFacts:
        """The pods keep the proxy variables that they were given, whatever this shell has."""
        remembered = self.installed.remembered
        proxies = remembered.proxy_environment if remembered else adoption.proxy_environment(self.installed)
        return replace(self.machine.facts(self.spec, self._kubelet_version), proxy_environment=proxies)

    @once
    def journal(self) -> Journal:
        """One that a killed phase left is of no use any more."""
        journal = Journal(self.layout.journal, self.machine.disk)
        if "steps" not in journal.notes:
            self.changes.unless_dry_run(journal.close)
        return journal

    @once
    def rollout(self) -> Rollout:
        guards, timeout = self.guards, self.spec.timeouts.kubernetes_api_call
        working = Probes(self.machine, self.installed.name, timeout, self.report.ignored.__contains__)
        parts = (
            self.machine,
            self.rollout_timeout,
            self.kubelet.timeouts.kubelet_health_check,
            self.changes,
            self.journal,
            guards,
            working,
        )
        return Rollout(self.installed, guards.files.runtime, *parts)

    @property
    def rollout_timeout(self) -> float:
        return self.spec.timeouts.control_plane_component_health_check

    @once
    def guards(self) -> Guards:
        files = ComponentFiles(self.machine, self.machine.runtime(self.node.cri_socket), self.installed.name)
        return Guards(files, self.changes.read, self.report, self.connect)

    @once
    def api_changes(self) -> Objects:
        timeouts = (self.spec.timeouts.kubernetes_api_call, self.rollout_timeout)
        return Objects(
            self.machine.clock, self.connect, self.changes, self.journal, *timeouts, lambda: self.planned_from
        )

    @once
    def turn(self) -> Turn:
        return Turn(self.machine.clock, self.connect, self.installed.name)

    def _copied(self, installed: Installed) -> Iterable[Problem]:
        return conflicts.copied(installed, self.live_node)

    def _undo(self) -> None:
        if self.changes.count and "steps" in self.journal.notes and not self.changes.dry_run:
            events.note("putting back what was there")
            if self.turn.is_lost:
                self.turn.take()
            way_back.take(self)
            self.report.result["rolledBack"] = True
            events.note(f"this node is as it was before{', but for those' if 'kept' in self.report.result else ''}")


def fingerprint(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()
