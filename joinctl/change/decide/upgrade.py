"""`joinctl upgrade`: an apply whose settings name another release."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from joinctl import documents
from joinctl.change import (
    corefile,
    drift,
    etcd_route,
    fixed,
    guards,
    irreversible,
    outlook,
    planning,
    upgraded_objects,
    upgrading,
)
from joinctl.change.deltas import Delta
from joinctl.change.model import Request, decision, steps_of
from joinctl.change.observed import Observed
from joinctl.change.origins import Origin
from joinctl.change.pending import Pending
from joinctl.change.replan import EXTRA_PODS, Replan, node_deltas
from joinctl.change.rotation import progress
from joinctl.config import write
from joinctl.config.control_plane import API_SERVER, PODS
from joinctl.config.load import Configuration
from joinctl.config.model import Timeouts, UpgradeApply
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.node import compare, conflicts
from joinctl.node.merging import Difference
from joinctl.node.plan import ADD_ONS, COREDNS, KUBELET, PROXY, NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import versions
from joinctl.objects.components import completed
from joinctl.pki import certificates, renewal
from joinctl.releases import skew
from joinctl.validation import config, upgrade
from joinctl.validation.review import Review
from joinctl.versions import Version

PHASES = {
    **{name: f"control-plane/{name.removeprefix('kube-')}" for name in PODS},
    KUBELET: "kubelet-config",
    COREDNS: "addon/coredns",
    PROXY: "addon/kube-proxy",
}
UPLOADS = {
    "upload-config/kubeadm": upgraded_objects.cluster_configuration,
    "upload-config/kubelet": upgraded_objects.kubelet_configuration,
}
_STORED = Source("ConfigMap kube-system/kubeadm-config")


@dataclass(frozen=True, kw_only=True)
class UpgradeRequest(Request):
    first: bool  # Whether it takes the cluster to the version, or only follows it there.
    target: Version | None
    asked: UpgradeApply
    chosen: frozenset[str]  # The phases.
    timeouts: Timeouts | None = None
    keeps_edits: bool = False  # Whether it adopts hand edits, rather than stop for them.
    is_preview: bool = False  # Without a target, that is for the version which is next.

    def has(self, part: str) -> bool:
        return PHASES.get(part, part) in self.chosen and (part != "etcd" or self.asked.etcd_upgrade is not False)


@dataclass(frozen=True, kw_only=True)
class Upgrade(Replan):
    origin: Version
    target: Version
    ahead: NodePlan  # The plan once the kubelet's package has followed, and etcd has made its last round.
    via: NodePlan | None = None  # With the etcd that a lone member runs first.
    etcd_goal: str = ""  # The image that etcd is on its way to, if that is for this upgrade to say.
    running_kubelet: Version | None
    due: tuple[renewal.Held, ...] = ()  # The certificates to renew, each when its component has its turn.

    @property
    def replaced(self) -> list[str]:
        return [name for name in self.restarts if name != KUBELET]


@decision
def decide(observed: Observed, request: UpgradeRequest, review: Review) -> Upgrade:
    target, installed = _target(observed, request, review), observed.installed
    planning.check_input(request.given, request.patches, request.workflow, (), target, review)
    review.object_to(progress.in_the_way(progress.stored(observed), "an upgrade") if installed.is_control_plane else ())
    earlier, settings = _earlier(observed, request), _settings(observed.stored, target, first=request.first)
    if request.asked.print_config:
        review.say(documents.dump(write.document(settings.configuration)).rstrip())
    spec = NodeSpec.of(request.given, request.workflow, (), request.patches).over(earlier, request.given)
    host = planning.with_ca(observed.host(spec), settings, observed.read)
    origin = Origin.of(observed, earlier, host)
    _check_skew(observed, request, origin.version, target, review)

    adopted = planning.kept_edits(spec, installed, host)
    spec = replace(spec, adopted=origin.with_edits(adopted) if request.keeps_edits else adopted)
    members = upgrading.etcd_members(installed, settings, upgrade=request.asked.etcd_upgrade is not False)
    new = planning.planned(spec, settings, host, members, review)
    ahead = plan(
        new.spec, settings, replace(host, kubelet_version=max(host.kubelet_version or target, target)), members
    )
    goal = etcd_route.goal(new) if request.has("etcd") else ""
    route = etcd_route.route(observed, "" if "EtcdVersion" in review.ignored else goal)
    via, halt = (
        planning.planned(spec, settings, host, replace(members, image=image), review) if image else None
        for image in (route.via, route.halt)
    )
    new = halt or new
    review.say(*etcd_route.remarks(route, goal))
    of_cluster = (
        replace(each, source=_STORED)
        for each in config.check(Configuration(cluster=settings.configuration), "init", target)
    )
    later = (problem for each in (ahead, via) if each for problem in each.all_problems())
    review.object_to([*planning.problems(new), *of_cluster, *later], InputError)
    review.object_to(corefile.problems(observed, new) if new.spec.control_plane and request.has(COREDNS) else ())
    review.refuse(fixed.problems(new, origin.plan, installed, observed.node, upgrading=True), InputError)

    remembered, written = installed.remembered, drift.written(observed, origin.plan)
    last = drift.plan_of(observed, earlier, remembered.settings, host) if remembered else origin.plan
    files = [*drift.of_node(observed, new, last, written, origin.sources), *upgrading.local_kubelet(new, observed.read)]
    running_kubelet = versions.of_kubelet(observed.node) or host.kubelet_version
    if host.kubelet_version != running_kubelet:  # One whose package has been replaced is the operator's to restart.
        files = [replace(each, restarts=False) if each.part == KUBELET else each for each in files]
    files = [each for each in files if request.has(each.part if each.part in PHASES else EXTRA_PODS)]
    planned_node, timeouts = origin.plan.kubelet.node, request.timeouts or spec.timeouts
    change = Upgrade(
        plan=new,
        ahead=ahead,
        via=via,
        etcd_goal=goal,
        origin=origin.version,
        target=target,
        running_kubelet=running_kubelet,
        steps=steps_of(files, observed.journal.notes),
        # Taints and a provider ID change only by a new patch: a kubelet sets its own only when it registers.
        last_node=remembered.node | {"spec": planned_node.get("spec", {})} if remembered else planned_node,
        yields=True,
        written=written,
        shared=observed.shared,
        timeouts=replace(timeouts, control_plane_component_health_check=timeouts.upgrade_manifests),
    )
    review.refuse(irreversible.etcd_going_back(observed, new.pods.get("etcd", {})))
    review.object_to(_downgrades(observed, request, change))
    guards.check_restarts(observed, change.restarts, new.pods, review)
    origin.review_edits(files, new, review, overwrite=request.overwrite, keeps=request.keeps_edits)
    stop = Pending.of("etcd, on the way", [Difference("image", None, route.via)], "etcd", restarts=True)
    pending = [stop] if via else []
    pending += [*files, *(delta.item for delta in _previewed(observed, request, change) if delta.item)]
    result = {
        "alreadyDone": not (pending or observed.journal.notes.is_change),
        "upgrade": {"from": str(origin.version), "to": str(target), "snapshot": None},
    }
    due = _due(observed, request, change, {each.subject for each in files}, review)
    renewals = [
        Pending.of(str(each.path), [Difference("certificate", None, "renewed")], each.component) for each in due
    ]
    steps = steps_of([*renewals, *files], observed.journal.notes)
    return replace(change, pending=(*pending, *renewals), steps=steps, due=due, result=result)


def others_behind(observed: Observed, change: Upgrade) -> list[str]:
    """The other control planes that are not known to run the target."""
    behind = (
        versions.behind(observed.ask.running_versions(False), change.target) if change.plan.spec.control_plane else []
    )
    return [name for name in behind if name != observed.installed.name]


def add_on_deltas(observed: Observed, change: Upgrade, target: str) -> list[Delta]:
    return list(upgraded_objects.add_on(target, change.plan, observed.find, observed.installed))


def _target(observed: Observed, request: UpgradeRequest, review: Review) -> Version:
    """Phases that are run one by one change this control plane before the cluster's version."""
    guards.check_node(observed, review)
    installed, notes = observed.installed, observed.journal.notes
    if problems := list(guards.other_job(observed, "upgrade")):
        raise PreflightError(*problems)
    if request.first and not installed.is_control_plane:
        cause, fix = "this node is no control plane", "run this on one, and `joinctl upgrade node` here afterwards"
        raise PreflightError(Problem(code="NotAControlPlane", cause=cause, fix=fix))
    if (error := observed.ask.unreachable()) and not notes.is_change:  # One that was cut short may have to go on.
        raise error
    stored, begun = observed.stored.configuration.version, notes.upgrade
    target = (
        request.target
        or (begun and Version.parse(begun.target))
        or (max(stored, installed.version or stored) if request.first else stored)
    )
    if begun and (begun.target, begun.first) != (str(target), request.first):
        command = f"apply {begun.target}" if begun.first else "node"
        fix = f"run `joinctl upgrade {command}` to finish it, or `joinctl rollback` to undo it"
        raise PreflightError(replace(conflicts.UNFINISHED_CHANGE, fix=fix))
    return outlook.next_version(observed, target, review) if request.is_preview and not request.target else target


def _earlier(observed: Observed, request: UpgradeRequest) -> NodeSpec:
    """With kubeadm, patches are given again at each upgrade, so they are what the node was made with."""
    if observed.installed.remembered:
        return observed.earlier
    env_file = observed.before_change(observed.layout.kubelet_flags) or b""
    return upgrading.with_kubelet_flags(replace(observed.earlier, patches=request.patches), env_file)


def _settings(stored: ClusterSettings, target: Version, *, first: bool) -> ClusterSettings:
    """The kubelets' configuration is laid out as the new release does it."""
    found, shared = upgrading.at(stored, target), stored.kubelet
    if not (first and shared.value):
        return found
    return replace(
        found, kubelet=replace(shared, value=completed(shared.value, {"kind": "KubeletConfiguration"}, target))
    )


def _check_skew(observed: Observed, request: UpgradeRequest, origin: Version, target: Version, review: Review) -> None:
    """Only --force passes any of these."""
    own = {API_SERVER: {observed.installed.name: str(origin)} if observed.earlier.control_plane else {}}
    running = observed.ask.running_versions(True) if request.first and not observed.ask.unreachable() else own
    found = list(
        upgrade.check_skew(target, running, request.asked if request.first else UpgradeApply(force_upgrade=True))
    )
    review.say(*(problem for problem in found if problem.warning and request.first))
    review.refuse(problem for problem in found if not problem.warning)


def _downgrades(observed: Observed, request: UpgradeRequest, change: Upgrade) -> Iterator[Problem]:
    """`upgrade node` takes no version, so there it is the cluster's that is behind."""
    has = observed.installed.version
    for problem in compare.downgrades(change.plan, observed.installed, change.replaced):
        is_ahead = not request.first and has and skew.goes_back(has, change.target)
        yield replace(problem, fix=fixed.either_way(has, change.target)) if has and is_ahead else problem


def _previewed(observed: Observed, request: UpgradeRequest, change: Upgrade) -> Iterator[Delta]:
    """Each phase decides these again, by the cluster as it is by then."""
    if observed.ask.unreachable():
        return
    yield from node_deltas(observed, change) if request.has("post-upgrade") else ()
    yield from (
        delta for phase, upload in UPLOADS.items() if request.has(phase) for delta in upload(change.plan, observed.find)
    )
    if change.plan.spec.control_plane and not others_behind(observed, change):
        yield from (
            delta for target in filter(request.has, ADD_ONS) for delta in add_on_deltas(observed, change, target)
        )


def _due(
    observed: Observed, request: UpgradeRequest, change: Upgrade, changed: set[str], review: Review
) -> tuple[renewal.Held, ...]:
    """As with kubeadm: those of each component that is replaced, and etcd's along with the API server's."""
    due, cp = {*change.replaced, *["etcd"] * (API_SERVER in change.replaced and request.has("etcd"))}, change.plan.cp
    is_wanted = due and request.asked.certificate_renewal is not False and not (request.is_preview or review.refusals)
    held = [
        each
        for each in (renewal.leaves(cp, observed.read) if is_wanted else [])
        if each.component in due and each.certificate and str(each.path) not in changed
    ]
    if external := [each.name for each in held if each.external]:
        review.say(f"left to their external CA to renew: {', '.join(external)}")
    own = tuple(each for each in held if not each.external)
    for each in {each.ca: each for each in own}.values():
        certificates.signer(each.ca, cp, observed.read, needed_for=each.path)  # Raises unless it can sign.
    return own
