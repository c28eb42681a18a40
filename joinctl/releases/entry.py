"""The questions that can be asked of a Kubernetes release."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class Release:
    basis: Version  # The patch release that the entry and its generated data were taken from.
    asked: Version | None = None  # The one that it answers for, which `release` fills in.
    ran: bool = True  # Whether the tests ran its programs. If not, it was only read.

    # Images.
    etcd_tags: Mapping[int, str]  # By the first patch release that has each.
    coredns_tag: str
    pause_tag: str
    unnamed_etcd: Version  # What kubeadm takes an etcd for when its tag names no version.

    # kubeadm's configuration.
    gates_on: frozenset[str]  # Unless the configuration says otherwise.
    gates_always_on: frozenset[str]  # Locked, or gone with their behaviour left.
    has_etcd_http_endpoints: bool
    patches_kube_proxy: bool

    # Files and objects.
    scheduler_has_livez: bool
    probes_name_ports: bool
    coredns_caches_cluster_names: bool
    kubeconfigs_have_preferences: bool
    kubelet_takes_pause_flag: bool
    mounts_flexvolume: bool
    default_proxy_mode: str
    ipvs_deprecated: bool

    # Changes that were backported: the first patch release of this series that has each, if any.
    extra_args_last_from: int | None
    kubelet_client_role_from: int | None

    # What its kubelet needs of a machine.
    required_programs: tuple[str, ...]
    advised_programs: tuple[str, ...]
    cgroup_v1_deprecated: bool
    cgroup_v1_fails_by_default: bool
    wants_runtime_config: bool  # The CRI call, which containerd 1 lacks.

    @property
    def version(self) -> Version:
        return self.asked or self.basis

    @property
    def newer_than_table(self) -> bool:
        return self.version.series > self.basis.series

    @property
    def older_than_table(self) -> bool:
        return self.version.series < self.basis.series

    @property
    def in_table(self) -> bool:
        return self.version.series == self.basis.series

    @property
    def etcd_tag(self) -> str:
        return self.etcd_tags[max(first for first in self.etcd_tags if self._reached(first))]

    @property
    def extra_args_last(self) -> bool:
        """Whether extraArgs follow the default flags in the user's order, or are sorted in among them."""
        return self._reached(self.extra_args_last_from)

    @property
    def kubelet_client_has_own_role(self) -> bool:
        """Whether the API server calls kubelets by a binding of its own, or as one of the cluster's admins."""
        return self._reached(self.kubelet_client_role_from)

    @property
    def kubelet_asks_cgroup_driver(self) -> bool:
        """From the container runtime, whose answer then outranks `cgroupDriver`."""
        return not self.older_than_table

    def data(self, name: str) -> Any:
        """What a generator wrote for this series: `flags` or `schema`."""
        return json.loads((files("joinctl.releases") / "data" / self.data_file(name)).read_bytes())

    def data_file(self, name: str) -> str:
        return f"{self.basis.series_name}-{name}.json"

    def _reached(self, patch: int | None) -> bool:
        return patch is not None and (self.newer_than_table or self.version.patch >= patch)
