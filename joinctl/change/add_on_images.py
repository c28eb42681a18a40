"""Whether CoreDNS and kube-proxy follow the cluster's settings to another image, or keep the operator's own."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from joinctl.config.model import DNS, ClusterConfiguration
from joinctl.engine.wants import Json
from joinctl.manifests import images, reading
from joinctl.node.installed import Installed
from joinctl.node.plan import COREDNS, PROXY, NodePlan
from joinctl.objects import coredns, kube_proxy
from joinctl.releases import skew
from joinctl.versions import Version

Find = Callable[[Json], Json | None]  # The stored object of that kind and name.

NAMES = {COREDNS: "coredns", PROXY: "kube-proxy"}


@dataclass(frozen=True)
class Image:
    running: str
    asked: str
    stays: str  # Why the running one does, if so.


def of(target: str, plan: NodePlan, find: Find, installed: Installed) -> Image | None:
    """None for an add-on that is switched off, or not installed."""
    cluster, name, body = plan.cp.cluster, NAMES[target], workload(target, plan)
    is_off = cluster.dns.disabled if target == COREDNS else cluster.proxy.disabled
    if is_off or not (live := find(body)) or not (running := container(live, name).get("image")):
        return None
    asked = str(container(plan.spec.patches.apply(target, body, cluster.version).value, name).get("image", running))
    has, offered = Version.of_image(running), Version.of_image(asked)
    if target == COREDNS and has and offered and skew.goes_back(has, offered):
        return Image(running, asked, "it is newer than the release's")
    is_named = target == COREDNS and cluster.dns.image_repository
    is_ours = is_named or repository(running) in {repository(asked), *_repositories(target, cluster, installed)}
    return Image(running, asked, "" if is_ours else "its repository is not the cluster's")


def workload(target: str, plan: NodePlan) -> Json:
    return coredns.deployment(plan.cp.cluster) if target == COREDNS else kube_proxy.daemon_set(plan.cp)


def container(body: Json, name: str) -> Json:
    return reading.container(body["spec"]["template"], name)


def repository(image: str) -> str:
    folder, slash, name = image.partition("@")[0].rpartition("/")
    return f"{folder}{slash}{name.partition(':')[0]}"


def _repositories(target: str, cluster: ClusterConfiguration, installed: Installed) -> set[str]:
    """Those that the cluster's settings may have named before: the default, the API server's, and the remembered."""
    server = str(reading.container(installed.pods.get("kube-apiserver", {}), "kube-apiserver").get("image", ""))
    folders = (ClusterConfiguration.image_repository, server.rpartition("/")[0], cluster.image_repository)
    earlier = [replace(cluster, image_repository=folder, dns=DNS()) for folder in folders]
    earlier += [installed.remembered.settings.configuration] if installed.remembered else []
    return {repository(images.coredns(each) if target == COREDNS else images.kube_proxy(each)) for each in earlier}
