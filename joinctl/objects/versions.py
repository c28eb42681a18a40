"""Which version of each component runs on which node, by the Nodes and the static pods' mirrors."""

from collections.abc import Iterable, Mapping

from joinctl.engine.wants import Json
from joinctl.manifests import reading
from joinctl.versions import Version

Running = Mapping[str, Mapping[str, str]]  # An image's tag, by component and by node.

MIRRORS, ROLE = "tier=control-plane", "node-role.kubernetes.io/control-plane"  # Selectors.
_API_SERVER = "kube-apiserver"


def running(nodes: Iterable[Json], pods: Iterable[Json]) -> Running:
    """A control plane whose API server has no mirror pod just now is listed with no tag."""
    found: dict[str, dict[str, str]] = {"kubelet": {}, _API_SERVER: {}}
    for node in nodes:
        name = node["metadata"]["name"]
        found["kubelet"][name] = node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion", "")
        if ROLE in (node["metadata"].get("labels") or {}):
            found[_API_SERVER][name] = ""
    for pod in pods:
        component = pod["metadata"]["labels"].get("component", "")
        if image := reading.container(pod, component).get("image"):
            found.setdefault(component, {})[pod["spec"]["nodeName"]] = tag(image)
    return found


def tag(image: str) -> str:
    """With the `+` that a tag cannot hold."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2].replace("_", "+")


def known(tags: Mapping[str, str]) -> dict[str, Version]:
    """Leaves out each node whose tag names no version."""
    found = {node: Version.of_image(f":{text}") for node, text in sorted(tags.items())}
    return {node: version for node, version in found.items() if version}


def of_kubelet(node: Json | None) -> Version | None:
    return next(iter(known(running([node] if node else [], ())["kubelet"]).values()), None)


def behind(versions: Running, target: Version) -> list[str]:
    """The control planes that are not known to run `target`."""
    has = known(versions[_API_SERVER])
    return [node for node in sorted(versions[_API_SERVER]) if has.get(node) != target]
