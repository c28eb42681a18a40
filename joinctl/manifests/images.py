"""The images that a cluster runs."""

from joinctl.config.model import ClusterConfiguration

_DEFAULT_REPOSITORY = ClusterConfiguration.image_repository


def component(name: str, cluster: ClusterConfiguration) -> str:
    # A tag cannot hold the `+` of a version such as v1.34.3+vendor.
    return f"{cluster.image_repository}/{name}:{str(cluster.version).replace('+', '_')}"


def kube_proxy(cluster: ClusterConfiguration) -> str:
    return component("kube-proxy", cluster)


def pause(cluster: ClusterConfiguration) -> str:
    return f"{cluster.image_repository}/pause:{cluster.release.pause_tag}"


def etcd(cluster: ClusterConfiguration) -> str:
    local = cluster.etcd.stacked
    repository, tag = (local.image_repository, local.image_tag) if local else ("", "")
    return f"{repository or cluster.image_repository}/etcd:{tag or cluster.release.etcd_tag}"


def coredns(cluster: ClusterConfiguration) -> str:
    repository = cluster.dns.image_repository or cluster.image_repository
    # Only the default registry keeps CoreDNS in a folder of its own.
    folder = "/coredns" if repository == _DEFAULT_REPOSITORY else ""
    return f"{repository}{folder}/coredns:{cluster.dns.image_tag or cluster.release.coredns_tag}"
