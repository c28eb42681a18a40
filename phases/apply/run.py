"""The state of one apply, which is also that of a diff."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from joinctl.cluster.api import path_of
from joinctl.components.kubelet import Kubelet
from joinctl.config.kinds import CLUSTER, INIT, JOIN, KUBELET, PROXY
from joinctl.drift import deltas, fixed, pending, showing, upgraded_objects
from joinctl.drift.deltas import Delta
from joinctl.drift.pending import Pending
from joinctl.engine import events
from joinctl.engine.wants import Json
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.inputs import stored_settings as live
from joinctl.node import compare
from joinctl.node.merging import Difference
from joinctl.node.plan import KUBELET as PART_KUBELET
from joinctl.node.plan import NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import kubelet_config, revisions
from joinctl.objects.core import describe
from joinctl.phases.apply.base import ChangeRun
from joinctl.phases.apply.hand_edits import told_apart
from joinctl.phases.common.run import once
from joinctl.validation import config
from joinctl.versions import Version


class ApplyRun(ChangeRun):
    def examine(self) -> list[Pending]:
        """All that would change, once everything that could rule it out has been checked."""
        self.check_machine()
        self.check_input()
        self.report.require(self._check_documents(), InputError)
        self.preflight.check_input(self.plan)
        if refusals := list(fixed.problems(self.plan, self._before, self.installed, self.live_node)):
            raise InputError(*refusals)
        self.check_items()
        if not self.api:
            cause = "no API server answers, so the cluster's settings are those that this node remembers"
            events.warn([Problem(code="Unreachable", cause=cause, fix="see `joinctl doctor`")])
        objects = (*self.node_deltas(self.live_node), *self.cluster_deltas)
        return [*self.items, *(delta.item for delta in objects if delta.item)]

    def check_items(self) -> None:
        """A kubelet that is down is restarted first if it changes too, since that may be the mending."""
        restarting = {item.part for item in self.items if item.restarts}
        pods = {name: pod for name, pod in self.plan.pods.items() if name in restarting}
        self.check_restarts(pods)
        self.preflight.refuse(Kubelet(self.machine).not_running() if pods and PART_KUBELET not in restarting else ())

    def start(self) -> None:
        self.decide()
        self.begin()

    def decide(self) -> None:
        """Plans, refuses what would lose someone's work, and asks."""
        items = self.examine()
        problems = [*(showing.refusal(item) for item in items if item.edited), *self._undone()]
        if problems and not self.options.overwrite:
            raise PreflightError(*problems)
        self.confirm(items)
        self.report.result["alreadyDone"] = not (items or "steps" in self.journal.notes)

    def take_turn(self) -> bool:
        """Plans again, and says so, if the cluster's settings have changed by the time that the Lease is held."""
        self.changes.unless_dry_run(self.turn.take)
        if self.changes.dry_run or not (now := self.shared_config_maps(self.connect())):
            return False
        if all(each.get("data") == self.planned_from.get(name, {}).get("data") for name, each in now.items()):
            return False
        events.note("the cluster's settings have changed meanwhile, so the plan is made again")
        self.forget(keeping=("turn", "journal", "_patches"))
        self.decide()
        return True

    def finish(self) -> None:
        if self.installed.changing:
            self.api_changes.await_add_ons()
        self.changes.unless_dry_run(self._store)

    def expected_version(self) -> Version:
        return self.stored.configuration.version

    @once
    def stored(self) -> ClusterSettings:
        _ = self.planned_from
        return live.whole(self.api) if self.api else super().stored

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
    def items(self) -> list[Pending]:
        remembered, ours = self.installed.remembered, [want.path for want in self.journal.before()]
        last = self._plan_of(remembered.settings) if remembered else self._before
        found = pending.on_disk(self.plan, last, self._written, self.changes.look, ours)
        found = list(told_apart(self, self._before, found))
        return [*found, *(item for name in compare.components(self.plan) for item in self._not_running(name, found))]

    @once
    def cluster_deltas(self) -> list[Delta]:
        found, api = list(deltas.of_cluster(self.plan, self._before, self.machine.clock.now())), self.api
        if api:
            moved = upgraded_objects.moved_add_ons(self.plan, lambda body: api.get(path_of(body)), self.installed)
            found += [each for each in moved if path_of(each.new) not in {path_of(other.new) for other in found}]
        return found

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
        return [each for name, each in self.planned_from.items() if name in revisions.SHARED]

    @once
    def _before(self) -> NodePlan:
        return self._plan_of(self.stored)

    def _not_running(self, component: str, on_disk: Sequence[Pending]) -> Iterator[Pending]:
        """What is on disk, and is not what the component has: a file that a flag names, or the manifest itself."""
        files, restart = self.guards.files, partial(Pending, part=component, restarts=True)
        for edit in files.edits(component):
            found = Difference("content", f"what {component} started with", "edited since")
            yield restart(subject=str(edit.path), differences=((found, None),))
        restarts = any(item.part == component and item.restarts for item in on_disk)
        if not restarts and (shown := tuple((each, None) for each in files.unloaded_manifest(component))):
            yield restart(subject=f"the running {component}", differences=shown)

    def _undone(self) -> Iterator[Problem]:
        """Changes of the cluster's settings that this node has yet to apply, and that the given file lacks."""
        remembered, changing = self.installed.remembered, {each.new["metadata"]["name"] for each in self.cluster_deltas}
        fix = "put that into the file; or add --overwrite to drop it"
        if remembered:
            is_known = "kubeProxy" in remembered.others
            followed = remembered.settings if is_known else replace(remembered.settings, proxy=self.stored.proxy)
            for kind, lost in deltas.undone(self.plan, self._before, followed):
                cause = f"this would undo a change of the cluster's {kind} that this node has not applied yet"
                detail, source = tuple(map(showing.line, lost)), self.configuration.locate(kind)
                yield Problem(code="NodeBehind", cause=cause, fix=fix, source=source, detail=detail)
        for each in self.followed if self.live_node and not remembered else ():
            if each["metadata"]["name"] in changing and revisions.is_behind(self.live_node or {}, each):
                cause = f"this would replace {describe(each)}, whose latest change this node has not applied yet"
                yield Problem(code="NodeBehind", cause=cause, fix="run `joinctl apply` alone first, or add --overwrite")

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
            if (Path(file) in edited or Path(file).parent != self.layout.kubelet)
            and Path(file) not in self.layout.supplement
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
            self.machine.disk.make(file)
        uploaded = {each.new["metadata"]["name"]: each.new for each in self.api_changes.noted}
        config_maps = [uploaded.get(each["metadata"]["name"], each) for each in self.followed]
        if not waiting and self.live_node and revisions.is_tracked(self.live_node, config_maps):
            self.api_changes.mark_followed(self.live_node, config_maps)
        self.commit()
