"""check-etcd: whether etcd can take this machine as a member, and the wait for its turn."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from joinctl.cluster import etcd_members
from joinctl.cluster.etcd import Etcd, credentials, endpoints_of, running_image
from joinctl.cluster.etcd_members import Member, removal_command, voters
from joinctl.config.model import LocalEtcd
from joinctl.errors import DeadlineError, PreflightError, Problem
from joinctl.manifests.etcd import client_url, peer_url
from joinctl.phases import preflight
from joinctl.phases.join_run import JoinRun
from joinctl.waiting import NotYet, until

T = TypeVar("T")
# A member that is only restarting, as in an upgrade, is back within this.
_DEAD_AFTER = 15


def check_etcd(run: JoinRun) -> None:
    etcd = connect(run)

    def has_yet_to_join(members: list[Member]) -> bool:
        if (own := own_member(run, members)) and not own.learner:
            return False
        refuse_dead(etcd, members)
        for member in members:
            if member != own and member.name == run.cp.name and not member.learner:
                cause = f"etcd has a live member of this name at another address: {member}"
                fix = "give this machine another --node-name, or run `joinctl reset` on that one"
                raise PreflightError(Problem(code="EtcdNameTaken", cause=cause, fix=fix))
        wait_for_other_learner(members, own)
        return True

    if in_turn(run, etcd, has_yet_to_join):
        # Now, because a learner keeps every other machine waiting for as long as its image takes.
        preflight.pull_images(run, {"etcd": preflight.patched_pods(run, running_image(run.admin))["etcd"]})


def connect(run: JoinRun) -> Etcd:
    access = credentials(run.cluster.certificates_dir, run.changes.read)
    # A member that has started is the one endpoint that needs no API server, which may be waiting for that member.
    if has_data(run) and run.changes.read(run.cp.layout.manifest("etcd")):
        local = Etcd(access, [client_url(run.cp)])
        try:
            local.members()
        except NotYet:
            pass
        else:
            return local
    return Etcd(access, until(lambda: endpoints_of(run.admin), timeout=run.timeouts.etcd_api_call, interval=0.25))


def member_folder(run: JoinRun) -> Path:
    """All that etcd keeps. Its parent may hold other things, such as a disk's lost+found."""
    return Path((run.cluster.etcd.stacked or LocalEtcd()).data_dir, "member")


def has_data(run: JoinRun) -> bool:
    return member_folder(run).exists()


def own_member(run: JoinRun, members: Sequence[Member]) -> Member | None:
    own = etcd_members.at(members, peer_url(run.cp))
    if own and not own.learner and not has_data(run):
        cause = f"the etcd member {own} is dead: it has this machine's address, and this machine has none of its data"
        raise PreflightError(_dead(own, members, cause))
    return own


def in_turn(run: JoinRun, etcd: Etcd, step: Callable[[list[Member]], T]) -> T:
    """Retries `step` on the current members. Time runs out only when the queue of joiners has stopped moving."""
    seen: set[frozenset[tuple[int, bool]]] = set()

    def attempt() -> T:
        members = etcd.members()
        seen.add(frozenset((member.id, member.learner) for member in members))
        return step(members)

    while True:
        before = len(seen) or 1
        try:
            return until(attempt, timeout=run.timeouts.etcd_api_call, interval=0.25)
        except DeadlineError:
            if len(seen) <= before:
                raise


def wait_for_other_learner(members: Sequence[Member], own: Member | None) -> None:
    for member in members:
        if member.learner and not own:
            fix = f"if its join was abandoned, run `{removal_command(member, members)}` on a control plane"
            raise NotYet(f"{member} is joining etcd, which takes one at a time", code="EtcdLearnerInTheWay", fix=fix)


def refuse_dead(etcd: Etcd, members: Sequence[Member]) -> None:
    """etcd takes no new member while a voter is down."""
    dead, since = voters(members), time.monotonic()

    def all_answer() -> None:
        nonlocal dead
        if not (dead := etcd.silent(dead)):
            return
        listed = etcd.members()
        if dead := [member for member in dead if member in listed]:
            if time.monotonic() - since < _DEAD_AFTER:
                raise NotYet(f"no answer from the etcd member {', '.join(map(str, dead))}")
            reason = "does not answer, and etcd takes no new member until it is back or removed"
            raise PreflightError(*(_dead(member, listed, f"the etcd member {member} {reason}") for member in dead))

    until(all_answer, timeout=4 * _DEAD_AFTER, interval=0.5)


def _dead(member: Member, members: Sequence[Member], cause: str) -> Problem:
    fix = f"if it is gone for good, run `{removal_command(member, members)}` on a control plane, then join again"
    return Problem(code="EtcdMemberDead", cause=cause, fix=fix)
