"""Removing a member without costing the cluster its quorum."""

from joinctl.engine.waiting import until
from joinctl.errors import PreflightError
from joinctl.etcd.client import Etcd
from joinctl.node.etcd_members import Member, removal_problem, voters


def check(etcd: Etcd, member: Member, members: list[Member]) -> None:
    """Raises PreflightError unless the voters that stay, and answer, are a quorum."""
    rest = [] if member.learner else [voter for voter in voters(members) if voter.id != member.id]
    if problem := removal_problem(member, members, etcd.silent(rest)):
        raise PreflightError(problem)


def remove(etcd: Etcd, member: Member, *, timeout: float) -> None:
    """Every try checks anew, since other machines may be leaving too. A member that is already gone is a success."""

    def attempt() -> None:
        members = etcd.members()
        current = next((listed for listed in members if listed.id == member.id), None)
        if current is None:
            return
        check(etcd, current, members)
        statuses = etcd.statuses([] if current.learner else voters(members))
        if any(status and status.leader == current.id for status in statuses.values()):
            for successor in [voter for voter, status in statuses.items() if status and voter != current][:1]:
                etcd.hand_over(current, successor)
        etcd.remove(current)

    until(attempt, timeout=timeout, interval=0.25)
