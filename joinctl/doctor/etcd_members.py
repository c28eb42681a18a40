"""Where doctor looks for etcd members, and what it asks of them besides the survey."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from joinctl.cluster.transport import Transport
from joinctl.config.control_plane import https_url
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError
from joinctl.etcd.client import CLIENT_URLS
from joinctl.etcd.survey import Sighting
from joinctl.manifests.etcd import CLIENT_PORT, PEER_PORT
from joinctl.node.etcd_members import Member, Status

_QUOTA = re.compile(rb"^etcd_server_quota_backend_bytes (\S+)$", re.MULTILINE)


def in_pods(pods: Iterable[Json]) -> dict[str, str]:
    """The node of each client URL that a pod advertises."""
    listed = ((pod, (pod["metadata"].get("annotations") or {}).get(CLIENT_URLS, "")) for pod in pods)
    return {url: pod["spec"].get("nodeName", "") for pod, urls in listed for url in urls.split(",") if url}


def on_nodes(nodes: Iterable[Json]) -> dict[str, str]:
    """Where these would serve a member that no pod shows."""
    return {
        https_url(each["address"], CLIENT_PORT): node["metadata"]["name"]
        for node in nodes
        for each in node.get("status", {}).get("addresses") or []
        if each["type"] == "InternalIP"
    }


def is_running(access: Access, sighting: Sighting) -> bool:
    """A member that starts without a quorum serves no client, and answers only on its peer port."""
    return bool(sighting.status or _get(access, https_url(sighting.host, PEER_PORT), "/members"))


def with_quota(access: Access, member: Member, status: Status | None) -> Status | None:
    """Before 3.6, only its metrics tell."""
    if status and not status.quota_bytes and (found := _QUOTA.search(_get(access, member.client_urls[0], "/metrics"))):
        return replace(status, quota_bytes=int(float(found[1])))
    return status


def _get(access: Access, server: str, target: str) -> bytes:
    with suppress(NotYet, JoinctlError):
        answer = Transport(replace(access, server=server), direct=True).request("GET", target, timeout=2)
        return answer.body if answer.status == 200 else b""
    return b""
