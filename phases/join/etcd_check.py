"""check-etcd: whether etcd can take this machine as a member, and the wait for its turn."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from joinctl.cluster.api import Api
from joinctl.engine.changes import Changes
from joinctl.engine.waiting import NotYet, until
from joinctl.errors import DeadlineError, PreflightError, Problem
from joinctl.etcd import peer_urls
from joinctl.etcd.client import Etcd, credentials, endpoints_of, pods_of, running_image
from joinctl.host import deadlines
from joinctl.machine import Machine
from joinctl.node import compare, etcd_members
from joinctl.node.etcd_members import Member, removal_command, voters
from joinctl.node.member import LocalMember
from joinctl.node.plan import EtcdMembers, NodePlan
from joinctl.phases.common.preflight import Preflight

T = TypeVar("T")

# A member that is only restarting, as in an upgrade, is back within this.
_DEAD_AFTER = 15


@dataclass
class Joiner:
    """This machine as a member to be, by its pod as patched."""

    machine: Machine
    plan: NodePlan
    planned: Callable[[EtcdMembers], NodePlan]
    admin: Callable[[], Api]
    changes: Changes
    written: EtcdMembers | None = None  # What this run wrote the manifest with.

    @property
    def local(self) -> LocalMember:
        return compare.member_of(self.plan)

    @property
    def manifest(self) -> Path:
        return self.plan.host.layout.manifest("etcd")

    def has_data(self) -> bool:
        return self.local.folder.exists()

    def image(self) -> str:
        return running_image(self.admin())

    def connect(self) -> Etcd:
        access = credentials(self.plan.cp.cluster.certificates_dir, self.changes.read)
        # A member that has started is the one endpoint that needs no API server, which may be waiting for that member.
        if self.has_data() and self.changes.read(self.manifest):
            local = Etcd(access, self.local.client_urls)
            with suppress(NotYet):
                local.members()
                return local
        timeout = self.plan.spec.timeouts.etcd_api_call
        return Etcd(access, until(lambda: endpoints_of(self.admin()), timeout=timeout, interval=0.25))

    def own_member(self, etcd: Etcd, members: Sequence[Member]) -> Member | None:
        """The one at this machine's peer URL. A voter there has to be the one whose data is here."""
        own = etcd_members.at(members, self.local.peer_url)
        if (
            not own
            or own.learner
            or (self.has_data() and self.machine.with_etcd_data(self.local).among(members, etcd.cluster_id) == own)
        ):
            return own
        if not etcd.silent([own]):
            cause = f"the live etcd member {own} has the peer URL that this machine would get, and other data"
            fix = "look for that address in etcd's extraArgs, in a patch, and in --apiserver-advertise-address"
            raise PreflightError(Problem(code="EtcdNameTaken", cause=cause, fix=fix))
        cause = f"the etcd member {own} is dead: it has this machine's address, and this machine has none of its data"
        raise PreflightError(_dead(own, members, cause))

    def in_turn(self, etcd: Etcd, step: Callable[[list[Member]], T]) -> T:
        """Retries `step` on the current members. Time runs out only when the queue of joiners has stopped moving."""
        seen: set[frozenset[tuple[int, bool]]] = set()

        def attempt() -> T:
            members = etcd.members()
            seen.add(frozenset((member.id, member.learner) for member in members))
            return step(members)

        while True:
            before = len(seen) or 1
            try:
                return until(attempt, timeout=self.plan.spec.timeouts.etcd_api_call, interval=0.25)
            except DeadlineError:
                if len(seen) <= before:
                    raise


def check_etcd(joiner: Joiner, preflight: Preflight) -> None:
    etcd = joiner.connect()

    def has_yet_to_join(members: list[Member]) -> bool:
        if (own := joiner.own_member(etcd, members)) and not own.learner:
            return False
        preflight.report.require(peer_urls.problems(voters(members), peer_urls.in_pods(pods_of(joiner.admin()))))
        refuse_dead(etcd, members)
        for member in members:
            if member != own and member.name == joiner.plan.name and not member.learner:
                cause = f"etcd has a live member of this name at another address: {member}"
                fix = "give this machine another --node-name, or run `joinctl reset` on that one"
                raise PreflightError(Problem(code="EtcdNameTaken", cause=cause, fix=fix))
        wait_for_other_learner(members, own)
        return True

    if joiner.in_turn(etcd, has_yet_to_join):
        # Now, because a learner keeps every other machine waiting for as long as its image takes.
        preflight.pull(joiner.planned(EtcdMembers(image=joiner.image())).images("etcd"))


def wait_for_other_learner(members: Sequence[Member], own: Member | None) -> None:
    for member in members:
        if member.learner and not own:
            fix = f"if its join was abandoned, run `{removal_command(member, members)}` on a control plane"
            raise NotYet(f"{member} is joining etcd, which takes one at a time", code="EtcdLearnerInTheWay", fix=fix)


def refuse_dead(etcd: Etcd, members: Sequence[Member]) -> None:
    """etcd takes no new member while a voter is down."""
    dead, since, patience = voters(members), time.monotonic(), deadlines.etcd(_DEAD_AFTER)

    def all_answer() -> None:
        nonlocal dead
        if not (dead := etcd.silent(dead)):
            return
        listed = etcd.members()
        if dead := [member for member in dead if member in listed]:
            if time.monotonic() - since < patience:
                raise NotYet(f"no answer from the etcd member {', '.join(map(str, dead))}")
            reason = "does not answer, and etcd takes no new member until it is back or removed"
            raise PreflightError(*(_dead(member, listed, f"the etcd member {member} {reason}") for member in dead))

    until(all_answer, timeout=4 * patience, interval=0.5)


def _dead(member: Member, members: Sequence[Member], cause: str) -> Problem:
    fix = f"if it is gone for good, run `{removal_command(member, members)}` on a control plane, then join again"
    return Problem(code="EtcdMemberDead", cause=cause, fix=fix)
