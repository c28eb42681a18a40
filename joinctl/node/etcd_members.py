"""etcd's members, and the arithmetic of quorum."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from joinctl.errors import Problem


@dataclass(frozen=True, kw_only=True)
class Member:
    id: int
    name: str = ""  # A member gets its name and client URLs when it first starts.
    peer_urls: tuple[str, ...] = ()
    client_urls: tuple[str, ...] = ()
    learner: bool = False

    @property
    def hex_id(self) -> str:
        return f"{self.id:x}"

    def __str__(self) -> str:
        return f"{self.name or self.hex_id} ({', '.join(self.peer_urls)})"


@dataclass(frozen=True, kw_only=True)
class Status:
    leader: int  # 0 while the member knows of none.
    version: str
    database_bytes: int
    cluster_id: int = 0
    member_id: int = 0
    alarms: frozenset[str] = frozenset()  # NOSPACE or CORRUPT. Any member's stops the whole cluster's writes.
    errors: tuple[str, ...] = ()  # In etcd's words, the alarms among them.
    bytes_in_use: int = 0  # What a defragmentation would leave.
    quota_bytes: int = 0  # etcd tells this and the next from 3.6 on.
    storage_version: str = ""
    revision: int = 0
    raft_term: int = 0
    raft_index: int = 0  # The last entry that it knows to be committed.
    applied_index: int = 0


def voters(members: Iterable[Member]) -> list[Member]:
    return [member for member in members if not member.learner]


def at(members: Iterable[Member], peer_url: str) -> Member | None:
    return next((member for member in members if peer_url in member.peer_urls), None)


def quorum(size: int) -> int:
    return size // 2 + 1


def removal_command(member: Member, members: Iterable[Member]) -> str:
    unique = member.name and sum(other.name == member.name for other in members) == 1
    return f"joinctl etcd remove {member.name if unique else member.hex_id}"


def removal_problem(member: Member, members: Sequence[Member], silent: Collection[Member]) -> Problem | None:
    """Why the cluster could not do without `member`, given which members do not answer."""
    if member.learner:
        return None
    rest = [voter for voter in voters(members) if voter.id != member.id]
    if not rest:
        fix = "to take the cluster down, run `joinctl reset` on that node"
        return Problem(code="EtcdLastMember", cause=f"{member} is etcd's only voting member", fix=fix)
    dead = [voter for voter in rest if voter in silent]
    if len(rest) - len(dead) >= quorum(len(rest)):
        return None
    return Problem(
        code="EtcdQuorumAtRisk",
        cause=f"without {member}, etcd would lose its quorum: no answer from {', '.join(map(str, dead))}",
        fix=f"bring that back, or remove it first with `{removal_command(dead[0], members)}`",
    )
