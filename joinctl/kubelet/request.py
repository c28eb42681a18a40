"""All that goes into a node's kubelet files and its Node: what was asked for, and what the host already has."""

from collections.abc import Callable
from dataclasses import dataclass, field

from joinctl.config.model import ClusterConfiguration, NodeRegistration, Taint
from joinctl.engine.wants import Json
from joinctl.errors import Source
from joinctl.kubelet.flags import Flag
from joinctl.kubelet.identity import CONTROL_PLANE_TAINT
from joinctl.kubelet.unit import KubeletUnit
from joinctl.patching import PatchSet
from joinctl.versions import Version

Locate = Callable[..., Source | None]


def nowhere(*_path: str | int) -> None:
    """Locates what no user wrote."""


@dataclass(frozen=True, kw_only=True)
class KubeletHost:
    hostname: str
    version: Version
    architecture: str = "amd64"
    resolv_conf: str = ""
    unit: KubeletUnit = field(default_factory=KubeletUnit)


@dataclass(frozen=True, kw_only=True)
class KubeletRequest:
    host: KubeletHost
    cluster: ClusterConfiguration
    registration: NodeRegistration
    control_plane: bool
    shared: Json  # The cluster's KubeletConfiguration.
    own: Json = field(default_factory=dict)  # This node's, from the user's file.
    flags: tuple[Flag, ...] = ()  # --node-label and its kin, as the kubelet flags that they stand for.
    patches: PatchSet = field(default_factory=PatchSet)
    marked: bool = True  # False when mark-control-plane is skipped.
    locate_registration: Locate = nowhere
    locate_own: Locate = nowhere


def registration_taints(registration: NodeRegistration, *, as_control_plane: bool) -> tuple[Taint, ...]:
    if registration.taints is None:
        return (CONTROL_PLANE_TAINT,) if as_control_plane else ()
    return registration.taints
