"""Marks by which `doctor` sees which nodes have yet to follow a change of the shared ConfigMaps."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import datetime

from joinctl.engine.wants import Json

SHARED = ("kubelet-config", "kubeadm-config")  # A worker follows only the first.
PLANNED_FROM = (*SHARED, "kube-proxy")
_APPLIED = "joinctl/applied"
_FORMAT = "v1:"


def stamped(config_map: Json, now: datetime) -> Json:
    """With the time of the upload. A Node that is younger was made from this content."""
    annotations = config_map["metadata"].get("annotations", {}) | {_APPLIED: f"{_FORMAT}{now:%Y-%m-%dT%H:%M:%SZ}"}
    return config_map | {"metadata": config_map["metadata"] | {"annotations": annotations}}


def annotations(config_maps: Iterable[Json]) -> dict[str, str]:
    """For a Node that has these."""
    return {
        f"joinctl/{each['metadata']['name']}": _FORMAT
        + hashlib.sha256(repr(sorted(each.get("data", {}).items())).encode()).hexdigest()[:16]
        for each in config_maps
    }


def is_tracked(node: Json, config_maps: Sequence[Json]) -> bool:
    """Until an apply has changed one of them, no Node needs a mark."""
    keys = [key for each in (node, *config_maps) for key in each["metadata"].get("annotations") or {}]
    return bool(config_maps) and any(key.startswith("joinctl/") for key in keys)


def is_behind(node: Json, config_map: Json) -> bool:
    ((key, current),) = annotations([config_map]).items()
    if has := (node["metadata"].get("annotations") or {}).get(key):
        return bool(has.startswith(_FORMAT) and has != current)
    applied = (config_map["metadata"].get("annotations") or {}).get(_APPLIED, "")
    return bool(applied.startswith(_FORMAT) and node["metadata"]["creationTimestamp"] < applied.removeprefix(_FORMAT))
