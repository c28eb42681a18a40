"""Which image a member of etcd keeps when the cluster's settings change, and which one a new member gets."""

from collections.abc import Iterable

from joinctl.config.model import ClusterConfiguration
from joinctl.manifests import images
from joinctl.node.remembered import Remembered
from joinctl.objects import versions
from joinctl.releases import skew
from joinctl.releases.etcd import in_image


def with_tag(image: str, tag: str) -> str:
    return f"{image.partition('@')[0].rpartition(':')[0]}:{tag}"


def pinned(cluster: ClusterConfiguration) -> str:
    return cluster.etcd.local.image_tag if cluster.etcd.local else ""


def kept(remembered: Remembered, cluster: ClusterConfiguration, running: str) -> str:
    """Empty for the image that `cluster` names. A new repository moves no version, and no default takes etcd back."""
    had, earlier, asked = remembered.etcd_image, images.etcd(remembered.settings.configuration), images.etcd(cluster)
    if running == asked:  # kubeadm may have taken it there.
        return ""
    if earlier == asked:
        return had
    has, offered = in_image(had), in_image(asked)
    is_newer = has and offered and skew.goes_back(has, offered) and not pinned(cluster)
    is_moved = has and had != earlier and versions.tag(earlier) == versions.tag(asked)
    return with_tag(asked, versions.tag(had)) if is_newer or is_moved else ""


def for_joiner(running: Iterable[str]) -> str:
    """Of the members' images, the latest of the oldest series. That one neither holds an upgrade up nor runs ahead."""
    found = {image: in_image(image) for image in running}
    known = {image: version for image, version in found.items() if version}
    oldest = [image for image in known if skew.same_series(known[image], min(known.values()))]
    return max(oldest, key=known.__getitem__, default=next(iter(found), ""))
