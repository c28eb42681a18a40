"""Asks each machine that may run an etcd member which cluster it is in, since one member's list shows only its own."""

import socket
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from joinctl.config.control_plane import https_url
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet, until
from joinctl.errors import DeadlineError, Problem, TrustError
from joinctl.etcd.client import Etcd
from joinctl.host import deadlines
from joinctl.manifests.etcd import CLIENT_PORT
from joinctl.node.etcd_members import Member, Status, quorum, voters
from joinctl.node.member import LocalMember

LEAVE = "joinctl reset --force --ignore-preflight-errors=EtcdMemberRemains"
_ELECTION_SECONDS = 3


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """What is at one client URL."""

    url: str
    status: Status | None = None  # None if it serves no clients.
    members: tuple[Member, ...] = ()  # As a quorum agrees, or without one as it lists them.
    has_quorum: bool = False
    listens: bool = False  # An etcd that has started without a quorum opens its ports, and answers no client.

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    def holds(self, cluster_id: int, member_id: int) -> bool:
        """A recovery keeps the cluster's ID, so that alone says nothing."""
        same = self.status is not None and self.status.cluster_id == cluster_id
        return same and any(member.id == member_id for member in self.members)

    def is_with(self, other: "Sighting") -> bool:
        if other.status:
            return self.holds(other.status.cluster_id, other.status.member_id)
        urls = (url for each in self.members for url in (*each.peer_urls, *each.client_urls))
        return other.host in {urlsplit(url).hostname for url in urls}


def survey(access: Access, urls: Iterable[str], *, patience: float = 0) -> list[Sighting]:
    """`patience` is for an election that is under way."""
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda url: _look(access, url, patience), urls))


def clusters(sightings: Iterable[Sighting]) -> list[Sighting]:
    """One sighting of each cluster that has a quorum."""
    found: list[Sighting] = []
    for each in sightings:
        if each.has_quorum and not any(each.is_with(other) and other.is_with(each) for other in found):
            found.append(each)
    return found


@dataclass(frozen=True)
class Survey:
    """Whether it is safe to make this member the only one."""

    own: Sighting
    others: tuple[Sighting, ...]

    @classmethod
    def take(cls, access: Access, local: LocalMember, earlier: Iterable[Member] = ()) -> "Survey":
        """Looks at the members that this one has stored or lists, and at any that the cluster has had `earlier`."""
        (own,) = survey(access, [_client_url(local.peer_url, local.client_urls)], patience=_ELECTION_SECONDS)
        known, own_id = (*earlier, *(local.stored or ()), *own.members), local.identity and local.identity[1]
        others = {member.peer_urls[0]: member.client_urls for member in known if member.id != own_id}
        peers = sorted(others.keys() - {local.peer_url})
        found = survey(access, [_client_url(url, others[url]) for url in peers], patience=_ELECTION_SECONDS)
        return cls(
            own,
            tuple(
                replace(each, listens=bool(each.status) or _listens(url))
                for url, each in zip(peers, found, strict=True)
            ),
        )

    def against_restore(self) -> Iterator[Problem]:
        """Members that are a quorum without this one would go on as a second cluster."""
        for seen in self.others:
            if len(running := self._answering(seen, self.others)) >= quorum(len(voters(seen.members))):
                yield Problem(
                    code="EtcdMembersRunning",
                    cause=f"the cluster's etcd still runs without this machine, on {', '.join(map(str, running))}",
                    fix="run `joinctl reset` on each of those machines first, or two clusters would serve as one",
                )
                return

    def with_quorum(self) -> Problem | None:
        if self.own.has_quorum:
            cause, fix = (
                "etcd has a quorum",
                "`joinctl etcd members` lists dead members, for `joinctl etcd remove NAME`",
            )
        elif hosts := [seen.host for seen in self.others if seen.has_quorum]:
            cause = f"etcd has a quorum without this machine, at {', '.join(hosts)}"
            fix = f"run `{LEAVE}` here, and join again"
        else:
            return None
        return Problem(code="EtcdHasQuorum", cause=cause, fix=fix)

    def against_recovery(self, revision: int) -> Iterator[Problem]:
        """`revision` is this member's."""
        for seen in self.others:
            if seen.status and seen.status.revision > revision:
                cause = f"the member at {seen.host} has newer data: revision {seen.status.revision}, against {revision}"
                yield Problem(code="EtcdNewerMember", cause=cause, fix="run `joinctl etcd recover` there instead")
            elif seen.listens and not seen.status:
                yield Problem(
                    code="EtcdMemberStarting",
                    cause=f"an etcd runs at {seen.host} and does not answer, so it may have newer data than {revision}",
                    fix="see the revision that `joinctl etcd recover --dry-run` names there, and recover where it is "
                    "highest, with --ignore-preflight-errors=EtcdMemberStarting",
                )
        running = self._answering(self.own, (self.own, *self.others))
        if len(running) > 1 and len(running) >= quorum(len(voters(self.own.members))):
            cause = f"enough members run for a quorum, and elect no leader: {', '.join(map(str, running))}"
            yield Problem(code="EtcdPartitioned", cause=cause, fix="open port 2380 between them, and see their logs")

    @staticmethod
    def _answering(witness: Sighting, among: Iterable[Sighting]) -> list[Member]:
        cluster = witness.status and witness.status.cluster_id
        ids = {seen.status.member_id for seen in among if seen.status and seen.status.cluster_id == cluster}
        return [member for member in voters(witness.members) if member.id in ids]


def _look(access: Access, url: str, patience: float) -> Sighting:
    """A leader that a member names proves nothing, since it may just have died. A read that a quorum confirms does."""
    found = Sighting(url=url, status=Etcd(access, [url]).status_at(url))
    with suppress(NotYet, DeadlineError, TrustError):  # A learner lists no members.
        if found.status:
            found = replace(found, members=tuple(Etcd(access, [url]).members(agreed=False)))
        if found.status and (patience or found.status.leader):
            agreed = until(Etcd(access, [url]).members, timeout=deadlines.etcd(patience), interval=0.5)
            found = replace(found, members=tuple(agreed), has_quorum=True)
    return found


def _client_url(peer_url: str, client_urls: Iterable[str]) -> str:
    return next(iter(client_urls), https_url(urlsplit(peer_url).hostname or "", CLIENT_PORT))


def _listens(peer_url: str) -> bool:
    peer = urlsplit(peer_url)
    with suppress(OSError), socket.create_connection((peer.hostname, peer.port or 443), deadlines.etcd(1)):
        return True
    return False
