"""etcd's membership and maintenance API, over gRPC on its client port."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joinctl.cluster.api import Api, path
from joinctl.cluster.transport import Unreachable
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json, Reader
from joinctl.errors import PreflightError, Problem, Source, TrustError
from joinctl.etcd.endpoint import Endpoint, Refused
from joinctl.etcd.external import check_external
from joinctl.node.etcd_image import for_joiner
from joinctl.node.etcd_members import Member, Status, voters

__all__ = [
    "Alarm",
    "Etcd",
    "Refused",
    "check_external",
    "credentials",
    "endpoints_of",
    "pods_of",
    "running_image",
]

CLIENT_URLS = "kubeadm.kubernetes.io/etcd.advertise-client-urls"
_READ_SECONDS, _CHANGE_SECONDS = 2, 10
_DEFRAGMENT_SECONDS, _SNAPSHOT_SECONDS = 600, 3600
_PAGE = 10  # A value may have 1.5 MiB, and an answer 16.
_ALARMS, _LIST, _DISARM = ("NONE", "NOSPACE", "CORRUPT"), 0, 2


@dataclass(frozen=True)
class Alarm:
    member_id: int
    kind: str  # NOSPACE or CORRUPT.


class Etcd:
    """Each call is tried once on every endpoint until one answers; callers retry under their own deadline."""

    def __init__(
        self, access: Access, endpoints: Iterable[str], dial: Callable[[str, Access], Endpoint] = Endpoint
    ) -> None:
        self.access, self._dial = access, dial
        self.endpoints = list(dict.fromkeys(endpoints))
        self.cluster_id = 0  # Of the cluster that gave the last list of members.
        self._connections: dict[str, Endpoint] = {}

    def members(self, *, agreed: bool = True) -> list[Member]:
        """The list that a quorum agrees on, or without `agreed` one member's own, which may be out of date."""
        return self._learn(self._call("MemberList", {"linearizable": agreed}, _READ_SECONDS))

    def add_learner(self, peer_url: str) -> list[Member]:
        return self._learn(self._call("MemberAdd", {"peer_urls": [peer_url], "learner": True}))

    def promote(self, member: Member) -> None:
        self._call("MemberPromote", {"id": member.id})

    def remove(self, member: Member) -> None:
        """Asks another member where there is one, since the one removed may stop before it answers."""
        self.endpoints.sort(key=lambda url: url in member.client_urls)
        self._call("MemberRemove", {"id": member.id})

    def update_peer_urls(self, member: Member, peer_urls: Sequence[str]) -> list[Member]:
        """Needs a quorum."""
        return self._learn(self._call("MemberUpdate", {"id": member.id, "peer_urls": peer_urls}))

    def values(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        """Each key that starts with `prefix` and its value, read in pages."""
        start = prefix.encode()
        end, more = start[:-1] + bytes([start[-1] + 1]), True
        while more:
            page = self._call("Range", {"key": start, "range_end": end, "limit": _PAGE})
            yield from ((pair.key.decode(), pair.value) for pair in page.pairs)
            more, start = page.more, page.pairs[-1].key + b"\0" if page.pairs else start

    def alarms(self) -> list[Alarm]:
        """Needs a quorum. `Status.alarms` does not."""
        raised = self._call("Alarm", {"action": _LIST}).alarms
        return [Alarm(alarm.member_id, _ALARMS[alarm.kind]) for alarm in raised if 0 < alarm.kind < len(_ALARMS)]

    def disarm(self, alarm: Alarm) -> None:
        self._call("Alarm", {"action": _DISARM, "member_id": alarm.member_id, "kind": _ALARMS.index(alarm.kind)})

    def compact(self, revision: int, members: Sequence[Member]) -> None:
        """Drops the history before `revision`. The first call is for all, but each waits only for its own member."""
        for member in members:
            with suppress(Refused):  # It has been asked for already.
                fields = {"revision": revision, "physical": True}
                self._at(member.client_urls[0]).call("Compact", fields, _DEFRAGMENT_SECONDS)

    def defragment(self, member: Member) -> None:
        """The member serves nothing meanwhile."""
        self._at(member.client_urls[0]).call("Defragment", {}, _DEFRAGMENT_SECONDS)

    def snapshot(self, member: Member) -> Generator[Any, None, None]:
        """The parts of its database, and last their SHA-256."""
        return self._at(member.client_urls[0]).stream("Snapshot", _SNAPSHOT_SECONDS)

    def hand_over(self, leader: Member, successor: Member) -> None:
        """Spares the cluster an election. If it fails, the election does the same job."""
        with suppress(NotYet, IndexError):
            self._at(leader.client_urls[0]).call("MoveLeader", {"id": successor.id}, 5)

    def status(self, member: Member) -> Status | None:
        """None if the member does not answer, or if something else answers at its address."""
        for url in member.client_urls:
            if (status := self.status_at(url)) and status.member_id == member.id:
                return status
        return None

    def status_at(self, url: str) -> Status | None:
        """Of whichever member answers there, be it of another cluster."""
        try:
            answer = self._at(url).call("Status", {}, _READ_SECONDS)
        except (NotYet, TrustError):
            return None
        return Status(
            leader=answer.leader,
            version=answer.version,
            database_bytes=answer.database_bytes,
            cluster_id=answer.header.cluster_id,
            member_id=answer.header.member_id,
            alarms=frozenset(re.findall(r"alarm:\s*(\w+)", " ".join(answer.errors))),
            errors=tuple(answer.errors),
            bytes_in_use=answer.bytes_in_use,
            quota_bytes=answer.quota_bytes,
            storage_version=answer.storage_version,
            revision=answer.header.revision,
            raft_term=answer.raft_term,
            raft_index=answer.raft_index,
            applied_index=answer.applied_index,
        )

    def statuses(self, members: Sequence[Member]) -> dict[Member, Status | None]:
        with ThreadPoolExecutor(len(members) or 1) as pool:
            return dict(zip(members, pool.map(self.status, members), strict=True))

    def silent(self, members: Sequence[Member]) -> list[Member]:
        """Those that cannot be counted on for a vote: no answer, or cut off from the leader."""
        return [member for member, status in self.statuses(members).items() if not (status and status.leader)]

    def _learn(self, answer: Any) -> list[Member]:
        """A learner serves no membership call, so only voters become endpoints. The one that answered stays first."""
        self.cluster_id = answer.header.cluster_id
        members = sorted(map(_member, answer.members), key=lambda member: member.id)
        urls = [url for member in voters(members) for url in member.client_urls]
        self.endpoints = sorted(urls, key=lambda url: url != self.endpoints[0]) or self.endpoints
        return members

    def _call(self, method: str, fields: Json, timeout: float = _CHANGE_SECONDS) -> Any:
        failures: list[Exception] = []
        for url in tuple(self.endpoints):
            try:
                answer = self._at(url).call(method, fields, timeout)
            except (Unreachable, TrustError) as error:  # A dead member's address may be another machine's by now.
                failures.append(error)
            else:
                self.endpoints.sort(key=lambda other: other != url)
                return answer
        if failures and all(isinstance(failure, TrustError) for failure in failures):
            raise failures[0]
        raise Unreachable(
            "etcd does not answer, or has no quorum",
            code="EtcdUnreachable",
            fix="check that most control planes are up, and that ports 2379 and 2380 are open between them",
            detail=tuple(map(str, failures)),
        )

    def _at(self, url: str) -> Endpoint:
        if url not in self._connections:
            self._connections[url] = self._dial(url, self.access)
        return self._connections[url]


def _member(entry: Any) -> Member:
    peers, clients = tuple(entry.peer_urls), tuple(entry.client_urls)
    return Member(id=entry.id, name=entry.name, peer_urls=peers, client_urls=clients, learner=entry.learner)


def credentials(certificates_dir: str | Path, read: Reader) -> Access:
    def content(name: str) -> bytes:
        file = Path(certificates_dir, "etcd", name)
        if not (found := read(file)):
            cause, fix = "no such file", "run this on a control plane with stacked etcd, once it has its certificates"
            raise PreflightError(Problem(code="EtcdCredentials", cause=cause, fix=fix, source=Source(str(file))))
        return found

    certificate, key = content("healthcheck-client.crt"), content("healthcheck-client.key")
    return Access(server="", ca=content("ca.crt"), certificate=certificate, key=key)


def endpoints_of(api: Api) -> list[str]:
    """What the etcd pods advertise, the ready ones first. Raises NotYet while there is none."""
    annotations = [pod["metadata"].get("annotations") or {} for pod in pods_of(api)]
    urls = [url for found in annotations for url in found.get(CLIENT_URLS, "").split(",") if url]
    if not urls:
        fix = "check that a control plane's kubelet runs, and that `kubectl -n kube-system get pods` shows its etcd"
        raise NotYet(f"no etcd pod has the annotation {CLIENT_URLS}", code="EtcdUnreachable", fix=fix)
    return urls


def running_image(api: Api) -> str:
    """For a new member, of the images that run now. Empty if no pod shows one."""
    containers = (each for pod in pods_of(api) for each in pod["spec"]["containers"])
    return for_joiner(each["image"] for each in containers if each["name"] == "etcd")


def pods_of(api: Api) -> list[Json]:
    """etcd's mirror pods, the ready ones first."""

    def is_down(pod: Json) -> bool:
        conditions = pod.get("status", {}).get("conditions") or []
        return not any((condition["type"], condition["status"]) == ("Ready", "True") for condition in conditions)

    pods = api.items(path("Pod", namespace="kube-system"), labelSelector="component=etcd,tier=control-plane")
    return sorted(pods, key=is_down)
