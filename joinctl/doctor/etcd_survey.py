"""Asks every machine that may run an etcd member which cluster it is in. One member's list shows only its own."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urlsplit

from joinctl.cluster.transport import Transport
from joinctl.config.control_plane import https_url
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError
from joinctl.etcd.client import CLIENT_URLS, Etcd
from joinctl.manifests.etcd import CLIENT_PORT, PEER_PORT
from joinctl.node.etcd_members import Member, Status

_QUOTA = re.compile(rb"^etcd_server_quota_backend_bytes (\S+)$", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Sighting:
    url: str
    status: Status | None = None  # None if it serves no clients.
    members: tuple[Member, ...] = ()  # As a quorum agrees; empty if it has none.

    def holds(self, cluster_id: int, member_id: int) -> bool:
        """A recovery keeps the cluster's ID, so that alone says nothing."""
        same = self.status is not None and self.status.cluster_id == cluster_id
        return same and any(member.id == member_id for member in self.members)

    def is_with(self, other: "Sighting") -> bool:
        if other.status:
            return self.holds(other.status.cluster_id, other.status.member_id)
        return host(other.url) in {host(url) for each in self.members for url in (*each.peer_urls, *each.client_urls)}


def host(url: str) -> str:
    return urlsplit(url).hostname or ""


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


def survey(access: Access, urls: Iterable[str]) -> list[Sighting]:
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(partial(_sighting, access), dict.fromkeys(urls)))


def clusters(sightings: Sequence[Sighting]) -> list[Sighting]:
    """One sighting of each cluster that has a quorum."""
    found: list[Sighting] = []
    for each in sightings:
        if each.members and not any(each.is_with(other) and other.is_with(each) for other in found):
            found.append(each)
    return found


def is_running(access: Access, sighting: Sighting) -> bool:
    """A member that starts without a quorum serves no client, and answers only on its peer port."""
    return bool(sighting.status or _get(access, https_url(host(sighting.url), PEER_PORT), "/members"))


def with_quota(access: Access, member: Member, status: Status | None) -> Status | None:
    """Before 3.6, only its metrics tell."""
    if status and not status.quota_bytes and (found := _QUOTA.search(_get(access, member.client_urls[0], "/metrics"))):
        return replace(status, quota_bytes=int(float(found[1])))
    return status


def _sighting(access: Access, url: str) -> Sighting:
    etcd = Etcd(access, [url])
    if (status := etcd.status_at(url)) and status.leader:
        with suppress(NotYet, JoinctlError):  # A learner lists no members.
            return Sighting(url=url, status=status, members=tuple(etcd.members()))
    return Sighting(url=url, status=status)


def _get(access: Access, server: str, target: str) -> bytes:
    with suppress(NotYet, JoinctlError):
        answer = Transport(replace(access, server=server), direct=True).request("GET", target, timeout=2)
        return answer.body if answer.status == 200 else b""
    return b""
