"""What a run needs of its machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from joinctl.config.model import Networking
from joinctl.engine.wants import Json
from joinctl.kubelet.flags import Flag
from joinctl.releases import Release, release
from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class Needs:
    node_name: str
    cri_socket: str
    control_plane: bool
    version: Version  # The cluster's.
    kubelet_version: Version | None  # None if there is no kubelet.
    starts_kubelet: bool = False  # Not if this run only writes files.
    ports: tuple[int, ...] = ()
    absent_files: tuple[Path, ...] = ()
    empty_directories: tuple[Path, ...] = ()
    urls: tuple[str, ...] = ()  # These and the subnets must be reached without a proxy.
    subnets: tuple[str, ...] = ()
    ipv4: bool = True
    ipv6: bool = False
    cgroup_driver: str = "systemd"  # The kubelet's.
    pause_image: str = ""
    data_directories: tuple[Path, ...] = ()
    address: str = ""  # The one that a control plane advertises.
    networking: Networking = field(default_factory=Networking)
    pods: Mapping[str, Json] = field(default_factory=dict)  # The static pods as patched, by component.
    checked_files: tuple[Path, ...] = ()  # Files of theirs that the run brings, or looks for by itself.
    kubelet_command: tuple[Flag, ...] = ()
    kubelet_config: Json = field(default_factory=dict)  # With all its layers.

    @property
    def kubelet(self) -> Release:
        """It is the kubelet that uses the machine, so its release decides."""
        return release(self.kubelet_version or self.version)
