"""What an upgrade changes in the cluster's objects: only what the two releases differ in, so others' edits stay."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace

from joinctl import documents
from joinctl.config.kinds import CLUSTER
from joinctl.drift import deltas
from joinctl.drift.deltas import Delta
from joinctl.drift.pending import Item
from joinctl.engine.wants import Json, parsed
from joinctl.manifests import reading
from joinctl.node import merging
from joinctl.node.control_plane import ControlPlane
from joinctl.node.plan import COREDNS, NodePlan
from joinctl.objects import coredns, kube_proxy, uploads, versions
from joinctl.objects.components import HASH_ANNOTATION
from joinctl.objects.core import describe
from joinctl.releases import RELEASES, Version, skew

Find = Callable[[Json], Json | None]  # The stored object of that kind and name.


def cluster_configuration(plan: NodePlan, find: Find) -> Iterator[Delta]:
    """The stored document stays as it is but for its version, with any field that joinctl does not know."""
    if live := find(wanted := uploads.kubeadm_config(plan.cp.cluster)[0]):
        document = documents.load(live["data"][CLUSTER], describe(live))
        text = documents.dump(document | {"kubernetesVersion": str(plan.cp.cluster.version)})
        yield from _rewritten(live, wanted | {"data": live["data"] | {CLUSTER: text}})


def kubelet_configuration(plan: NodePlan, find: Find) -> Iterator[Delta]:
    if live := find(wanted := uploads.kubelet_config(plan.settings.kubelet)[0]):
        yield from _rewritten(live, wanted)


def add_on(target: str, plan: NodePlan, find: Find) -> Iterator[Delta]:
    """One that is not installed stays away. CoreDNS's ConfigMap and Service are the operator's."""
    cp, is_dns = plan.cp, target == COREDNS
    name, is_off = ("coredns", cp.cluster.dns.disabled) if is_dns else ("kube-proxy", cp.cluster.proxy.disabled)

    def objects(of: ControlPlane) -> list[Json]:
        found = coredns.objects(of.cluster) if is_dns else kube_proxy.objects(of, plan.settings.proxy)
        return [body for body in found if not (is_dns and body["kind"] in ("ConfigMap", "Service"))]

    workload = next(body for body in objects(cp) if body["kind"] in deltas.TARGETS)
    if is_off or not (live := find(workload)) or not (running := _container(live, name).get("image")):
        return
    was = _release_of(running, is_dns, cp.cluster.version)
    before = replace(cp, cluster=replace(cp.cluster, kubernetes_version=str(was)))
    for old, new in zip(objects(before), objects(cp), strict=True):
        if new == workload:
            new = plan.spec.patches.apply(target, new, cp.cluster.version).value
            old, image = copy.deepcopy(old), str(_container(new, name).get("image", running))
            _container(old, name)["image"] = running if _follows(running, image, is_dns) else image
        if old != new and (stored := find(new)):
            yield from _shown(Delta(old, new), stored)


def of_node(last: Json, plan: NodePlan, live: Json) -> Iterator[Delta]:
    """A label or a taint that someone has changed since `last` was planned stays so."""
    return _shown(Delta(last, plan.kubelet.node, yielding=True), live)


def _follows(running: str, image: str, is_dns: bool) -> bool:
    """An image from elsewhere stays, and so does a CoreDNS that is newer than the release's."""
    has, asked = Version.of_image(running), Version.of_image(image)
    repositories = {each.partition("@")[0].rpartition(":")[0] for each in (running, image)}
    return len(repositories) == 1 and not (is_dns and has and asked and skew.goes_back(has, asked))


def _release_of(image: str, is_dns: bool, target: Version) -> Version:
    """That whose add-on this is, as far as the tag tells."""
    if not is_dns:
        return Version.of_image(image) or target
    with_tag = [entry.basis for entry in RELEASES if entry.coredns_tag == versions.tag(image)]
    return min([*with_tag, target])


def _container(workload: Json, name: str) -> Json:
    return reading.container(workload["spec"]["template"], name)


def _rewritten(live: Json, wanted: Json) -> Iterator[Delta]:
    """Of the metadata, only kubeadm's checksum follows the text."""
    marks = {key: value for key, value in (live["metadata"].get("annotations") or {}).items() if key == HASH_ANNOTATION}
    old = wanted | {"data": live["data"], "metadata": wanted["metadata"] | ({"annotations": marks} if marks else {})}
    if any(parsed(text.encode()) != parsed(live["data"].get(key, "").encode()) for key, text in wanted["data"].items()):
        yield from _shown(Delta(old, wanted), live)


def _shown(delta: Delta, live: Json) -> Iterator[Delta]:
    if found := list(merging.differences(deltas.readable(live), deltas.readable(delta.onto(live)))):
        shown = tuple((each, None) for each in found)
        yield replace(delta, item=Item(part=deltas.OBJECTS, subject=describe(live), differences=shown))
