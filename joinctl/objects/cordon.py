"""A Node's cordon, and the annotation that says what `joinctl node drain` set it for."""

from joinctl.engine.wants import Json

# Not under `joinctl/`: every release takes a Node with such a key for one that follows the ConfigMaps by marks.
ANNOTATION = "drain.joinctl/reason"
_FORMAT = "v1:"


def is_cordoned(node: Json) -> bool:
    return bool(node.get("spec", {}).get("unschedulable"))


def reason(node: Json) -> str | None:
    text: str = (node["metadata"].get("annotations") or {}).get(ANNOTATION, "")
    return text.removeprefix(_FORMAT) if text.startswith(_FORMAT) else None


def patch(*, cordoned: bool, why: str = "") -> Json:
    """One write sets both, so that a run which is killed cannot leave a cordon without its reason."""
    annotations = {ANNOTATION: _FORMAT + why if why else None}
    return {"metadata": {"annotations": annotations}, "spec": {"unschedulable": cordoned or None}}
