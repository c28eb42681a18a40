"""What the kubelet's and kube-proxy's configurations share: defaults, Go's notation, and kubeadm's checksum."""

import hashlib
from collections.abc import Mapping
from typing import Any

from joinctl.documents.durations import format_duration, parse_duration
from joinctl.engine.wants import Json
from joinctl.schema.retyping import retype
from joinctl.schema.types import Structs, element, structs
from joinctl.versions import Version

HASH_ANNOTATION = "kubeadm.kubernetes.io/component-config.hash"


def completed(given: Json, defaults: Json, version: Version) -> Json:
    """`given` with `defaults` wherever it has nothing, as Go writes it. Unknown fields stay, for a newer component."""
    kind = defaults["kind"]
    value = retype(kind, _filled(given, defaults), version, keep_unknown=True)
    result: Json = _with_go_durations(structs(version), kind, value)
    return result


def checksum(data: Mapping[str, str]) -> dict[str, str]:
    """The annotation which tells `kubeadm upgrade` that nobody has customised this ConfigMap."""
    digest = hashlib.sha256("".join(data[key] for key in sorted(data)).encode())
    return {HASH_ANNOTATION: f"sha256:{digest.hexdigest()}"}


def _filled(given: Json, defaults: Json) -> Json:
    result = dict(given)
    for key, default in defaults.items():
        if isinstance(default, dict):
            result[key] = _filled(given.get(key) or {}, default)
        elif given.get(key) in (None, ""):
            result[key] = default
    return result


def _with_go_durations(table: Structs, type_: str, value: Any) -> Any:
    type_ = type_.lstrip("*")
    if isinstance(value, str) and type_ in ("Duration", "TimeOrMetaDuration"):
        return format_duration(parse_duration(value))
    if isinstance(value, list) and type_.startswith("[]"):
        return [_with_go_durations(table, element(type_), item) for item in value]
    if isinstance(value, dict) and type_ in table:
        fields = table[type_]
        return {k: _with_go_durations(table, fields[k].type, v) if k in fields else v for k, v in value.items()}
    return value
