"""The model as kubeadm serialises it, in v1beta4."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import is_dataclass, replace
from typing import Any

from joinctl.config import model
from joinctl.config.kinds import V1BETA4, Json, fields_of
from joinctl.documents.durations import format_duration
from joinctl.releases import release
from joinctl.versions import Version

Value = (
    model.InitConfiguration
    | model.ClusterConfiguration
    | model.JoinConfiguration
    | model.ResetConfiguration
    | model.UpgradeConfiguration
)

# Fields that are written even when they are empty.
_ALWAYS: Mapping[type, tuple[str, ...]] = {
    model.Arg: ("name", "value"),
    model.Taint: ("key", "effect"),
    model.NodeRegistration: ("taints",),
    model.HostPathMount: ("name", "hostPath", "mountPath"),
    model.ExternalEtcd: ("endpoints", "caFile", "certFile", "keyFile"),
    model.TokenDiscovery: ("token",),
    model.FileDiscovery: ("kubeConfigPath",),
}


def document(value: Value, version: Version | None = None) -> Json:
    """`version` stands in for a ClusterConfiguration's kubernetesVersion where that is empty or a label."""
    if isinstance(value, model.ClusterConfiguration) and version and not value.kubernetes_version.startswith("v"):
        value = replace(value, kubernetes_version=str(version))
    written: Json = {"apiVersion": V1BETA4, "kind": type(value).__name__, **_struct(value)}
    external = written.get("etcd", {}).get("external")
    if external and external["endpoints"] and version and release(version).has_etcd_http_endpoints:
        external.setdefault("httpEndpoints", list(external["endpoints"]))
    return written


def _struct(value: Any) -> Json:
    value = _with_defaults(value)
    cls: type = type(value)
    written: Json = {}
    for key, field in fields_of(cls).items():
        item = getattr(value, field.name)
        if item is not None and field.type is model.Seconds:
            written[key] = format_duration(item)
        elif key in _ALWAYS.get(cls, ()) or (item is not None if field.optional else item):
            written[key] = _plain(item)
    if written.get("patches") == {}:
        del written["patches"]
    return written


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return _struct(value)
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return deepcopy(dict(value)) if isinstance(value, Mapping) else value


def _with_defaults(value: Any) -> Any:
    """The model keeps None where a run must know that the user said nothing; kubeadm writes the default."""
    match value:
        case model.EtcdSettings(local=None, external=None):
            return model.EtcdSettings(local=model.LocalEtcd())
        case model.Timeouts(discovery=None):
            return replace(value, discovery=model.Seconds(300))
        case model.BootstrapToken(ttl=None, expires=None):
            return replace(value, ttl=model.Seconds(24 * 3600))
        case model.NodeRegistration(image_pull_serial=None):
            return replace(value, image_pull_serial=True)
        case model.UpgradeChecks():
            switches = {"certificate_renewal", "etcd_upgrade", "image_pull_serial"}
            on: Json = {name: True for name in switches if getattr(value, name, False) is None}
            return replace(value, **on)
    return value
