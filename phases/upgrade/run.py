"""The state of one upgrade: an apply whose settings name another release."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from joinctl import documents
from joinctl.cluster.api import Api, path, path_of
from joinctl.config import write
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.kinds import INIT, JOIN
from joinctl.config.load import Configuration, Override, load
from joinctl.config.model import Timeouts, UpgradeApply
from joinctl.drift import fixed, showing, upgraded_objects, upgrading
from joinctl.drift.deltas import Delta
from joinctl.drift.pending import Pending
from joinctl.engine import events
from joinctl.engine.graph import Selection
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, InputError, PreflightError, Problem, Source
from joinctl.inputs import stored_settings as live
from joinctl.machine import Machine
from joinctl.manifests import images
from joinctl.node import compare, conflicts, merging
from joinctl.node.adopted import Adopted
from joinctl.node.merging import Difference
from joinctl.node.plan import COREDNS, KUBELET, PROXY, EtcdMembers, NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import versions
from joinctl.objects.components import completed
from joinctl.phases.apply.base import ChangeOptions
from joinctl.phases.apply.run import ApplyRun
from joinctl.phases.common.kubelet import KubeletService
from joinctl.phases.common.run import once
from joinctl.phases.upgrade.origins import Origins
from joinctl.pki import renewal
from joinctl.validation import config, upgrade
from joinctl.versions import Version

PHASES = {
    **{name: f"control-plane/{name.removeprefix('kube-')}" for name in ("etcd", *COMPONENTS)},
    KUBELET: "kubelet-config",
    COREDNS: "addon/coredns",
    PROXY: "addon/kube-proxy",
}
_STORED = Source("ConfigMap kube-system/kubeadm-config")
_COME_BACK = 45  # For an API server that a killed run was replacing.


@dataclass(frozen=True, kw_only=True)
class Request:
    first: bool  # Whether it takes the cluster to the version, or only follows it there.
    target: Version | None
    asked: UpgradeApply
    timeouts: Timeouts | None = None
    keeps_edits: bool = False  # Whether it adopts hand edits, rather than stop for them.
    forgets_patches: bool = False  # Whether the remembered ones go, even if no others are given.


class UpgradeRun(ApplyRun):
    def __init__(self, request: Request, selection: Selection, machine: Machine, options: ChangeOptions) -> None:
        asked = request.asked
        given = [("patches.directory", asked.patches.directory, "--patches"), ("dryRun", asked.dry_run, "--dry-run")]
        overrides = [Override(kind, *each) for kind in (INIT, JOIN) for each in given if each[1]]
        if request.forgets_patches and not asked.patches.directory:
            overrides += [Override(kind, *given[0]) for kind in (INIT, JOIN)]
        super().__init__(
            "upgrade", load(None, "", overrides), selection, machine, options, ignored=asked.ignore_preflight_errors
        )
        self.request, self.asked = request, asked

    def examine(self) -> list[Pending]:
        self.check_node()
        self.check_input()
        if self.asked.print_config:
            events.note(documents.dump(write.document(self.settings.configuration)).rstrip())
        self._check_skew()
        cluster = config.check(Configuration(cluster=self.settings.configuration), "init", self.target)
        found = [*(replace(problem, source=_STORED) for problem in cluster), *self.ahead.all_problems()]
        self.preflight.check_input(replace(self.plan, problems={**self.plan.problems, "ahead": tuple(found)}))
        if refusals := list(fixed.problems(self.plan, self._before, self.installed, self.live_node, upgrading=True)):
            raise InputError(*refusals)
        self.report.require(compare.downgrades(self.plan, self.installed, self.replaced))
        self.check_items()
        return [*self.items, *(delta.item for delta in self._previewed() if delta.item)]

    def check_node(self) -> None:
        self.check_machine()
        self.refuse_other_job()
        if self.request.first and not self.installed.is_control_plane:
            cause, fix = "this node is no control plane", "run this on one, and `joinctl upgrade node` here afterwards"
            raise PreflightError(Problem(code="NotAControlPlane", cause=cause, fix=fix))
        if (begun := self._begun) and (begun["to"], begun["first"]) != (str(self.target), self.request.first):
            command = f"apply {begun['to']}" if begun["first"] else "node"
            fix = f"run `joinctl upgrade {command}` to finish it, or `joinctl rollback` to undo it"
            raise PreflightError(replace(conflicts.UNFINISHED_CHANGE, fix=fix))

    def start(self) -> None:
        """A control plane that follows waits first, since the one whose turn it is may be changing the version."""
        self.check_machine()
        self.changes.on_failure(self.turn.end)
        if self.installed.is_control_plane and not self.request.first:
            self.changes.unless_dry_run(self.turn.take)
        self.decide()
        if self.request.first:
            self.take_turn()
        self.begin()
        self.journal.notes["upgrade"] = {"from": str(self.origin), "to": str(self.target), "first": self.request.first}

    def decide(self) -> None:
        items = self.examine()
        self.refuse_edits()
        self.report.result["upgrade"] = {"from": str(self.origin), "to": str(self.target), "snapshot": None}
        self.confirm([*items, *self.renewals])
        self.report.result["alreadyDone"] = not (items or self.is_resuming)

    def refuse_edits(self) -> None:
        """Also names the hand edits that are kept."""
        edits = [self._refusal(item) for item in self.items if item.edited]
        if self.options.overwrite:
            events.warn(replace(problem, fix="`joinctl rollback` would bring the edit back") for problem in edits)
        elif edits:
            raise PreflightError(*edits)
        for target, pair in self.plan.spec.adopted.items() if self.request.keeps_edits else ():
            kept = ", ".join(each.field for each in merging.differences(*pair))
            events.note(f"keeping the hand edits of {target}: {kept}")

    def finish(self) -> None:
        if self.selection.whole or self.rollout.steps or self.api_changes.noted:
            super().finish()
        self.turn.end()

    def expected_version(self) -> Version:
        return self.target

    def planned(self, members: EtcdMembers | None = None) -> NodePlan:
        return super().planned(members or self._members)

    def hand_edits(self) -> Adopted:
        adopted = super().hand_edits()
        return self._origins.with_edits(adopted) if self.request.keeps_edits else adopted

    # Where it goes, and from where.

    @once
    def is_resuming(self) -> bool:
        return "steps" in self.journal.notes

    @once
    def target(self) -> Version:
        """Phases that are run one by one change this control plane before the cluster's version."""
        if given := self.request.target or (self._begun and Version.parse(self._begun["to"])):
            return given
        stored = self.stored.configuration.version
        return max(stored, self.installed.version or stored) if self.request.first else stored

    @property
    def origin(self) -> Version:
        return self._before.cp.cluster.version

    @once
    def api(self) -> Api | None:
        """A run that was cut short may have to go on without one."""
        try:
            return self.server(_COME_BACK if self.is_resuming else 10)
        except DeadlineError:
            if not self.is_resuming:
                raise
            return None

    def server(self, patience: float | None = None) -> Api:
        """One that answers now."""
        timeout = patience or self.timeouts.kubernetes_api_call
        return self.machine.clock.until(lambda: live.required(self.connect()), timeout=timeout, interval=0.25)

    def running(self) -> versions.Running:
        """As it is now. Of the Nodes, only the first upgrade needs more than the control planes."""
        api, only = self.server(), {} if self.request.first else {"labelSelector": versions.ROLE}
        pods = api.items(path("Pod", namespace="kube-system"), labelSelector=versions.MIRRORS)
        return versions.running(api.items(path("Node"), **only), pods)

    def others_behind(self) -> list[str]:
        return [name for name in versions.behind(self.running(), self.target) if name != self.installed.name]

    @once
    def settings(self) -> ClusterSettings:
        """The kubelets' configuration is laid out as the new release does it."""
        found, shared = upgrading.at(self.stored, self.target), self.stored.kubelet
        if not (self.request.first and shared.value):
            return found
        value = completed(shared.value, {"kind": "KubeletConfiguration"}, self.target)
        return replace(found, kubelet=replace(shared, value=value))

    @once
    def earlier(self) -> NodeSpec:
        """With kubeadm, patches are given again at each upgrade, so they are what the node was made with."""
        spec = super().earlier
        if self.installed.remembered:
            return spec
        env_file = self.changes.read(self.layout.kubelet_flags) or b""
        return upgrading.with_kubelet_flags(replace(spec, patches=self._patches), env_file)

    @once
    def ahead(self) -> NodePlan:
        """The plan once the kubelet's package has followed."""
        kubelet = max(self.host.kubelet_version or self.target, self.target)
        return plan(self.plan.spec, self.settings, replace(self.host_with_ca(), kubelet_version=kubelet), self._members)

    @property
    def timeouts(self) -> Timeouts:
        return self.request.timeouts or self.spec.timeouts

    @property
    def rollout_timeout(self) -> float:
        return self.timeouts.upgrade_manifests

    @once
    def kubelet(self) -> KubeletService:
        return KubeletService(self.machine, self.changes, self.node, self.timeouts)

    # What changes.

    @once
    def items(self) -> list[Pending]:
        """A kubelet whose package has been replaced is the operator's to restart, after a drain."""
        found = [replace(item, edited=item.edited and bool(self._origins.lost(item))) for item in super().items]
        found += upgrading.local_kubelet(self.plan, self.changes.read)
        if self.host.kubelet_version != self.running_kubelet:
            found = [replace(item, restarts=False) if item.part == KUBELET else item for item in found]
        left_out = {"etcd"} if self.asked.etcd_upgrade is False else set()
        return [item for item in found if self.is_chosen(item.part) and item.part not in left_out]

    @once
    def renewals(self) -> list[Pending]:
        """As with kubeadm: those of each component that is replaced, and etcd's along with the API server's."""
        due, changed = set(self.replaced), {item.subject for item in self.items}
        if "kube-apiserver" in due and self.asked.etcd_upgrade is not False and self.is_chosen("etcd"):
            due.add("etcd")
        cp, read = self.plan.cp, self.changes.read
        held = renewal.leaves(cp, read) if due and self.asked.certificate_renewal is not False else []
        held = [each for each in held if each.component in due and each.certificate and str(each.path) not in changed]
        if external := [each.name for each in held if each.external]:
            events.note(f"left to their external CA to renew: {', '.join(external)}")
        return [
            Pending(
                part=each.component,
                subject=str(each.path),
                differences=((Difference("certificate", None, "renewed"), None),),
                wants=tuple(renewal.renewed(each, cp, read)),
            )
            for each in held
            if not each.external
        ]

    @property
    def work(self) -> list[Pending]:
        """A manifest comes after its certificates, so a killed run leaves none unfinished behind a finished one."""
        return [*self.renewals, *self.items]

    @property
    def replaced(self) -> list[str]:
        return [name for name in self.plan.pods if any(item.part == name and item.restarts for item in self.items)]

    @property
    def etcd_image(self) -> str:
        return self._members.image or images.etcd(self.settings.configuration)

    @property
    def running_kubelet(self) -> Version | None:
        return versions.of_kubelet(self.live_node) or self.host.kubelet_version

    def is_chosen(self, part: str) -> bool:
        return PHASES.get(part, part) in self.selection.chosen

    def find(self, body: Json) -> Json | None:
        return self.server().get(path_of(body))

    def add_on_deltas(self, target: str) -> list[Delta]:
        return list(upgraded_objects.add_on(target, self.plan, self.find, self.installed))

    def node_deltas(self, node: Json | None) -> list[Delta]:
        """Taints and a provider ID change only by a new patch: a kubelet sets its own only when it registers."""
        remembered, before = self.installed.remembered, self._before.kubelet.node
        last = remembered.node | {"spec": before.get("spec", {})} if remembered else before
        return list(upgraded_objects.of_node(last, self.plan, node)) if node else []

    def _previewed(self) -> Iterable[Delta]:
        if not self.api:
            return
        yield from self.node_deltas(self.live_node) if self.is_chosen("post-upgrade") else ()
        if self.is_chosen("upload-config/kubeadm"):
            yield from upgraded_objects.cluster_configuration(self.plan, self.find)
        if self.is_chosen("upload-config/kubelet"):
            yield from upgraded_objects.kubelet_configuration(self.plan, self.find)
        if self.spec.control_plane and not self.others_behind():
            for target in filter(self.is_chosen, (COREDNS, PROXY)):
                yield from self.add_on_deltas(target)

    def _check_skew(self) -> None:
        """Only --force passes any of these."""
        own = {"kube-apiserver": {self.installed.name: str(self.origin)} if self.spec.control_plane else {}}
        asked = self.asked if self.request.first else UpgradeApply(force_upgrade=True)
        found = upgrade.check_skew(self.target, self.running() if self.request.first and self.api else own, asked)
        problems = [problem for problem in found if self.request.first or not problem.warning]
        events.warn(problem for problem in problems if problem.warning)
        if errors := [problem for problem in problems if not problem.warning]:
            raise PreflightError(*errors)

    def _refusal(self, item: Pending) -> Problem:
        problem = showing.refusal(replace(item, differences=tuple((each, None) for each in self._origins.lost(item))))
        if Path(item.subject) not in self._origins.provable:
            cause = "the upgrade would undo these lines, which may be hand edits, or settings that have been removed"
            fix = f"{problem.fix}; if a patch made it, give that folder with --patches"
        elif self.request.keeps_edits:
            cause = "it was edited by hand, and the release, the cluster's settings or a patch change the same field"
            fix = "ask for the edit in a patch, or add --overwrite to drop all hand edits"
        else:
            return problem
        return replace(problem, cause=cause, fix=fix)

    @once
    def _begun(self) -> Json | None:
        return self.journal.notes.get("upgrade") if self.is_resuming else None

    @once
    def _members(self) -> EtcdMembers:
        return upgrading.etcd_members(self.installed, self.settings, upgrade=self.asked.etcd_upgrade is not False)

    @once
    def _origins(self) -> Origins:
        settings, begun = self.settings_followed, self._begun
        return Origins(self, upgrading.at(settings, Version.parse(begun["from"])) if begun else settings)

    @once
    def _before(self) -> NodePlan:
        return self._origins.plans[0]
