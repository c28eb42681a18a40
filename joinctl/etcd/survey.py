"""Whether it is safe to make one member the only one, by what the others say."""

import socket
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from joinctl.config.control_plane import https_url
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet, until
from joinctl.errors import JoinctlError, Problem
from joinctl.etcd.client import Etcd
from joinctl.manifests.etcd import CLIENT_PORT
from joinctl.node.etcd_members import Member, Status, quorum, voters
from joinctl.node.member import LocalMember

LEAVE = "joinctl reset --force --ignore-preflight-errors=EtcdMemberRemains"
_ELECTION_SECONDS = 3


@dataclass(frozen=True, kw_only=True)
class Seen:
    """What is at one member's address."""

    host: str
    status: Status | None = None
    members: tuple[Member, ...] = ()  # As it lists them.
    has_quorum: bool = False
    listens: bool = False  # An etcd that has started without a quorum opens its ports, and answers no client.


@dataclass(frozen=True)
class Survey:
    own: Seen
    others: tuple[Seen, ...]

    @classmethod
    def take(cls, access: Access, local: LocalMember, earlier: Iterable[Member] = ()) -> "Survey":
        """Looks at the members that this one has stored or lists, and at any that the cluster has had `earlier`."""
        own, own_id = _look(access, local.peer_url, local.client_urls), local.identity and local.identity[1]
        known = (*earlier, *(local.stored or ()), *own.members)
        others = {member.peer_urls[0]: member.client_urls for member in known if member.id != own_id}
        others.pop(local.peer_url, None)
        with ThreadPoolExecutor(len(others) or 1) as pool:
            return cls(own, tuple(pool.map(lambda url: _look(access, url, others[url]), sorted(others))))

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
            cause, fix = "etcd has a quorum", "`joinctl etcd members` lists dead members, for `joinctl etcd remove`"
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
    def _answering(witness: Seen, among: Iterable[Seen]) -> list[Member]:
        cluster = witness.status and witness.status.cluster_id
        ids = {seen.status.member_id for seen in among if seen.status and seen.status.cluster_id == cluster}
        return [member for member in voters(witness.members) if member.id in ids]


def _look(access: Access, peer_url: str, client_urls: Iterable[str]) -> Seen:
    peer = urlsplit(peer_url)
    host = peer.hostname or ""
    url = next(iter(client_urls), https_url(host, CLIENT_PORT))
    members, has_quorum = list[Member](), False
    if not (status := Etcd(access, [url]).status_at(url)):
        with suppress(OSError), socket.create_connection((host, peer.port or 443), 1):
            return Seen(host=host, listens=True)
        return Seen(host=host)
    with suppress(NotYet, JoinctlError):
        members = Etcd(access, [url]).members(agreed=False)
        # A leader that a member names proves nothing, since it may just have died. A read that a quorum confirms does.
        has_quorum = bool(until(Etcd(access, [url]).members, timeout=_ELECTION_SECONDS, interval=0.5))
    return Seen(host=host, status=status, members=tuple(members), has_quorum=has_quorum, listens=True)
