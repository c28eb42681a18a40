"""Members whose peer URL in etcd is not their manifest's, as after a restore without --initial-advertise-peer-urls.

etcd reads that flag only at a member's first start. A single member works on, and no other can reach it.
"""

import ipaddress
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.manifests import reading
from joinctl.node.etcd_members import Member

FLAG = "initial-advertise-peer-urls"


def in_pods(pods: Iterable[Json]) -> dict[str, str]:
    """The first peer URL that goes with each client URL, in those pods that run etcd."""
    own = (pod for pod in pods if any(each["name"] == "etcd" for each in pod["spec"]["containers"]))
    return {
        client_url: peer_url
        for pod in own
        for client_url in reading.flag(pod, "etcd", "advertise-client-urls").split(",")
        if (peer_url := reading.flag(pod, "etcd", FLAG).partition(",")[0]).startswith("http") and "$(" not in peer_url
    }


def problems(members: Iterable[Member], in_manifests: Mapping[str, str]) -> Iterator[Problem]:
    """Only a warning where the listed URL may be another name for the same place."""
    for member in members:
        wanted = next((in_manifests[url] for url in member.client_urls if url in in_manifests), "")
        if wanted and wanted not in member.peer_urls:
            works = any(_may_stand_for(url, wanted) for url in member.peer_urls)
            cause = (
                f"etcd lists {member.name} at the peer URL {', '.join(member.peer_urls)}, and its manifest has {wanted}"
            )
            yield Problem(
                code="EtcdPeerURL",
                cause=cause + ("" if works else "; no other member can reach it"),
                fix=f"on {member.name}, run `joinctl etcd set-peer-url`",
                warning=works,
            )


def _may_stand_for(url: str, wanted: str) -> bool:
    listed = urlsplit(url)
    with suppress(OSError, ValueError), socket.create_connection((listed.hostname, listed.port or 0), 2) as connection:
        is_shared = not ipaddress.ip_address(connection.getpeername()[0]).is_loopback
        return is_shared and listed.scheme == urlsplit(wanted).scheme
    return False
