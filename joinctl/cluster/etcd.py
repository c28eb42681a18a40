"""etcd's membership API, through the JSON gateway on its client port."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from joinctl.cluster.api import Api, path
from joinctl.cluster.etcd_external import check_external
from joinctl.cluster.etcd_members import Member, voters
from joinctl.cluster.transport import Transport, Unreachable
from joinctl.errors import PreflightError, Problem, Source, TrustError
from joinctl.kubeconfig import Access
from joinctl.waiting import NotYet
from joinctl.wants import Json, Reader

__all__ = ["Etcd", "Refused", "Status", "check_external", "credentials", "endpoints_of", "running_image"]

CLIENT_URLS = "kubeadm.kubernetes.io/etcd.advertise-client-urls"
_READ_SECONDS, _CHANGE_SECONDS = 2, 10
# What etcd says when it has understood a change of membership and will not make it now.
_REFUSALS = (
    "too many learner",
    "unhealthy cluster",
    "not enough started members",
    "Peer URLs already exists",
    "member not found",
    "can only promote a learner",
)


class Refused(NotYet):
    """etcd declined a change, which therefore did not happen. After Unreachable, nobody knows whether it did."""


@dataclass(frozen=True, kw_only=True)
class Status:
    leader: int  # 0 while the member knows of none.
    version: str
    database_bytes: int


class Etcd:
    """Each call is tried once on every endpoint until one answers; callers retry under their own deadline."""

    def __init__(self, access: Access, endpoints: Iterable[str]) -> None:
        self.access = access
        self.endpoints = list(dict.fromkeys(endpoints))
        self._transports: dict[str, Transport] = {}

    def members(self, *, agreed: bool = True) -> list[Member]:
        """The list that a quorum agrees on, or without `agreed` one member's own, which may be out of date."""
        return self._learn(self._call("cluster/member/list", {"linearizable": agreed}, _READ_SECONDS))

    def add_learner(self, peer_url: str) -> list[Member]:
        return self._learn(self._call("cluster/member/add", {"peerURLs": [peer_url], "isLearner": True}))

    def promote(self, member: Member) -> None:
        self._call("cluster/member/promote", {"ID": str(member.id)})

    def remove(self, member: Member) -> None:
        """Asks another member where there is one, since the one removed may stop before it answers."""
        self.endpoints.sort(key=lambda url: url in member.client_urls)
        self._call("cluster/member/remove", {"ID": str(member.id)})

    def hand_over(self, leader: Member, successor: Member) -> None:
        """Spares the cluster an election. If it fails, the election does the same job."""
        with suppress(NotYet, IndexError):
            self._post(leader.client_urls[0], "maintenance/transfer-leadership", {"targetID": str(successor.id)}, 5)

    def status(self, member: Member) -> Status | None:
        """None if the member does not answer, or if something else answers at its address."""
        for url in member.client_urls:
            with suppress(NotYet, TrustError):
                answer = self._post(url, "maintenance/status", {}, _READ_SECONDS)
                if int(answer.get("header", {}).get("member_id", 0)) == member.id:
                    leader, size = int(answer.get("leader", 0)), int(answer.get("dbSize", 0))
                    return Status(leader=leader, version=answer.get("version", ""), database_bytes=size)
        return None

    def statuses(self, members: Sequence[Member]) -> dict[Member, Status | None]:
        with ThreadPoolExecutor(len(members) or 1) as pool:
            return dict(zip(members, pool.map(self.status, members), strict=True))

    def silent(self, members: Sequence[Member]) -> list[Member]:
        """Those that cannot be counted on for a vote: no answer, or cut off from the leader."""
        return [member for member, status in self.statuses(members).items() if not (status and status.leader)]

    def _learn(self, answer: Json) -> list[Member]:
        """A learner serves no membership call, so only voters become endpoints. The one that answered stays first."""
        members = sorted(map(Member.of, answer.get("members", [])), key=lambda member: member.id)
        urls = [url for member in voters(members) for url in member.client_urls]
        self.endpoints = sorted(urls, key=lambda url: url != self.endpoints[0]) or self.endpoints
        return members

    def _call(self, method: str, body: Json, timeout: float = _CHANGE_SECONDS) -> Json:
        failures: list[Exception] = []
        for url in tuple(self.endpoints):
            try:
                answer = self._post(url, method, body, timeout)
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

    def _post(self, url: str, method: str, body: Json, timeout: float) -> Json:
        if url not in self._transports:
            # Peers never talk through a proxy, so one that is set for pulling images must not catch these calls.
            self._transports[url] = Transport(replace(self.access, server=url), direct=True)
        response = self._transports[url].request("POST", f"/v3/{method}", body, timeout=timeout)
        answer = response.json()
        if response.status == 200 and isinstance(answer, dict):
            return answer
        if any(refusal in response.message for refusal in _REFUSALS):
            raise Refused(response.message, code="EtcdRefused", fix="`joinctl etcd members` shows each member's health")
        raise Unreachable(f"{url} answered: {response.message}", code="EtcdUnreachable")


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
    annotations = [pod["metadata"].get("annotations") or {} for pod in _pods(api)]
    urls = [url for found in annotations for url in found.get(CLIENT_URLS, "").split(",") if url]
    if not urls:
        fix = "check that a control plane's kubelet runs, and that `kubectl -n kube-system get pods` shows its etcd"
        raise NotYet(f"no etcd pod has the annotation {CLIENT_URLS}", code="EtcdUnreachable", fix=fix)
    return urls


def running_image(api: Api) -> str:
    """The image of the members that run now, or "" if no pod shows one."""
    for pod in _pods(api):
        for container in pod["spec"]["containers"]:
            if container["name"] == "etcd":
                return str(container["image"])
    return ""


def _pods(api: Api) -> list[Json]:
    def is_down(pod: Json) -> bool:
        conditions = pod.get("status", {}).get("conditions") or []
        return not any((condition["type"], condition["status"]) == ("Ready", "True") for condition in conditions)

    pods = api.items(path("Pod", namespace="kube-system"), labelSelector="component=etcd,tier=control-plane")
    return sorted(pods, key=is_down)
