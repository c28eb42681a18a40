"""Removing a member without costing the cluster its quorum."""

from joinctl.engine.waiting import Clock
from joinctl.errors import JoinctlError, PreflightError, Problem
from joinctl.etcd.client import Etcd
from joinctl.host import deadlines
from joinctl.node.etcd_members import Member, removal_problem, voters

# Long enough for an election, and for the 5 s after a join in which etcd removes nobody.
PATIENCE = 15
NO_QUORUM = "bring enough members back; if they are gone for good, run `joinctl etcd recover` on one that is left"


def agreed_members(etcd: Etcd, clock: Clock) -> list[Member]:
    """Raises PreflightError if a member answers, and there is no quorum."""
    try:
        return clock.until(etcd.members, timeout=deadlines.etcd(PATIENCE), interval=0.5)
    except JoinctlError:
        clock.until(lambda: etcd.members(agreed=False), timeout=0)
        raise PreflightError(Problem(code="EtcdNoQuorum", cause="etcd has no quorum", fix=NO_QUORUM)) from None


def check(etcd: Etcd, member: Member, members: list[Member]) -> None:
    """Raises PreflightError unless the voters that stay, and answer, are a quorum."""
    rest = [] if member.learner else [voter for voter in voters(members) if voter.id != member.id]
    if problem := removal_problem(member, members, etcd.silent(rest)):
        raise PreflightError(problem)


def remove(etcd: Etcd, member: Member, clock: Clock, timeout: float | None = None) -> None:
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

    clock.until(attempt, timeout=deadlines.etcd(PATIENCE) if timeout is None else timeout, interval=0.25)
