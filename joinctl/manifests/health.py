"""Where a static pod says whether it is healthy. Patches and `extraArgs` can move that, so its flags are read."""

from dataclasses import replace
from urllib.parse import urlsplit

from joinctl.config.control_plane import https_url
from joinctl.config.kubeconfig import Access
from joinctl.engine.wants import Json
from joinctl.manifests import reading

PORTS = {"kube-apiserver": 6443, "kube-controller-manager": 10257, "kube-scheduler": 10259}
# Every supported scheduler has /livez; the controller manager has none.
_PATHS = {"kube-apiserver": "/livez", "kube-controller-manager": "/healthz", "kube-scheduler": "/livez"}
_ANY_ADDRESS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def url(pod: Json) -> str:
    name = pod["metadata"].get("labels", {}).get("component") or pod["metadata"]["name"]
    containers = pod["spec"]["containers"]
    # A sidecar from a patch comes first in the list.
    own = next((container for container in containers if container.get("name") == name), containers[0])

    def given(flag: str) -> str:
        return reading.flag(pod, own.get("name"), flag)

    if name == "etcd":
        metrics = (given("listen-metrics-urls") or "http://127.0.0.1:2381").split(",")[0]
        startup = (own.get("startupProbe") or {}).get("httpGet") or {}
        path = "/health" if startup.get("path", "").startswith("/health") else "/readyz"
        return metrics.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]") + path
    host = given("bind-address")
    if host in _ANY_ADDRESS:
        host = given("advertise-address") or _ANY_ADDRESS[host]
    port = given("secure-port")
    return https_url(host, int(port) if port.isdecimal() else PORTS[name]) + _PATHS[name]


def local_access(access: Access, pod: Json) -> Access:
    """Every API server's certificate has the name `kubernetes`, whichever address it is reached at."""
    return replace(access, server=f"https://{urlsplit(url(pod)).netloc}", server_name="kubernetes", proxy="")
