"""Cuts a Node or a pod down to what the checks read. Most of either is managed fields, images and volumes."""

from joinctl.engine.wants import Json


def node(whole: Json) -> Json:
    metadata, status = whole["metadata"], whole.get("status", {})
    own = {key: text for key, text in (metadata.get("annotations") or {}).items() if "joinctl" in key}
    return {
        "metadata": _only(metadata, "name", "uid", "labels", "creationTimestamp") | {"annotations": own},
        "spec": _only(whole.get("spec", {}), "taints", "providerID", "unschedulable"),
        "status": {
            "conditions": _conditions(status, "Ready"),
            "addresses": status.get("addresses") or [],
            "daemonEndpoints": status.get("daemonEndpoints") or {},
            "nodeInfo": _only(status.get("nodeInfo", {}), "kubeletVersion"),
        },
    }


def pod(whole: Json) -> Json:
    """Enough to say why it does not run."""
    status, fields = whole.get("status", {}), ("name", "image", "state", "lastState", "ready", "restartCount")
    containers = {
        part: [_only(each, *fields) for each in status.get(part) or []]
        for part in ("initContainerStatuses", "containerStatuses")
    }
    return {
        "metadata": _only(whole["metadata"], "name", "ownerReferences", "deletionTimestamp"),
        "status": _only(status, "phase", "message") | containers | {"conditions": _conditions(status, "PodScheduled")},
    }


def _only(value: Json, *keys: str) -> Json:
    return {key: value[key] for key in keys if key in value}


def _conditions(status: Json, kind: str) -> list[Json]:
    found = (each for each in status.get("conditions") or [] if each["type"] == kind)
    return [_only(each, "type", "status", "message") for each in found]
