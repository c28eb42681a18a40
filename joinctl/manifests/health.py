"""Where a static pod says whether it is healthy. Patches and `extraArgs` can move that, so its flags are read."""

from joinctl.machine import https_url
from joinctl.wants import Json

PORTS = {"kube-apiserver": 6443, "kube-controller-manager": 10257, "kube-scheduler": 10259}
# Every supported scheduler has /livez; the controller manager has none.
_PATHS = {"kube-apiserver": "/livez", "kube-controller-manager": "/healthz", "kube-scheduler": "/livez"}
_ANY_ADDRESS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def url(pod: Json) -> str:
    name = pod["metadata"].get("labels", {}).get("component") or pod["metadata"]["name"]
    containers = pod["spec"]["containers"]
    # A sidecar from a patch comes first in the list.
    given = _flags(next((container for container in containers if container.get("name") == name), containers[0]))
    if name == "etcd":
        metrics = given.get("listen-metrics-urls", "http://127.0.0.1:2381").split(",")[0]
        return metrics.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]") + "/readyz"
    host = given.get("bind-address", "")
    if host in _ANY_ADDRESS:
        host = given.get("advertise-address") or _ANY_ADDRESS[host]
    port = given.get("secure-port", "")
    return https_url(host, int(port) if port.isdecimal() else PORTS[name]) + _PATHS[name]


def _flags(container: Json) -> dict[str, str]:
    """Reads both `--name=value` and `--name value`; the last one counts."""
    words = [*(container.get("command") or []), *(container.get("args") or [])]
    found = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name.startswith("--"):
            found[name[2:].replace("_", "-")] = value if equals else following
    return found
