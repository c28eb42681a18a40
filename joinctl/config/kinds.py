"""The kinds of document in a configuration file, and the YAML fields of the model's classes."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from joinctl.config import model

Json = dict[str, Any]
Path = tuple[str | int, ...]

GROUP = "kubeadm.k8s.io"
V1BETA4, V1BETA3 = f"{GROUP}/v1beta4", f"{GROUP}/v1beta3"
INIT, CLUSTER, JOIN, RESET = "InitConfiguration", "ClusterConfiguration", "JoinConfiguration", "ResetConfiguration"
KUBELET, PROXY, UPGRADE = "KubeletConfiguration", "KubeProxyConfiguration", "UpgradeConfiguration"

MODELS: Mapping[str, type] = {
    INIT: model.InitConfiguration,
    CLUSTER: model.ClusterConfiguration,
    JOIN: model.JoinConfiguration,
    RESET: model.ResetConfiguration,
    UPGRADE: model.UpgradeConfiguration,
}
# The preferred version comes first.
API_VERSIONS: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys((INIT, CLUSTER, JOIN), (V1BETA4, V1BETA3)),
    **dict.fromkeys((RESET, UPGRADE), (V1BETA4,)),
    KUBELET: ("kubelet.config.k8s.io/v1beta1",),
    PROXY: ("kubeproxy.config.k8s.io/v1alpha1",),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelField:
    name: str
    type: Any
    optional: bool  # A pointer in Go: its zero value differs from its absence.


@cache
def fields_of(cls: type) -> Mapping[str, ModelField]:
    """By YAML key."""
    found = {}
    for field in dataclasses.fields(cls):
        first, *others = field.name.split("_")
        optional = get_origin(field.type) in (Union, UnionType)
        type_ = next(arg for arg in get_args(field.type) if arg is not NoneType) if optional else field.type
        key = field.metadata.get("key", first + "".join(map(str.capitalize, others)))
        found[key] = ModelField(name=field.name, type=type_, optional=optional)
    return found


def dotted(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
