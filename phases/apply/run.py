"""The state of one apply, which is also that of a diff."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from joinctl.cluster.api import path
from joinctl.config.kinds import CLUSTER, INIT, JOIN, KUBELET, PROXY
from joinctl.drift import deltas, fixed, pending, showing
from joinctl.drift.deltas import Delta
from joinctl.drift.pending import Item
from joinctl.engine import disk, events
from joinctl.engine.wants import Json
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.node import compare
from joinctl.node.plan import NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import kubelet_config, revisions
from joinctl.phases.apply.base import ChangeRun
from joinctl.phases.common.run import once
from joinctl.validation import config
from joinctl.versions import Version


class ApplyRun(ChangeRun):
    def examine(self) -> list[Item]:
        """All that would change, once everything that could rule it out has been checked."""
        self.check_machine()
        self.check_input()
        self.report.require(self._check_documents(), InputError)
        self.preflight.check_input(self.plan)
        if refusals := list(fixed.problems(self.plan, self._before, self.installed, self.live_node)):
            raise InputError(*refusals)
        if not self.api:
            cause = "no API server answers, so the cluster's settings are those that this node remembers"
            events.warn([Problem(code="Unreachable", cause=cause, fix="see `joinctl doctor`")])
        objects = (*self.node_deltas(self.live_node), *self.cluster_deltas)
        return [*self.items, *(delta.item for delta in objects if delta.item)]

    def start(self) -> None:
        items = self.examine()
        if (edited := [item for item in items if item.edited]) and not self.options.overwrite:
            raise PreflightError(*map(showing.refusal, edited))
        self.confirm(items)
        self.report.result["alreadyDone"] = not (items or "steps" in self.journal.notes)
        self.begin()

    def finish(self) -> None:
        self.changes.then(self._store)

    def expected_version(self) -> Version:
        return self.stored.configuration.version

    @once
    def spec(self) -> NodeSpec:
        """A KubeletConfiguration is this node's own unless it is the cluster's, as with join and init."""
        given = self.configuration
        asked = NodeSpec.of(given, self.workflow, self._flags, self._patches)
        if KUBELET not in self._shared_kinds and self._is_own_kubelet:
            asked = replace(asked, kubelet=given.kubelet or {})
        elif self.workflow == "join":
            given = replace(given, kinds=given.kinds - {KUBELET})
        spec = asked.over(self.earlier, given)
        return replace(spec, adopted={}) if self.options.drop_adopted else spec

    @once
    def settings(self) -> ClusterSettings:
        """A version that is not spelt out is the cluster's."""
        given, stored, kinds = self.configuration, self.stored, self._shared_kinds
        cluster = given.cluster if CLUSTER in kinds else stored.configuration
        if not cluster.kubernetes_version.startswith("v"):
            cluster = replace(cluster, kubernetes_version=stored.configuration.kubernetes_version)
        kubelet = kubelet_config.shared(cluster, given.kubelet) if KUBELET in kinds else stored.kubelet
        proxy = given.proxy if PROXY in kinds else stored.proxy
        return ClusterSettings(configuration=cluster, kubelet=kubelet, proxy=proxy, given=given, from_file=kinds)

    @once
    def items(self) -> list[Item]:
        remembered, ours = self.installed.remembered, [want.path for want in self.journal.before()]
        last = self._plan_of(remembered.settings) if remembered else self._before
        return pending.on_disk(self.plan, last, self._written, self.changes.look, ours)

    @once
    def cluster_deltas(self) -> list[Delta]:
        return list(deltas.of_cluster(self.plan, self._before, datetime.now(timezone.utc)))

    def node_deltas(self, node: Json | None) -> list[Delta]:
        """What a killed apply had already given the Node counts as planned."""
        if node is None:
            return []
        remembered = self.installed.remembered
        last = remembered.node if remembered else self._before.kubelet.node
        given = [each.new for each in self.api_changes.noted if each.new["kind"] == "Node" and each.onto(node) == node]
        return list(deltas.of_node(self.plan, given[-1] if given else last, node))

    @once
    def followed(self) -> list[Json]:
        """The shared ConfigMaps that the plan was made from."""
        names, api = revisions.SHARED[: 1 + self.earlier.control_plane], self.api
        return [found for name in names if api and (found := api.get(path("ConfigMap", name, "kube-system")))]

    @once
    def _before(self) -> NodePlan:
        _ = self.followed
        return self._plan_of(self.stored)

    def _plan_of(self, settings: ClusterSettings) -> NodePlan:
        """Under what the node was asked until now. A patch that no longer fits must not keep it from being replaced."""
        host, members = self.plan.host, compare.members_of(self.installed, settings)
        found = plan(self.earlier, settings, host, members)
        return plan(self.earlier.unpatched(), settings, host, members) if found.failures else found

    @once
    def _written(self) -> dict[str, str]:
        """On a node that remembers nothing, whatever the cluster's settings do not explain is someone's own work."""
        if remembered := self.installed.remembered:
            return remembered.written
        edited = compare.differing_kubelet_files(self._before, self.changes.read)
        return {
            file: digest
            for file, digest in compare.written(self._before).items()
            if Path(file) in edited or Path(file).parent != self.layout.kubelet
        }

    @property
    def _is_own_kubelet(self) -> bool:
        kinds = self.configuration.kinds
        if kinds & {INIT, CLUSTER}:
            return self.workflow == "join" and JOIN in kinds
        return self.workflow == "join" or JOIN in kinds

    @once
    def _shared_kinds(self) -> frozenset[str]:
        """The file's documents that take the place of the cluster's."""
        kinds = {CLUSTER, PROXY, *([] if self._is_own_kubelet else [KUBELET])}
        return self.configuration.kinds & kinds if self.earlier.control_plane else frozenset()

    def _check_documents(self) -> Iterator[Problem]:
        given, own = self.configuration, INIT if self.workflow == "init" else JOIN
        if self.workflow == "join" and self._shared_kinds:
            yield from config.check(replace(given, init=type(given.init)()), "init", self.expected_version())
        used = {own, *self._shared_kinds, *([KUBELET] if self._is_own_kubelet else [])}
        if unused := sorted(given.kinds & {INIT, JOIN, CLUSTER, KUBELET, PROXY} - used):
            events.note(f"not for this node, and passed over: {', '.join(unused)}")
        pins = given.join.discovery.bootstrap_token.ca_cert_hashes if given.join.discovery.bootstrap_token else ()
        if own == JOIN and pins and self.installed.pins.isdisjoint(map(str.lower, pins)):
            cause = "the cluster's CA cannot change on a running node: everything in the cluster trusts it"
            source: Source | None = given.locate(JOIN, "discovery")
            yield Problem(code="NotLive", cause=cause, fix="check that this file is for this cluster", source=source)

    def _store(self) -> None:
        """A file whose phase was skipped is remembered as it was written before, and so stays a difference."""
        plan, layout = self.plan, self.layout
        left = compare.compare(plan, self.changes.look, compare.components(plan))
        waiting = {str(change.want.path) for changes in left.values() for change in changes}
        record = compare.remember(plan, self.installed)
        record = replace(record, written=record.written | {file: self._written.get(file, "") for file in waiting})
        left_out = self.changes.command == "apply" and "node" not in self.selection.chosen
        if self.installed.remembered and (left_out or not (self.api or self.connect())):
            record = replace(record, node=self.installed.remembered.node)
        file = record.file(layout.remembered)
        if not self.report.result["alreadyDone"]:
            self.changes.apply(file)
        elif self.changes.read(file.path) != file.content:
            disk.make(file)
        uploaded = {each.new["metadata"]["name"]: each.new for each in self.api_changes.noted}
        config_maps = [uploaded.get(each["metadata"]["name"], each) for each in self.followed]
        if not waiting and self.live_node and revisions.is_tracked(self.live_node, config_maps):
            self.api_changes.mark_followed(self.live_node, config_maps)
        self.commit()
