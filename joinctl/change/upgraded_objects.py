"""What an upgrade changes in the cluster's objects: only what the two releases differ in, so others' edits stay."""

import copy
from collections.abc import Iterator
from dataclasses import replace

from joinctl import documents
from joinctl.change import add_on_images, deltas
from joinctl.change.add_on_images import Find, repository
from joinctl.change.deltas import Delta
from joinctl.config.control_plane import ControlPlane
from joinctl.config.kinds import CLUSTER
from joinctl.engine.wants import Json, parsed
from joinctl.node.installed import Installed
from joinctl.node.plan import COREDNS, NodePlan
from joinctl.objects import coredns, kube_proxy, last_change, uploads, versions
from joinctl.objects.components import HASH_ANNOTATION
from joinctl.objects.core import describe
from joinctl.releases import RELEASES
from joinctl.versions import Version


def cluster_configuration(plan: NodePlan, find: Find) -> Iterator[Delta]:
    """The stored document stays as it is but for its version, with any field that joinctl does not know."""
    if live := find(wanted := uploads.kubeadm_config(plan.cp.cluster)[0]):
        document = documents.load(live["data"][CLUSTER], describe(live))
        text = documents.dump(document | {"kubernetesVersion": str(plan.cp.cluster.version)})
        yield from _rewritten(live, wanted | {"data": live["data"] | {CLUSTER: text}})


def kubelet_configuration(plan: NodePlan, find: Find) -> Iterator[Delta]:
    if live := find(wanted := uploads.kubelet_config(plan.settings.kubelet)[0]):
        yield from _rewritten(live, wanted)


def add_on(target: str, plan: NodePlan, find: Find, installed: Installed) -> Iterator[Delta]:
    """One that is not installed stays away. CoreDNS's ConfigMap and Service are the operator's."""
    cp, name = plan.cp, add_on_images.NAMES[target]

    def objects(of: ControlPlane) -> list[Json]:
        found = coredns.objects(of.cluster) if target == COREDNS else kube_proxy.objects(of, plan.settings.proxy)
        return [body for body in found if not (target == COREDNS and body["kind"] in ("ConfigMap", "Service"))]

    if not (image := add_on_images.of(target, plan, find, installed)):
        return
    was = _release_of(image.running, target == COREDNS, cp.cluster.version)
    before = replace(cp, cluster=replace(cp.cluster, kubernetes_version=str(was)))
    for old, new in zip(objects(before), objects(cp), strict=True):
        if new["kind"] in deltas.TARGETS:
            old, new = copy.deepcopy(old), plan.spec.patches.apply(target, new, cp.cluster.version).value
            add_on_images.container(old, name)["image"] = image.asked if image.stays else image.running
        if old != new and (stored := find(new)):
            yield from Delta(old, new).shown_on(stored)


def moved_add_ons(plan: NodePlan, find: Find, installed: Installed) -> Iterator[Delta]:
    """For `apply` after an edit of the stored repository. Versions are an upgrade's, unless CoreDNS's tag is set."""
    for target, name in add_on_images.NAMES.items() if plan.spec.control_plane else ():
        if (image := add_on_images.of(target, plan, find, installed)) and not image.stays:
            is_set = target == COREDNS and plan.cp.cluster.dns.image_tag
            moved = repository(image.asked) + image.running.removeprefix(repository(image.running))
            old, new = (add_on_images.workload(target, plan) for _ in range(2))
            add_on_images.container(old, name)["image"] = image.running
            add_on_images.container(new, name)["image"] = image.asked if is_set else moved
            yield from Delta(old, new).shown_on(find(new) or old)


def of_node(last: Json, plan: NodePlan, live: Json) -> Iterator[Delta]:
    """A label or a taint that someone has changed since `last` was planned stays so."""
    return Delta(last, plan.kubelet.node, yielding=True).shown_on(live)


def _release_of(image: str, is_dns: bool, target: Version) -> Version:
    """That whose add-on this is, as far as the tag tells."""
    if not is_dns:
        return Version.of_image(image) or target
    with_tag = [entry.basis for entry in RELEASES if entry.coredns_tag == versions.tag(image)]
    return min([*with_tag, target])


def _rewritten(live: Json, wanted: Json) -> Iterator[Delta]:
    """Of the metadata, only kubeadm's checksum and the time of the last change of a setting follow the text."""
    annotations, own = live["metadata"].get("annotations") or {}, (HASH_ANNOTATION, last_change.ANNOTATION)
    marks = {key: value for key, value in annotations.items() if key in own}
    old = wanted | {"data": live["data"], "metadata": wanted["metadata"] | ({"annotations": marks} if marks else {})}
    noted = wanted["metadata"].get("annotations", {}) | last_change.carried_over(live, wanted)
    wanted = wanted | {"metadata": wanted["metadata"] | {"annotations": noted}}
    if any(parsed(text.encode()) != parsed(live["data"].get(key, "").encode()) for key, text in wanted["data"].items()):
        yield from Delta(old, wanted).shown_on(live)
