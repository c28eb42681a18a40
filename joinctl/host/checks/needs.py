"""What a run needs of its machine."""

from dataclasses import dataclass
from pathlib import Path

from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class Needs:
    node_name: str
    cri_socket: str
    control_plane: bool
    version: Version  # The cluster's.
    kubelet_version: Version | None  # None if there is no kubelet.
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
