"""What `apply` would change in the cluster: this node's Node, the shared ConfigMaps and the add-ons.

Each change is a pair of an old and a new object. Only where those two differ is the stored object touched, so what
others have put there stays, and the same pair the other way round undoes it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from joinctl import documents
from joinctl.change import sections, sources
from joinctl.change.pending import OBJECTS, Pending
from joinctl.config import write
from joinctl.config.kinds import CLUSTER, KUBELET, PROXY
from joinctl.engine.wants import Json, parsed
from joinctl.errors import Source
from joinctl.kubelet import node as nodes
from joinctl.node import merging
from joinctl.node.merging import Difference
from joinctl.node.plan import ADD_ONS, NodePlan
from joinctl.node.settings import ClusterSettings
from joinctl.objects import coredns, kube_proxy, kubelet_config, revisions, uploads
from joinctl.objects.core import describe, resource

TARGETS = dict(zip(("Deployment", "DaemonSet"), ADD_ONS, strict=True))


@dataclass(frozen=True)
class Delta:
    old: Json
    new: Json
    item: Pending | None = field(default=None, compare=False)
    yielding: bool = False
    by_field: bool = False  # A ConfigMap's document that is no longer the old one is merged, and not taken whole.

    def onto(self, live: Json) -> Json:
        body = dict(merging.merged(self.old, self.new, live, yielding=self.yielding))
        if self.by_field and all("data" in each for each in (self.old, self.new, live)):
            for key, (old, new, has) in _documents(self.old, self.new, live):
                value = sections.merged(old, new, has, yielding=self.yielding)
                if has != old:
                    text = (
                        live["data"][key]
                        if value == sections.filled(has, old, new)
                        else documents.dump(sections.pruned(value, new, has))
                    )
                    body["data"] = body["data"] | {key: text}
        return body

    def undoing(self) -> "Delta":
        """A Node's provider ID can never be unset."""
        lasting = {key: value for key, value in self.new.get("spec", {}).items() if key == "providerID"}
        back = self.old | {"spec": self.old.get("spec", {}) | lasting} if lasting else self.old
        return Delta(self.new, back, yielding=True, by_field=True)

    def shown_on(self, live: Json) -> Iterator["Delta"]:
        """Itself, with what it would change in `live`, if that is anything."""
        if found := list(merging.differences(readable(live), readable(self.onto(live)))):
            yield replace(self, item=Pending.of(describe(live), found))

    def contested(self, live: Json) -> list[str]:
        """The fields that this would change, and leaves since `live` has yet another value there."""
        forced = replace(self, yielding=False).onto(live)
        return [each.field for each in merging.differences(readable(self.onto(live)), readable(forced))]


def of_node(plan: NodePlan, last: Json, live: Json) -> Iterator[Delta]:
    """`last` is the Node as it was last planned. A taint that has been removed since stays off."""
    found = nodes.with_labels_of(last, live)
    delta = Delta(found, plan.kubelet.node)
    if differences := list(merging.differences(live, delta.onto(live))):
        edited = {each.field for each in merging.differences(last, found)} & {each.field for each in differences}
        in_plan = {each.field: each for each in merging.differences(found, plan.kubelet.node)}
        shown = tuple((each, sources.of(plan, "node", in_plan.get(each.field, each))) for each in differences)
        yield replace(delta, item=Pending(part=OBJECTS, subject=describe(live), differences=shown, edited=bool(edited)))


def of_cluster(plan: NodePlan, before: NodePlan, now: datetime) -> Iterator[Delta]:
    """`before` is the plan of the settings that are stored, and the patches that the node had.

    kube-proxy gets another endpoint in that change's own stage, and not here.
    """
    same = replace(before.cp.cluster, control_plane_endpoint=plan.cp.cluster.control_plane_endpoint)
    before = replace(before, cp=replace(before.cp, cluster=same))
    for kind, ((was, had), (stored, has)) in _shared(before.settings, plan.settings).items():
        if kind in plan.settings.from_file and (differences := list(merging.differences(had, has))):
            shown = tuple((each, sources.shared(plan, kind, *each.path) if each.new else None) for each in differences)
            item = Pending(part=OBJECTS, subject=describe(stored), differences=shown)
            yield Delta(was, revisions.stamped(stored, now), item)
    earlier = {describe(body): body for body in _add_ons(before)}
    for body in _add_ons(plan):
        if (old := earlier.get(describe(body), {})) != body:
            target = TARGETS.get(body["kind"], "")
            found = list(merging.differences(readable(old), readable(body))) if old else []
            shown = tuple((each, _add_on_source(plan, target, each)) for each in found)
            yield Delta(old, body, Pending(part=OBJECTS, subject=describe(body), differences=shown))
    yield from _proxy_restart(plan, before, now)


def undone(plan: NodePlan, stored: NodePlan, followed: ClusterSettings) -> Iterator[tuple[str, list[Difference]]]:
    """For each ConfigMap, the changes since the node last `followed` the cluster that the plan's file would lose."""
    found = {
        kind: [value for _, value in each] for kind, each in _shared(followed, stored.settings, plan.settings).items()
    }
    found[PROXY] = [
        kube_proxy.configuration(plan.cp, each.proxy) for each in (followed, stored.settings, plan.settings)
    ]
    for kind in sorted(plan.settings.from_file & found.keys()):
        had, has, given = found[kind]
        if lost := list(merging.differences(sections.merged(had, has, given), sections.filled(given, had, has))):
            yield kind, lost


def _proxy_restart(plan: NodePlan, before: NodePlan, now: datetime) -> Iterator[Delta]:
    """kube-proxy reads its configuration as it starts, so a change of that alone needs a rollout too."""
    old, new = ({describe(body): body for body in _add_ons(each)} for each in (before, plan))
    config_map, workload = "ConfigMap kube-system/kube-proxy", "DaemonSet kube-system/kube-proxy"
    is_changed = config_map in old.keys() & new.keys() and old[config_map]["data"] != new[config_map]["data"]
    if is_changed and old[workload]["spec"]["template"] == new[workload]["spec"]["template"]:
        restarted = restart("DaemonSet", "kube-proxy", f"{now:%Y-%m-%dT%H:%M:%SZ}")
        yield replace(restarted, item=Pending.of(workload, [Difference("pods", "running", "restarted")]))


def restart(kind: str, name: str, at: str) -> Delta:
    """Of an add-on, as by `kubectl rollout restart`."""
    was, has = (
        resource("apps/v1", kind, name, spec={"template": {"metadata": {"annotations": each}}})
        for each in ({}, {"kubectl.kubernetes.io/restartedAt": at})
    )
    return Delta(was, has)


def _documents(*config_maps: Json) -> Iterator[tuple[str, list[Json]]]:
    """The keys that hold a YAML document in all of them."""
    for key in config_maps[0]["data"]:
        values = [parsed(each["data"].get(key, "").encode()) for each in config_maps]
        if len(found := [value for value in values if isinstance(value, dict)]) == len(values):
            yield key, found


def _shared(*both: ClusterSettings) -> dict[str, list[tuple[Json, Json]]]:
    """Each ConfigMap with its document, as joinctl would write it: two tools lay the same values out differently."""
    found: dict[str, list[tuple[Json, Json]]] = {CLUSTER: [], KUBELET: []}
    for settings in both:
        cluster, kubelet = settings.configuration, settings.kubelet
        found[CLUSTER].append((uploads.kubeadm_config(cluster)[0], write.document(cluster)))
        found[KUBELET].append((uploads.kubelet_config(kubelet)[0], kubelet_config.shared(cluster, kubelet.value).value))
    return found


def _add_ons(plan: NodePlan) -> list[Json]:
    cluster = plan.cp.cluster
    found = [] if cluster.dns.disabled else coredns.objects(cluster)
    found += [] if cluster.proxy.disabled else kube_proxy.objects(plan.cp, plan.settings.proxy)
    patched = {kind: plan.patched[target].value for kind, target in TARGETS.items() if target in plan.patched}
    return [patched.get(body["kind"], body) for body in found] if plan.spec.control_plane else []


def readable(body: Json) -> Json:
    """A ConfigMap's documents are text."""
    return {key: parsed(text.encode()) for key, text in body["data"].items()} if "data" in body else body


def _add_on_source(plan: NodePlan, target: str, found: Difference) -> Source | None:
    if found.path[:1] == ("config.conf",):
        return plan.settings.given.origins.locate(PROXY, found.path[1:])
    return (plan.patched[target].origin(found.path) if target in plan.patched else None) or sources.shared(
        plan, CLUSTER
    )
