"""The cluster's endpoint as its objects show it: the address that it publishes, and which nodes have gone there."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from joinctl.config.control_plane import split_endpoint
from joinctl.config.model import DEFAULT_TOKEN_GROUP
from joinctl.engine import stored
from joinctl.engine.wants import Json, parsed
from joinctl.objects import rbac
from joinctl.objects.core import SYSTEM, config_map

T = TypeVar("T")
CONFIG_MAP, _KEY = "joinctl", "endpoint"
ANNOTATION = "joinctl/endpoint"
_FORMAT = "v1:"


@dataclass(frozen=True, kw_only=True)
class Published:
    """The latest change of the endpoint. A kubelet may not read cluster-info, so this is what nodes follow."""

    server: str
    earlier: tuple[str, ...]  # A kubeconfig that names none of these, but a local proxy for example, is left alone.
    since: str  # A Node that is younger has joined through `server`.

    @classmethod
    def of(cls, found: Json | None) -> "Published | None":
        def parse(value: Json) -> "Published":
            return cls(server=str(value["server"]), earlier=tuple(value["earlier"]), since=str(value["since"]))

        return entry(found, _KEY, "record of the endpoint", parse)

    @property
    def data(self) -> dict[str, str]:
        return {_KEY: stored.file(Path(), vars(self)).content.decode()}

    @property
    def mark(self) -> dict[str, str]:
        """For a Node that has followed."""
        return {ANNOTATION: _FORMAT + urlsplit(self.server).netloc}

    def is_followed_by(self, node: Json) -> bool:
        if has := (node["metadata"].get("annotations") or {}).get(ANNOTATION):
            return bool(has == self.mark[ANNOTATION])
        return bool(node["metadata"]["creationTimestamp"] > self.since)


def entry(found: Json | None, key: str, what: str, parse: Callable[[Json], T]) -> T | None:
    """One of the records in joinctl's own ConfigMap, if it is there."""
    if not (text := ((found or {}).get("data") or {}).get(key)):
        return None
    source, fix = Path(f"ConfigMap {SYSTEM}/{CONFIG_MAP}"), "use the joinctl that wrote it"
    with stored.opened(text.encode(), source, what, fix) as value:
        return parse(value)


def record(data: dict[str, str]) -> Json:
    return config_map(CONFIG_MAP, data)


def empty_record() -> list[Json]:
    """With the right for nodes to read it, also for those that are joining."""
    return rbac.readable(record({}), "joinctl:nodes", rbac.group(rbac.NODES), rbac.group(DEFAULT_TOKEN_GROUP))


def server_in(found: Json | None, key: str = "kubeconfig") -> str:
    """In the kubeconfig of cluster-info, or of kube-proxy's ConfigMap. Empty if there is none."""
    config = parsed(((found or {}).get("data") or {}).get(key, "").encode())
    clusters = config.get("clusters") if isinstance(config, dict) else None
    return str(clusters[0].get("cluster", {}).get("server", "")) if clusters else ""


def is_at(server: str, endpoint: str) -> bool:
    """An `endpoint` without a port stands for any."""
    (host, port), url = split_endpoint(endpoint), urlsplit(server)
    return url.hostname == host.lower() and port in (None, url.port or 443)
