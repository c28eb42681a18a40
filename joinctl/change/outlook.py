"""Which version is next for a cluster, and kubeadm's UpgradePlan for it."""

from collections.abc import Iterator

from joinctl.change import add_on_images, etcd_route
from joinctl.change.observed import Observed
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.kinds import API_VERSIONS, KUBELET, PROXY
from joinctl.engine.wants import Json
from joinctl.manifests import images
from joinctl.node import plan
from joinctl.node.plan import NodePlan
from joinctl.objects import versions
from joinctl.releases import release, skew
from joinctl.validation.review import Review
from joinctl.versions import Version


def next_version(observed: Observed, begun: Version, review: Review) -> Version:
    """Where kubeadm would ask the internet. `begun` is the version that the cluster may be on its way to."""
    stored, kubelet = observed.stored.configuration.version, observed.ask.kubelet_version()
    if observed.journal.notes.is_change or versions.behind(running := observed.ask.running_versions(True), stored):
        return begun
    if etcd_route.begun(running, versions.tag(images.etcd(observed.stored.configuration))):
        return begun
    if kubelet and skew.goes_back(kubelet, stored):
        return kubelet
    if not (entry := release(skew.next_series(stored))).in_table:
        return stored
    review.say(f"no version was given, so this is for {entry.basis}; a later patch release of it will do as well")
    return entry.basis


def components(observed: Observed, new: NodePlan, *, with_etcd: bool) -> Iterator[Json]:
    running, target = observed.ask.running_versions(True), str(new.cp.cluster.version)

    def on_nodes(name: str, gets: str) -> Iterator[Json]:
        for node, tag in sorted(running.get(name, {}).items()):
            yield {"name": name, "currentVersion": tag, "newVersion": gets, "nodeName": node}

    for name in ("kubelet", *COMPONENTS):
        yield from on_nodes(name, target)
    for shown, add_on in (("kube-proxy", plan.PROXY), ("CoreDNS", plan.COREDNS)):
        if found := add_on_images.of(add_on, new, observed.find, observed.installed):
            has, gets = map(versions.tag, (found.running, found.running if found.stays else found.asked))
            yield {"name": shown, "currentVersion": has, "newVersion": gets}
    if with_etcd:
        yield from on_nodes("etcd", versions.tag(new.etcd_image() or images.etcd(new.cp.cluster)))


def document(observed: Observed, target: Version, changes: list[Json]) -> Json:
    stored = observed.stored.configuration.version
    kind = f"version in the v{stored.series_name} series" if skew.same_series(stored, target) else "stable version"
    kind = {"": kind, "rc": "release candidate version"}.get(target.pre_release, "experimental version")
    groups = (API_VERSIONS[each][0].split("/") for each in (PROXY, KUBELET))
    return {
        "kind": "UpgradePlan",
        "apiVersion": "output.kubeadm.k8s.io/v1alpha3",
        "availableUpgrades": [{"description": kind, "components": changes}],
        "configVersions": [
            {"group": group, "currentVersion": name, "preferredVersion": name, "manualUpgradeRequired": False}
            for group, name in groups
        ],
    }
