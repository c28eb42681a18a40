"""The settings that a running cluster has stored."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from joinctl import documents
from joinctl.cluster.api import Api, Forbidden, path
from joinctl.config import write
from joinctl.config.kinds import CLUSTER, KUBELET, PROXY
from joinctl.config.load import stored_cluster
from joinctl.engine.wants import Json
from joinctl.errors import PreflightError
from joinctl.inputs.cluster import NoApiServer, reachable
from joinctl.machine import Machine
from joinctl.node import conflicts
from joinctl.node.installed import Installed
from joinctl.node.settings import ClusterSettings
from joinctl.objects import kubelet_config
from joinctl.objects.components import checksum
from joinctl.objects.kubelet_config import SharedKubelet


def under(given: ClusterSettings, installed: Installed, machine: Machine, kubeconfig: Path | None) -> ClusterSettings:
    """`given`, with the cluster's document for each that the file lacks. Flags still win.

    While no API server answers, the copy that the node remembers stands in.
    """
    kinds, overrides = given.given.kinds, given.given.overrides
    api = reachable(machine, kubeconfig) if {CLUSTER, KUBELET, PROXY} - kinds else None
    held = (api and stored(api)) or (installed.remembered and installed.remembered.settings)
    if not held:
        return replace(given, guessed=CLUSTER not in kinds and not api)
    text = documents.dump(write.document(held.configuration))
    cluster = given.configuration if CLUSTER in kinds else stored_cluster(text, overrides)
    if installed.remembered and not held.kubelet.value:
        held = replace(held, kubelet=installed.remembered.settings.kubelet)
    if KUBELET in kinds or not held.kubelet.value:
        held = replace(held, kubelet=kubelet_config.shared(cluster, given.given.kubelet))
    return replace(held, configuration=cluster, proxy=given.proxy or held.proxy, given=given.given, from_file=kinds)


def stored(api: Api) -> ClusterSettings | None:
    """None until init has stored them."""

    def read(name: str) -> Json:
        with suppress(Forbidden):
            return api.get(path("ConfigMap", name, "kube-system")) or {}
        return {}

    def document(config_map: Json, key: str) -> tuple[Json, bool]:
        """With whether a user wrote it, which kubeadm tells by a checksum."""
        data, metadata = config_map.get("data") or {}, config_map.get("metadata", {})
        value = documents.load(data[key], f"ConfigMap kube-system/{metadata['name']}") if key in data else {}
        return value, not checksum(data).items() <= (metadata.get("annotations") or {}).items()

    if not (text := (read("kubeadm-config").get("data") or {}).get(CLUSTER)):
        return None
    kubelet, user_supplied = document(read("kubelet-config"), "kubelet")
    proxy, is_custom = document(read("kube-proxy"), "config.conf")
    return ClusterSettings(
        configuration=stored_cluster(text),
        kubelet=SharedKubelet(value=kubelet, user_supplied=user_supplied),
        proxy=proxy if proxy and is_custom else None,
    )


def whole(api: Api) -> ClusterSettings:
    """The same for a change of a running node, which would lose its settings if it took a missing one for empty."""
    found = stored(api)
    if not (found and found.kubelet.value):
        raise PreflightError(conflicts.not_stored("kubelet-config" if found else "kubeadm-config"))
    return found


def required(api: Api | None) -> Api:
    if api is None:
        raise NoApiServer
    return api
