"""Which proxy the environment chooses for a URL, by the rules that the Kubernetes components follow."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from joinctl.config.control_plane import split_endpoint


def variable(name: str, environment: Mapping[str, str]) -> str:
    return environment.get(name.upper()) or environment.get(name.lower()) or ""


def proxy_for(url: str, environment: Mapping[str, str]) -> str | None:
    parts = urlsplit(url)
    proxy = variable(f"{parts.scheme}_proxy", environment)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    exempt = ["localhost", "127.0.0.0/8", "::1", *variable("no_proxy", environment).lower().split(",")]
    if not proxy or any(_covers(entry.strip(), host, port) for entry in exempt):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    try:
        name, only_port = (entry, None) if "/" in entry else split_endpoint(entry)
    except ValueError:
        return False
    if not name or only_port not in (None, port):
        return False
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False)
    except ValueError:
        name = name.removeprefix("*")
        return host.endswith(name) if name.startswith(".") else host == name or host.endswith(f".{name}")
