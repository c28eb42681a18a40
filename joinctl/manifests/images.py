"""The images that a cluster runs. The tags are those of the tested kubeadm of each series."""

from joinctl.config.model import ClusterConfiguration
from joinctl.machine import COMPONENTS
from joinctl.versions import nearest_tested

_DEFAULT_REPOSITORY = ClusterConfiguration.image_repository
_TAGS = {
    (1, 31): {"etcd": "3.5.15-0", "coredns": "v1.11.3", "pause": "3.10"},
    (1, 32): {"etcd": "3.5.16-0", "coredns": "v1.11.3", "pause": "3.10"},
    (1, 33): {"etcd": "3.5.21-0", "coredns": "v1.12.0", "pause": "3.10"},
    (1, 34): {"etcd": "3.6.5-0", "coredns": "v1.12.1", "pause": "3.10.1"},
}


def component(name: str, cluster: ClusterConfiguration) -> str:
    # A tag cannot hold the `+` of a version such as v1.34.3+vendor.
    return f"{cluster.image_repository}/{name}:{str(cluster.version).replace('+', '_')}"


def kube_proxy(cluster: ClusterConfiguration) -> str:
    return component("kube-proxy", cluster)


def pause(cluster: ClusterConfiguration) -> str:
    return f"{cluster.image_repository}/pause:{_tag('pause', cluster)}"


def etcd(cluster: ClusterConfiguration) -> str:
    local = cluster.etcd.stacked
    repository, tag = (local.image_repository, local.image_tag) if local else ("", "")
    return f"{repository or cluster.image_repository}/etcd:{tag or _tag('etcd', cluster)}"


def coredns(cluster: ClusterConfiguration) -> str:
    repository = cluster.dns.image_repository or cluster.image_repository
    # Only the default registry keeps CoreDNS in a folder of its own.
    folder = "/coredns" if repository == _DEFAULT_REPOSITORY else ""
    return f"{repository}{folder}/coredns:{cluster.dns.image_tag or _tag('coredns', cluster)}"


def control_plane(cluster: ClusterConfiguration) -> list[str]:
    return [component(name, cluster) for name in COMPONENTS] + ([etcd(cluster)] if cluster.etcd.stacked else [])


def all_images(cluster: ClusterConfiguration) -> list[str]:
    return [
        *(component(name, cluster) for name in COMPONENTS),
        *([] if cluster.proxy.disabled else [kube_proxy(cluster)]),
        *([] if cluster.dns.disabled else [coredns(cluster)]),
        pause(cluster),
        *([etcd(cluster)] if cluster.etcd.stacked else []),
    ]


def _tag(name: str, cluster: ClusterConfiguration) -> str:
    return _TAGS[nearest_tested(cluster.version).series][name]
