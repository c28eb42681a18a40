"""From what was asked to a node's plan, for every workflow that has one."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from joinctl.change import planning
from joinctl.cluster.objects import ApiObjects
from joinctl.config.load import Configuration
from joinctl.config.model import NodeRegistration
from joinctl.engine.graph import Selection
from joinctl.engine.journal import Journal
from joinctl.engine.journal_record import Notes
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, PreflightError
from joinctl.host import called
from joinctl.inputs.component_files import ComponentFiles
from joinctl.inputs.installed import read_installed
from joinctl.inputs.patch_folder import read_patches
from joinctl.kubelet.flags import Flag
from joinctl.machine import Machine
from joinctl.node import compare, conflicts
from joinctl.node.facts import HostFacts
from joinctl.node.installed import Installed
from joinctl.node.plan import EtcdMembers, NodePlan, registration_of
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec, Workflow, settings_of
from joinctl.patching import PatchSet
from joinctl.phases.common import reporting
from joinctl.phases.common.files import NodeFiles
from joinctl.phases.common.kubelet import KubeletService
from joinctl.phases.common.node_object import NodeObject
from joinctl.phases.common.phase_record import PhaseRecord
from joinctl.phases.common.preflight import Preflight
from joinctl.phases.common.run import Run, once
from joinctl.phases.common.start_order import StartOrder
from joinctl.pki import keys
from joinctl.releases.table import NEWEST
from joinctl.versions import Version


class NodeRun(Run):
    workflow: Workflow
    has_node = True  # False for a control plane that runs without a kubelet.

    def __init__(
        self,
        configuration: Configuration,
        selection: Selection,
        machine: Machine,
        *,
        kubelet_flags: tuple[Flag, ...] = (),
        ignored: Iterable[str] = (),
        command: str = "",
    ) -> None:
        self.configuration, self.kubelet_flags = configuration, kubelet_flags
        self._asked = asked = settings_of(configuration, self.workflow)
        ignored = (*ignored, *asked.node_registration.ignore_preflight_errors)
        super().__init__(command or self.workflow, selection, machine, dry_run=asked.dry_run, ignored=ignored)

    def check_input(self) -> None:
        planning.check_input(
            self.configuration, self.patches, self.workflow, self.kubelet_flags, self.version, self.report
        )

    def start(self) -> None:
        is_control_plane = self.workflow == "init" or self.configuration.join.control_plane is not None
        if is_control_plane and self.selection.whole and not os.path.lexists(self.layout.kubeconfig("admin")):
            # A join has yet to learn the cluster's algorithm, so there this is the default, and a guess.
            keys.make_ahead(self.configuration.cluster.encryption_algorithm, keys.NEEDED_BY[self.workflow])
        self.check_input()
        self.unfinished.get("workflow")  # Refuses a record that it cannot read.
        if self.selection.whole:
            self.changes.before_first = partial(self.unfinished.set, "workflow", self.workflow)
        elif self.installed.has_run and self.has_node:
            self.report.require(self.installed.damage("UnreadableRecord"), JoinctlError)
            if "etcd-join" not in self.selection.chosen:  # A member that has got its vote must keep its manifest.
                self._keep_journal(" ".join([self.workflow, *sorted(self.selection.chosen)]))

    def finish(self) -> None:
        begun = self.unfinished.get("workflow")
        if self.selection.whole and begun and not self.report.result.get("alreadyDone"):
            self.changes.unless_dry_run(self.remember)
        if self._phase_record:
            self.changes.unless_dry_run(self._phase_record.store)
        if self.selection.whole or not begun:
            self.unfinished.close()
        if self.changes.journal:
            self.changes.unless_dry_run(self.changes.journal.close)

    def result(self) -> Json:
        known = {"name": self.node.name, "controlPlane": self.spec.control_plane} if "host" in vars(self) else {}
        node = known | self.report.result.get("node", {})
        return self.report.result | {"node": node if self.has_node and node else None}

    # What goes into the plan.

    @once
    def installed(self) -> Installed:
        """As the run found it."""
        return read_installed(self.machine, self.configuration.cluster.certificates_dir)

    @once
    def spec(self) -> NodeSpec:
        """A phase that is run alone is about the node as it is, so it starts from what that remembers.

        Under the name kubeadm, a --config says all: callers such as kubespray remove the last patch by naming none.
        """
        asked = NodeSpec.of(self.configuration, self.workflow, self.kubelet_flags, self.patches)
        asked, installed = replace(asked, marked="mark-control-plane" not in self.selection.skipped), self.installed
        if self.selection.whole:
            return asked
        if installed.remembered:
            asked = asked.over(installed.remembered.spec, self.configuration)
        if self.configuration.kinds and called.as_kubeadm():
            asked = replace(asked, patches=self.patches)
        asked = replace(asked, control_plane=asked.control_plane or "kube-apiserver" in installed.pods)
        return asked.at(installed.endpoint, installed.name) if installed.has_run or installed.name else asked

    @once
    def host(self) -> HostFacts:
        """The pods of a node that is set up keep the proxy variables that they were given, whatever this shell has."""
        found, remembered = self.machine.facts(self.spec, self._kubelet_version), self.installed.remembered
        keeps = remembered and not self.selection.whole and not found.proxy_environment
        return replace(found, proxy_environment=remembered.proxy_environment) if remembered and keeps else found

    @once
    def settings(self) -> ClusterSettings:
        raise NotImplementedError

    @once
    def version(self) -> Version:
        """The cluster's, as far as it can be known without asking the cluster."""
        return self.expected_version()

    def expected_version(self) -> Version:
        return self._kubelet_version or NEWEST

    @once
    def plan(self) -> NodePlan:
        return self.planned()

    def planned(self, members: EtcdMembers | None = None) -> NodePlan:
        """Anew, for a phase that knows more than `plan` did: whether the CA came with its key, or etcd's members."""
        host = planning.with_ca(self.host, self.settings, self.changes.read)
        spec = replace(self.spec, adopted=planning.kept_edits(self.spec, self.installed, host))
        return planning.planned(
            spec, self.settings, host, members or compare.members_of(self.installed, self.settings), self.report
        )

    @property
    def node(self) -> NodeRegistration:
        return registration_of(self.spec, self.host)

    # What carries it out.

    @once
    def objects(self) -> ApiObjects:
        raise NotImplementedError

    @once
    def preflight(self) -> Preflight:
        return Preflight(
            self.machine,
            self.spec,
            lambda: self.host,
            self.installed,
            self.version,
            self.selection,
            self.changes,
            self.report,
        )

    @once
    def files(self) -> NodeFiles:
        """A certificate that an unfinished try of this job issued may be for the name or address that it failed on."""
        resuming = self.selection.whole and self.installed.unfinished == self.workflow
        return NodeFiles(
            self.machine,
            self.plan,
            self.installed,
            self.changes,
            self.report,
            lambda _: resuming,
            self._phase_record,
            self._start_order,
        )

    @once
    def kubelet(self) -> KubeletService:
        unfinished = self.unfinished if self.selection.whole else None
        return KubeletService(
            self.machine,
            self.changes,
            self.node.name,
            self.machine.runtime(self.node.cri_socket, timeout=3),
            self.spec.timeouts,
            unfinished,
            self._start_order,
        )

    @once
    def node_object(self) -> NodeObject:
        return NodeObject(self.plan, self.installed, self.objects, self.report, self.unfinished)

    @once
    def _start_order(self) -> StartOrder | None:
        waits = self.has_node and {"register", "wait-control-plane"} <= self.selection.chosen
        order = partial(StartOrder, self.machine, self.changes, has_roles=self.workflow == "join")
        return self.changes.unless_dry_run(order) if waits else None

    @once
    def _phase_record(self) -> PhaseRecord | None:
        remembered = None if self.selection.whole or not self.has_node else self.installed.remembered
        return PhaseRecord(self.machine, self.installed, remembered) if remembered else None

    @once
    def patches(self) -> PatchSet:
        folder = self._asked.patches.directory
        return read_patches(Path(folder)) if folder else PatchSet()

    @once
    def _kubelet_version(self) -> Version | None:
        return self.machine.kubelet_version()

    def _keep_journal(self, job: str) -> None:
        """A phase that fails on a live node puts back the files that it, or a killed try of it, has replaced."""
        journal = Journal(self.layout.journal, self.machine.disk)
        if journal.notes.is_change:
            raise PreflightError(conflicts.UNFINISHED_CHANGE)
        if journal.notes.job != job:
            self.changes.unless_dry_run(journal.close)
        journal.note(Notes(job=job), at_once=False)
        self.changes.journal = journal
        self.changes.on_failure(partial(self.changes.put_back, journal))

    def remember(self, plan: NodePlan | None = None) -> None:
        installed = read_installed(self.machine, self.settings.configuration.certificates_dir)
        if installed.pins:
            planned = plan or self.planned(self.etcd_members(installed))
            self.machine.disk.make(compare.remember(planned, installed).file(self.layout.remembered))
            files = ComponentFiles(self.machine, self.machine.runtime(self.node.cri_socket), planned.name)
            files.record(compare.components(planned) if self.has_node else ())
            if "node_object" in vars(self) and self.node_object.uid:
                reporting.publish(self.machine, installed, self.objects.connect)

    def etcd_members(self, installed: Installed) -> EtcdMembers:
        return compare.members_of(installed, self.settings)
