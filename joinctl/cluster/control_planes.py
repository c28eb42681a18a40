"""The control planes as the cluster shows them: each one's API server, and the encryption keys that it reports."""

from dataclasses import dataclass

from joinctl.cluster.api import Api, path
from joinctl.drift import key_reports
from joinctl.drift.api_server import ENCRYPTION, NAME, ApiServer
from joinctl.objects import versions


@dataclass(frozen=True, kw_only=True)
class Peer:
    name: str
    server: ApiServer  # By its mirror pod, so without its files.
    keys: key_reports.Report | None  # None if it may encrypt, and has not said with what.


def read(api: Api) -> list[Peer]:
    pods = api.items(path("Pod", namespace="kube-system"), labelSelector=f"component={NAME},{versions.MIRRORS}")
    mirrors, found = {pod["spec"].get("nodeName"): pod for pod in pods}, []
    for node in api.items(path("Node"), labelSelector=versions.ROLE):
        name = node["metadata"]["name"]
        server, keys = ApiServer(mirrors.get(name, {}), lambda _: None), key_reports.on_node(node)
        if keys is None and server.pod and not server.values(ENCRYPTION):
            keys = {}
        found.append(Peer(name=name, server=server, keys=keys))
    return found


def report_keys(api: Api, name: str, server: ApiServer) -> None:
    """Puts the keys that this control plane's API server runs with on its Node. Others count on that."""
    node, keys = api.get(path("Node", name)), key_reports.of(server.encryption)
    if node and keys is not None and keys != (key_reports.on_node(node) or {}):
        annotations = {key_reports.ANNOTATION: key_reports.annotation(keys)}
        api.patch(path("Node", name), {"metadata": {"annotations": annotations}})
