"""The Node that is created before its kubelet starts, with all that the kubelet and kubeadm would have given it."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from joinctl.config.model import Taint
from joinctl.engine.wants import Json
from joinctl.kubelet import flags, identity
from joinctl.kubelet.flags import Flag
from joinctl.kubelet.request import KubeletRequest

CRI_ANNOTATION = "kubeadm.alpha.kubernetes.io/cri-socket"
_NODE_IP = "alpha.kubernetes.io/provided-node-ip"  # The kubelet writes it again, in canonical form.
_CLOUD_LABELS = {
    *(f"{prefix}.kubernetes.io/{key}" for prefix in ("topology", "failure-domain.beta") for key in ("zone", "region")),
    *(f"{prefix}.kubernetes.io/instance-type" for prefix in ("node", "beta")),
}


def own_labels(request: KubeletRequest) -> dict[str, str]:
    """Those that a kubelet sets without being asked."""
    platform = {"os": "linux", "arch": request.host.architecture}
    labels = {f"{prefix}kubernetes.io/{key}": value for prefix in ("", "beta.") for key, value in platform.items()}
    return {"kubernetes.io/hostname": request.registration.name, **labels}


def build(
    request: KubeletRequest,
    config: Json,
    command: Sequence[Flag],
    *,
    taints: Sequence[Taint],
    labels: Mapping[str, str],
    provider_id: str,
) -> Json:
    annotations = {}
    attach_detach = flags.last(command, "enable-controller-attach-detach") or config.get("enableControllerAttachDetach")
    if attach_detach not in (False, "false"):
        annotations["volumes.kubernetes.io/controller-managed-attach-detach"] = "true"
    if not request.cluster.gate("NodeLocalCRISocket"):
        annotations[CRI_ANNOTATION] = request.registration.cri_socket
    if flags.last(command, "cloud-provider") == "external":
        taints = identity.united([*taints, identity.UNINITIALIZED_TAINT])
        if (addresses := flags.last(command, "node-ip")) not in ("", "0.0.0.0", "::"):
            annotations[_NODE_IP] = addresses
    role = identity.CONTROL_PLANE_LABELS if request.control_plane and request.marked else {}
    spec = {
        "taints": [identity.taint_json(taint) for taint in taints],
        "providerID": provider_id,
        "unschedulable": flags.last(command, "register-schedulable") == "false",
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": request.registration.name,
            "labels": {**own_labels(request), **labels, **role},
            "annotations": annotations,
        },
        "spec": {key: value for key, value in spec.items() if value},
    }


def first_status(resources: Mapping[str, str], identifiers: Mapping[str, str], now: datetime) -> Json:
    """A kubelet admits its static pods against the stored Node, and never again tries one for which that had no room.

    So the Node is born with room, and as not ready, which keeps the scheduler away. Health checks count from the
    condition's time, and cloud controllers and other joiners know the machine by `identifiers`.
    """
    times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), f"{now:%Y-%m-%dT%H:%M:%SZ}")
    ready = {"type": "Ready", "status": "False", "reason": "KubeletNotReady", "message": "the kubelet is starting"}
    room = {"capacity": dict(resources), "allocatable": dict(resources)}
    return {**room, "conditions": [ready | times], "nodeInfo": dict(identifiers)}


def without_cloud_values(node: Json) -> Json:
    """`node`, less what a cloud controller sets by its own knowledge once the kubelet has registered."""
    labels = {key: value for key, value in labels_of(node).items() if key not in _CLOUD_LABELS}
    annotations = {key: value for key, value in (node["metadata"].get("annotations") or {}).items() if key != _NODE_IP}
    return node | {"metadata": node["metadata"] | {"labels": labels, "annotations": annotations}}


def with_labels_of(node: Json, live: Json) -> Json:
    """`node`, with each of its labels as `live` has it, apart from those that are a cloud controller's to set."""
    labels = {
        key: value if key in _CLOUD_LABELS else labels_of(live).get(key) for key, value in labels_of(node).items()
    }
    kept = {key: value for key, value in labels.items() if value is not None}
    return node | {"metadata": node["metadata"] | {"labels": kept}}


def taints_of(node: Json) -> tuple[Taint, ...]:
    return identity.taints_in((node.get("spec") or {}).get("taints"))


def provider_id_of(node: Json) -> str:
    return str((node.get("spec") or {}).get("providerID") or "")


def labels_of(node: Json) -> dict[str, str]:
    return dict(node["metadata"].get("labels") or {})


def has_reported(node: Json) -> bool:
    return bool(node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion"))


def is_alive(node: Json) -> bool:
    """Without a network add-on a live kubelet says False. Unknown is the controller's word for a silent one."""
    conditions = node.get("status", {}).get("conditions") or []
    return any(each["type"] == "Ready" and each["status"] != "Unknown" for each in conditions)


def is_reporting(node: Json) -> bool:
    return has_reported(node) and is_alive(node)


def lacking(node: Json, wanted: Json, *, taints: Sequence[Taint]) -> Json:
    """The merge patch that gives `node` those taints, and the labels, annotations and provider ID of `wanted`."""
    metadata = {
        part: {
            key: value
            for key, value in (wanted["metadata"].get(part) or {}).items()
            if (node["metadata"].get(part) or {}).get(key) != value
        }
        for part in ("labels", "annotations")
    }
    spec: Json = {}
    if provider_id_of(wanted) not in ("", provider_id_of(node)):
        spec["providerID"] = provider_id_of(wanted)
    if missing_taints(node, taints):
        spec["taints"] = with_taints(node, taints, ())["spec"]["taints"]
    patch = {"metadata": {part: values for part, values in metadata.items() if values}, "spec": spec}
    return {part: values for part, values in patch.items() if values}


def with_taints(node: Json, added: Sequence[Taint], removed: Sequence[Taint]) -> Json:
    """A taint replaces the one of its key and effect. It is `node` itself if that is so already."""
    missing, held = missing_taints(node, added), node.get("spec", {}).get("taints") or []
    going = {(taint.key, taint.effect) for taint in (*missing, *removed)}
    taints = [
        *(each for each in held if (each["key"], each["effect"]) not in going),
        *map(identity.taint_json, missing),
    ]
    return node if taints == held else node | {"spec": node.get("spec", {}) | {"taints": taints}}


def missing_taints(node: Json, taints: Sequence[Taint]) -> list[Taint]:
    present = set(map(str, taints_of(node)))
    return [taint for taint in taints if str(taint) not in present]
