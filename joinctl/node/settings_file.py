"""A cluster's settings as a file for `--config`, to be kept in git."""

import copy
from collections.abc import Callable

from joinctl import documents
from joinctl.config import write
from joinctl.config.control_plane import ControlPlane
from joinctl.config.load import stored_cluster
from joinctl.engine.wants import Json
from joinctl.node.settings import ClusterSettings
from joinctl.objects import kube_proxy, kubelet_config

HEADER = "# The settings that all nodes of this cluster share. To change them: joinctl apply --config FILE\n"
_DEFAULT_PROXY = "# kube-proxy has its release's defaults. A KubeProxyConfiguration here would take their place.\n"
_UNSET: tuple[object, ...] = (None, "", "0", "0s", 0, [], {})  # How Go writes a field that nobody has set.


def text_of(settings: ClusterSettings) -> str:
    """It has nothing of any one node, and depends on nothing but the settings.

    kube-proxy's document is left out while nobody has written one: to store it would mark it as customised.
    """
    cluster = settings.configuration
    anywhere = ControlPlane(cluster=cluster, name="", address="", port=0)
    found = [
        _tidy(write.document(cluster), lambda value: write.document(stored_cluster(documents.dump(value)))),
        _tidy(
            kubelet_config.shared(cluster, settings.kubelet.value).value,
            lambda value: kubelet_config.shared(cluster, value).value,
        ),
    ]
    if settings.proxy:
        found.append(_tidy(settings.proxy, lambda value: kube_proxy.configuration(anywhere, value)))
    return HEADER + documents.dump_all(found) + _DEFAULT_PROXY * (not (settings.proxy or cluster.proxy.disabled))


def _tidy(document: Json, read: Callable[[Json], Json]) -> Json:
    """Without each empty field that `read` would put back. Others stay: `maxPerCore: 0` says something."""
    tidy, meaning = copy.deepcopy(document), read(document)

    def prune(section: Json) -> None:
        for key, value in list(section.items()):
            if isinstance(value, dict):
                prune(value)
            if value in _UNSET:
                del section[key]
                if read(tidy) != meaning:
                    section[key] = value

    prune(tidy)
    return tidy
