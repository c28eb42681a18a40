"""The Node that is created before its kubelet starts, with all that the kubelet and kubeadm would have given it."""

from collections.abc import Mapping, Sequence

from joinctl.config.model import Taint
from joinctl.kubelet import flags, identity
from joinctl.kubelet.flags import Flag
from joinctl.kubelet.request import KubeletRequest
from joinctl.wants import Json

CRI_ANNOTATION = "kubeadm.alpha.kubernetes.io/cri-socket"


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
            annotations["alpha.kubernetes.io/provided-node-ip"] = addresses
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


def with_first_status(node: Json, resources: Mapping[str, str]) -> Json:
    """A kubelet admits its static pods against the stored Node, and never again tries one for which that had no room.

    So the Node is born with room, and as not ready, which keeps the scheduler away. The kubelet replaces both.
    """
    ready = {"type": "Ready", "status": "False", "reason": "KubeletNotReady", "message": "the kubelet is starting"}
    return node | {"status": {"capacity": dict(resources), "allocatable": dict(resources), "conditions": [ready]}}


def taints_of(node: Json) -> tuple[Taint, ...]:
    return identity.taints_in((node.get("spec") or {}).get("taints"))


def provider_id_of(node: Json) -> str:
    return str((node.get("spec") or {}).get("providerID") or "")


def labels_of(node: Json) -> dict[str, str]:
    return dict(node["metadata"].get("labels") or {})


def has_reported(node: Json) -> bool:
    return bool(node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion"))


def is_reporting(node: Json) -> bool:
    """Without a network add-on a live kubelet says False. Unknown is the controller's word for a silent one."""
    conditions = node.get("status", {}).get("conditions") or []
    return has_reported(node) and any(each["type"] == "Ready" and each["status"] != "Unknown" for each in conditions)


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
    if missing := missing_taints(node, taints):
        replaced = {(taint.key, taint.effect) for taint in missing}
        kept = [entry for entry in node["spec"].get("taints") or [] if (entry["key"], entry["effect"]) not in replaced]
        spec["taints"] = [*kept, *map(identity.taint_json, missing)]
    patch = {"metadata": {part: values for part, values in metadata.items() if values}, "spec": spec}
    return {part: values for part, values in patch.items() if values}


def missing_taints(node: Json, taints: Sequence[Taint]) -> list[Taint]:
    present = set(map(str, taints_of(node)))
    return [taint for taint in taints if str(taint) not in present]
