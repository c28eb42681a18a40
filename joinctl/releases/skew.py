"""Kubernetes' version skew policy."""

from joinctl.versions import Version

_KUBELET_BEHIND = 3


def kubelets_for(cluster: Version) -> str:
    """The range that a control plane accepts, in words."""
    return f"{cluster.major}.{cluster.minor - _KUBELET_BEHIND} to {cluster.series_name}"


def kubelet_breach(kubelet: Version, cluster: Version) -> str:
    """How the kubelet stands to the control plane, if the policy forbids that."""
    if newer_series(kubelet, cluster):
        return "newer than"
    if kubelet.series < (cluster.major, cluster.minor - _KUBELET_BEHIND):
        return f"more than {_KUBELET_BEHIND} minor releases behind"
    return ""


def same_or_next(old: Version, new: Version) -> bool:
    """The rule for an upgrade's step, and for a controller manager or scheduler (`old`) beside its API server."""
    return old.major == new.major and new.minor - old.minor in (0, 1)


def goes_back(installed: Version, asked: Version) -> bool:
    return asked < installed


def newer_series(one: Version, other: Version) -> bool:
    return one.series > other.series


def same_series(one: Version, other: Version) -> bool:
    return one.series == other.series


def within_a_step(old: Version, new: Version) -> bool:
    """One minor release up or down, at most."""
    return same_or_next(old, new) or same_or_next(new, old)


def next_series(version: Version) -> Version:
    return Version(version.major, version.minor + 1)
