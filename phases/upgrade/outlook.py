"""Which version is next for a cluster, and kubeadm's UpgradePlan for it."""

from collections.abc import Iterator

from joinctl.config.control_plane import COMPONENTS
from joinctl.config.kinds import API_VERSIONS, KUBELET, PROXY
from joinctl.drift import add_on_images
from joinctl.engine import events
from joinctl.engine.wants import Json
from joinctl.node import plan
from joinctl.objects import versions
from joinctl.phases.upgrade.run import UpgradeRun
from joinctl.releases import release, skew
from joinctl.versions import Version


def next_version(run: UpgradeRun) -> Version:
    """Where kubeadm would ask the internet."""
    stored, kubelet = run.stored.configuration.version, run.host.kubelet_version
    if run.is_resuming or versions.behind(run.running(), stored):
        return run.target
    if kubelet and skew.goes_back(kubelet, stored):
        return kubelet
    if not (entry := release(skew.next_series(stored))).in_table:
        return stored
    events.note(f"no version was given, so this is for {entry.basis}; a later patch release of it will do as well")
    return entry.basis


def components(run: UpgradeRun) -> Iterator[Json]:
    running, target = run.running(), str(run.target)

    def on_nodes(name: str, new: str) -> Iterator[Json]:
        for node, tag in sorted(running.get(name, {}).items()):
            yield {"name": name, "currentVersion": tag, "newVersion": new, "nodeName": node}

    for name in ("kubelet", *COMPONENTS):
        yield from on_nodes(name, target)
    for shown, add_on in (("kube-proxy", plan.PROXY), ("CoreDNS", plan.COREDNS)):
        if found := add_on_images.of(add_on, run.plan, run.find, run.installed):
            has, gets = map(versions.tag, (found.running, found.running if found.stays else found.asked))
            yield {"name": shown, "currentVersion": has, "newVersion": gets}
    if run.asked.etcd_upgrade is not False:
        yield from on_nodes("etcd", versions.tag(run.etcd_image))


def document(run: UpgradeRun, changes: list[Json]) -> Json:
    stored = run.stored.configuration.version
    kind = f"version in the v{stored.series_name} series" if skew.same_series(stored, run.target) else "stable version"
    kind = {"": kind, "rc": "release candidate version"}.get(run.target.pre_release, "experimental version")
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
