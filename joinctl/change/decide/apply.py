"""`joinctl apply` and `joinctl diff`: the plan for a new NodeSpec, or for new settings of the cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from joinctl.change import (
    deltas,
    drift,
    endpoint,
    fixed,
    guards,
    irreversible,
    planning,
    server_flags,
    showing,
    upgraded_objects,
)
from joinctl.change.certificate_settings import files_of
from joinctl.change.decide import adopt
from joinctl.change.deltas import Delta
from joinctl.change.model import Request, Step, decision, steps_of
from joinctl.change.observed import Observed
from joinctl.change.replan import Replan, node_deltas
from joinctl.change.rotation import node_stage
from joinctl.change.rotation.node_stage import NodeStage
from joinctl.config.kinds import CLUSTER, INIT, JOIN, KUBELET, PROXY
from joinctl.errors import InputError, Problem
from joinctl.node import compare
from joinctl.node.plan import NodePlan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import kubelet_config, revisions
from joinctl.objects.core import describe
from joinctl.objects.rotation import Rotation
from joinctl.validation import config
from joinctl.validation.review import Review


@dataclass(frozen=True, kw_only=True)
class ApplyRequest(Request):
    drop_adopted: bool = False
    ahead: bool = False  # For a preview on a node whose turn comes after an adoption, or after another node's apply.
    rotation: Rotation | None = None  # For a preview of a stage that the cluster does not have yet.


@dataclass(frozen=True, kw_only=True)
class Apply(Replan):
    switch: endpoint.Switch | None = None
    stage: NodeStage | None = None
    first_steps: tuple[Step, ...] = ()  # The stage's, before any other.


@decision
def decide(observed: Observed, request: ApplyRequest, review: Review) -> Apply:
    guards.check_node(observed, review)
    if request.ahead and not observed.installed.remembered:
        observed = adopt.done(observed, request.workflow)
    installed, stored, shared_kinds = observed.installed, observed.stored, _shared_kinds(observed, request)
    planning.check_input(
        request.given, request.patches, request.workflow, request.kubelet_flags, stored.configuration.version, review
    )
    review.require(_check_documents(observed, request, shared_kinds, review), InputError)

    spec, settings = _spec(observed, request), _settings(request, stored, shared_kinds)
    rotation = request.rotation or node_stage.wanted(observed)
    stage = node_stage.of(observed, rotation, files_of(settings, observed.layout))
    after, settings = observed.having(stage.files if stage else ()), server_flags.settled(observed, settings, rotation)
    host, had = (planning.with_ca(observed.host(spec), settings, read) for read in (after.read, observed.before_change))
    spec = replace(spec, adopted={} if request.drop_adopted else planning.kept_edits(spec, installed, host))
    plan = planning.planned(spec, settings, host, compare.members_of(installed, settings), review)
    review.require(planning.problems(plan), InputError)
    before = drift.plan_of(observed, observed.earlier, stored, had)
    if refusals := [*fixed.problems(plan, before, installed, observed.node), *_no_endpoint(request, plan, before)]:
        raise InputError(*refusals)

    remembered, written = installed.remembered, drift.written(observed, before)
    is_behind = remembered and remembered.settings != stored
    last = drift.plan_of(observed, observed.earlier, remembered.settings, had) if remembered and is_behind else before
    files = list(node_stage.pending(observed, stage, plan)) if stage else []
    files += drift.of_node(after, plan, last, written, None if remembered else drift.Sources(observed, [before]))
    steps = steps_of(files, observed.journal.notes)
    switch = endpoint.switch(after, plan, review, changes_pods=any(each.part in plan.extra_pods for each in files))
    change = Apply(
        plan=plan,
        switch=switch,
        stage=stage,
        first_steps=tuple(stage.first_steps(observed, steps)) if stage else (),
        steps=steps,
        objects=tuple(_cluster_deltas(observed, plan, before)) if spec.control_plane else (),
        last_node=remembered.node if remembered else before.kubelet.node,
        written=written,
        shared=observed.shared,
        timeouts=spec.timeouts,
    )
    if "etcd" in change.restarts:
        review.refuse(irreversible.etcd_going_back(observed, plan.pods.get("etcd", {})))
        review.object_to(compare.downgrades(plan, installed, ["etcd"]))
    guards.check_restarts(after, change.restarts, plan.pods, review)
    if error := observed.ask.unreachable():
        cause = f"{error}, so the cluster's settings are those that this node remembers"
        review.say(replace(error.problems[0], cause=cause))
    pending = (*files, *(delta.item for delta in (*node_deltas(observed, change), *change.objects) if delta.item))
    pending += (*(switch.pending if switch else ()), *(node_stage.arrival(observed, stage) if stage else ()))
    if not request.overwrite:
        undone = _undone(observed, request, change, before) if shared_kinds else ()
        review.refuse([*(showing.refusal(each) for each in pending if each.edited), *undone])
    return replace(change, pending=pending, result={"alreadyDone": not (pending or observed.journal.notes.is_change)})


def _spec(observed: Observed, request: ApplyRequest) -> NodeSpec:
    """A KubeletConfiguration is this node's own unless it is the cluster's, as with join and init."""
    given = request.given
    asked = NodeSpec.of(given, request.workflow, request.kubelet_flags, request.patches)
    if _is_own_kubelet(request):
        asked = replace(asked, kubelet=given.kubelet or {})
    elif request.workflow == "join" or (given.kinds & {INIT, CLUSTER} == {CLUSTER} and not asked.kubelet):
        given = replace(given, kinds=given.kinds - {KUBELET})
    return asked.over(observed.earlier, given)


def _settings(request: Request, stored: ClusterSettings, kinds: frozenset[str]) -> ClusterSettings:
    """A version that is not spelt out is the cluster's."""
    given = request.given
    cluster = given.cluster if CLUSTER in kinds else stored.configuration
    if not cluster.kubernetes_version.startswith("v"):
        cluster = replace(cluster, kubernetes_version=stored.configuration.kubernetes_version)
    kubelet = kubelet_config.shared(cluster, given.kubelet) if KUBELET in kinds else stored.kubelet
    if kubelet.value == kubelet_config.shared(cluster, stored.kubelet.value).value:
        kubelet = stored.kubelet  # Nothing is uploaded, so this node keeps to what the others read.
    proxy = given.proxy if PROXY in kinds else stored.proxy
    return ClusterSettings(configuration=cluster, kubelet=kubelet, proxy=proxy, given=given, from_file=kinds)


def _is_own_kubelet(request: ApplyRequest) -> bool:
    kinds, has_joined = request.given.kinds, request.workflow == "join"
    if request.ahead and CLUSTER in kinds:
        return False
    return has_joined and JOIN in kinds if kinds & {INIT, CLUSTER} else has_joined or JOIN in kinds


def _shared_kinds(observed: Observed, request: ApplyRequest) -> frozenset[str]:
    """The file's documents that take the place of the cluster's."""
    kinds = {CLUSTER, PROXY, *([] if _is_own_kubelet(request) else [KUBELET])}
    if not observed.earlier.control_plane:
        kinds &= {KUBELET} if request.ahead else set()
    return request.given.kinds & kinds


def _check_documents(
    observed: Observed, request: ApplyRequest, shared: frozenset[str], review: Review
) -> Iterator[Problem]:
    given, own = request.given, INIT if request.workflow == "init" else JOIN
    if own == JOIN and shared:
        yield from config.check(replace(given, init=type(given.init)()), "init", observed.stored.configuration.version)
    used = {own, *shared, *([KUBELET] if _is_own_kubelet(request) else [])}
    if unused := sorted(given.kinds & {INIT, JOIN, CLUSTER, KUBELET, PROXY} - used):
        review.say(f"not for this node, and passed over: {', '.join(unused)}")
    pins = given.join.discovery.bootstrap_token.ca_cert_hashes if given.join.discovery.bootstrap_token else ()
    if own == JOIN and pins and observed.installed.pins.isdisjoint(map(str.lower, pins)):
        cause = "the cluster's CA cannot change on a running node: everything in the cluster trusts it"
        fix = "check that this file is for this cluster"
        yield Problem(code="NotLive", cause=cause, fix=fix, source=given.locate(JOIN, "discovery"))


def _no_endpoint(request: Request, plan: NodePlan, before: NodePlan) -> Iterator[Problem]:
    if (has := before.cp.cluster.control_plane_endpoint) and not plan.cp.cluster.control_plane_endpoint:
        cause = f"the cluster has the controlPlaneEndpoint {has}, which can be changed but not removed"
        yield Problem(code="NotLive", cause=cause, fix=f"give {has}, or another", source=request.given.locate(CLUSTER))


def _cluster_deltas(observed: Observed, plan: NodePlan, before: NodePlan) -> list[Delta]:
    found = list(deltas.of_cluster(plan, before, observed.now))
    moved = upgraded_objects.moved_add_ons(plan, observed.find, observed.installed)
    return [*found, *(each for each in moved if describe(each.new) not in {describe(other.new) for other in found})]


def _undone(observed: Observed, request: Request, change: Replan, before: NodePlan) -> Iterator[Problem]:
    """Changes of the cluster's settings that this node has yet to apply, and that the given file lacks."""
    if remembered := observed.installed.remembered:
        is_known, fix = "kubeProxy" in remembered.others, "put that into the file; or add --overwrite to drop it"
        followed = remembered.settings if is_known else replace(remembered.settings, proxy=observed.stored.proxy)
        for kind, lost in deltas.undone(change.plan, before, followed):
            cause = f"this would undo a change of the cluster's {kind} that this node has not applied yet"
            detail = showing.lines(lost)
            yield Problem(code="NodeBehind", cause=cause, fix=fix, source=request.given.locate(kind), detail=detail)
    elif node := observed.node:
        changing = {each.new["metadata"]["name"] for each in change.objects}.intersection(revisions.SHARED)
        for each in (
            each for name, each in observed.shared.items() if name in changing and revisions.is_behind(node, each)
        ):
            cause = f"this would replace {describe(each)}, whose latest change this node has not applied yet"
            yield Problem(code="NodeBehind", cause=cause, fix="run `joinctl apply` alone first, or add --overwrite")
