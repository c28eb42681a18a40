"""One entry for each Kubernetes series. Each names only what changed since the one before."""

from collections.abc import Callable
from dataclasses import replace

from joinctl.releases.entry import Release
from joinctl.versions import Version

_1_31 = Release(
    basis=Version(1, 31, 4),
    etcd_tags={0: "3.5.15-0", 14: "3.5.24-0"},
    coredns_tag="v1.11.3",
    pause_tag="3.10",
    unnamed_etcd=Version(3, 5, 24),
    gates_on=frozenset(),
    gates_always_on=frozenset(),
    has_etcd_http_endpoints=False,
    patches_kube_proxy=False,
    scheduler_has_livez=False,
    probes_name_ports=False,
    coredns_caches_cluster_names=True,
    kubeconfigs_have_preferences=True,
    kubelet_takes_pause_flag=True,
    mounts_flexvolume=True,
    default_proxy_mode="",
    ipvs_deprecated=False,
    extra_args_last_from=None,
    kubelet_client_role_from=None,
    required_programs=("conntrack", "ip", "iptables", "nsenter", "mount"),
    advised_programs=("ethtool", "tc", "touch"),
    cgroup_v1_deprecated=False,
    cgroup_v1_fails_by_default=False,
    wants_runtime_config=False,
)
_1_32 = replace(
    _1_31,
    basis=Version(1, 32, 3),
    etcd_tags={0: "3.5.16-0", 10: "3.5.24-0"},
    scheduler_has_livez=True,
    coredns_caches_cluster_names=False,
    extra_args_last_from=12,
    required_programs=("ip", "iptables", "nsenter", "mount"),
    cgroup_v1_deprecated=True,
)
_1_33 = replace(
    _1_32,
    basis=Version(1, 33, 4),
    etcd_tags={0: "3.5.21-0", 6: "3.5.24-0"},
    coredns_tag="v1.12.0",
    gates_on=frozenset({"ControlPlaneKubeletLocalMode", "WaitForAllControlPlaneComponents"}),
    extra_args_last_from=8,
    kubelet_client_role_from=12,
    required_programs=("mount", "losetup", "cp"),
    advised_programs=(),
)
_1_34 = replace(
    _1_33,
    basis=Version(1, 34, 3),
    etcd_tags={0: "3.6.4-0", 2: "3.6.5-0"},
    coredns_tag="v1.12.1",
    pause_tag="3.10.1",
    gates_on=_1_33.gates_on | {"NodeLocalCRISocket"},
    probes_name_ports=True,
    kubeconfigs_have_preferences=False,
    extra_args_last_from=4,
    kubelet_client_role_from=8,
)
_1_35 = replace(
    _1_34,
    basis=Version(1, 35, 6),
    etcd_tags={0: "3.6.6-0"},
    coredns_tag="v1.13.1",
    gates_always_on=frozenset({"ControlPlaneKubeletLocalMode", "WaitForAllControlPlaneComponents"}),
    has_etcd_http_endpoints=True,
    kubelet_takes_pause_flag=False,
    extra_args_last_from=1,
    kubelet_client_role_from=5,
    cgroup_v1_fails_by_default=True,
    wants_runtime_config=True,
)
_1_36 = replace(
    _1_35,
    basis=Version(1, 36, 2),
    etcd_tags={0: "3.6.8-0"},
    coredns_tag="v1.14.2",
    pause_tag="3.10.2",
    unnamed_etcd=Version(3, 6, 8),
    gates_always_on=_1_35.gates_always_on | {"NodeLocalCRISocket"},
    mounts_flexvolume=False,
    extra_args_last_from=0,
    kubelet_client_role_from=1,
)
_1_37 = replace(
    _1_36,
    basis=Version(1, 37, 0),
    ran=False,
    etcd_tags={0: "3.7.0-0"},
    coredns_tag="v1.14.6",
    unnamed_etcd=Version(3, 7, 0),
    patches_kube_proxy=True,
    default_proxy_mode="iptables",
    ipvs_deprecated=True,
    kubelet_client_role_from=0,
)

RELEASES = (_1_31, _1_32, _1_33, _1_34, _1_35, _1_36, _1_37)
TESTED = tuple(entry.basis for entry in RELEASES if entry.ran)
OLDEST, NEWEST = TESTED[0], TESTED[-1]


def release(version: Version) -> Release:
    """The entry of that series. The nearest one stands in for a series that has none."""
    entry = next((entry for entry in RELEASES if entry.basis.series >= version.series), RELEASES[-1])
    return replace(entry, asked=version)


def may_have(version: Version, has: Callable[[Release], bool]) -> bool:
    """Whether `version` may have something that its entry's data lacks. What was removed does not come back."""
    own = release(version)
    if own.older_than_table:
        return True
    earlier = any(has(entry) for entry in RELEASES if entry.basis < own.basis)
    if own.newer_than_table or not own.ran:
        return not earlier
    # A later patch release may have taken it from a newer series.
    return version > own.basis and any(has(entry) for entry in RELEASES if entry.basis > own.basis)


def elsewhere(version: Version, has: Callable[[Release], bool]) -> str:
    """Advice on something that `version` lacks, if another release has it."""
    others = [entry.basis for entry in RELEASES if has(entry)]
    if not others:
        return ""
    if others[0] > version:
        return f"it needs v{others[0].series_name} or later"
    return f"remove it: v{others[-1].series_name} was the last to have it"
