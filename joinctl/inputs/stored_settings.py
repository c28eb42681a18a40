"""The settings that a running cluster has stored."""

from dataclasses import replace
from pathlib import Path

from joinctl import documents
from joinctl.cluster.api import Api, path
from joinctl.config import write
from joinctl.config.kinds import CLUSTER, KUBELET, PROXY
from joinctl.config.load import stored_cluster
from joinctl.inputs.cluster import reachable
from joinctl.machine import Machine
from joinctl.node.installed import Installed
from joinctl.node.settings import ClusterSettings
from joinctl.objects import kubelet_config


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
    return ClusterSettings.stored(lambda name: api.get(path("ConfigMap", name, "kube-system")))
