"""The control planes as the cluster shows them: each one's API server, and the encryption keys that it reports."""

from collections.abc import Iterable, Mapping

from joinctl.change import key_reports
from joinctl.change.api_server import ENCRYPTION, ApiServer
from joinctl.change.questions import Peer
from joinctl.cluster.api import Api, path
from joinctl.config.control_plane import API_SERVER
from joinctl.engine.wants import Json
from joinctl.objects import versions


def read(api: Api) -> list[Peer]:
    pods = api.items(path("Pod", namespace="kube-system"), labelSelector=f"component={API_SERVER},{versions.MIRRORS}")
    mirrors = {pod["spec"].get("nodeName"): pod for pod in pods}
    return peers(api.items(path("Node"), labelSelector=versions.ROLE), mirrors)


def peers(nodes: Iterable[Json], mirrors: Mapping[str, Json]) -> list[Peer]:
    """`mirrors` has the API servers' pods, by node."""
    found = []
    for node in nodes:
        name = node["metadata"]["name"]
        server, keys = ApiServer(mirrors.get(name, {}), lambda _: None), key_reports.on_node(node)
        if keys is None and server.pod and not server.values(ENCRYPTION):
            keys = {}
        found.append(Peer(name=name, server=server, keys=keys))
    return found


def report_keys(api: Api, name: str, keys: key_reports.Report | None) -> None:
    """Puts the keys that this control plane's API server runs with on its Node. Others count on that."""

    def reporting(node: Json | None) -> Json | None:
        if not node or keys is None or keys == (key_reports.on_node(node) or {}):
            return None
        annotations = node["metadata"].get("annotations", {}) | {key_reports.ANNOTATION: key_reports.annotation(keys)}
        return node | {
            "metadata": node["metadata"]
            | {"annotations": {key: text for key, text in annotations.items() if text is not None}}
        }

    api.update(path("Node", name), reporting)
