"""What `joinctl doctor` says of etcd: members that are dead, cut off or left out, a split brain, and lack of space."""

import re
from collections.abc import Iterator, Mapping, Sequence

from joinctl.errors import Problem
from joinctl.etcd.survey import LEAVE, Sighting
from joinctl.node.etcd_members import Member, Status, quorum, removal_command, voters

RECOVER = "if most members are gone for good, run `joinctl etcd recover` on one that is left"
_REJOIN = f"`{LEAVE}`, and join it again"
_SHRINK = (
    "run `joinctl etcd defrag --compact`; if it stays that large, "
    "raise quota-backend-bytes in etcd.local.extraArgs with `joinctl apply`"
)
_NEARLY_FULL = 0.8


def findings(statuses: Mapping[Member, Status | None], *, stacked: bool) -> Iterator[Problem]:
    members, dead = list(statuses), [member for member, status in statuses.items() if status is None]
    size = len(voters(members))
    alive = size - len(voters(dead))
    for member, status in statuses.items():
        removal = f"`{removal_command(member, members)}`" if stacked else f"`etcdctl member remove {member.hex_id}`"
        if member.learner:
            yield Problem(
                code="EtcdLearner",
                cause=f"the etcd member {member} is a learner{' that does not answer' if member in dead else ''}, "
                "and no other control plane can join until it is promoted or removed",
                fix=f"unless its join is under way, run that again, or remove the member with {removal}",
                warning=True,
            )
        elif member in dead:
            fix = f"start it again, or if its machine is gone, remove it with {removal}"
            lost = "start it again: without a quorum, no member can be removed" + (f"; {RECOVER}" if stacked else "")
            yield Problem(
                code="EtcdMemberDead",
                cause=f"the etcd member {member} does not answer; {alive} of {size} do, and a quorum is {quorum(size)}",
                fix=fix if alive >= quorum(size) else lost,
            )
        elif status and not status.leader and alive >= quorum(size):
            cause = f"the etcd member {member} answers, but knows of no leader, so it serves nothing"
            fix = "check that port 2380 is open between the members, and that they trust each other's peer certificates"
            yield Problem(code="EtcdLeaderless", cause=cause, fix=fix)
    yield from _alarms(statuses, stacked=stacked)


def split_brain(clusters: Sequence[Sighting], *, stacked: bool) -> Iterator[Problem]:
    if len(clusters) < 2:
        return
    detail = tuple(
        f"{', '.join(map(str, each.members))}: cluster {each.status.cluster_id:x}, revision {each.status.revision}"
        for each in clusters
        if each.status
    )
    cause = f"there are {len(clusters)} etcd clusters, and what is written to one is missing from the others"
    fix = (
        "keep one; one that was restored has by far the highest revision. Save what you need of another with "
        f"`joinctl etcd snapshot FILE`, then on each of its machines run {_REJOIN}"
    )
    fix = fix if stacked else "keep one, and take the others out of etcd.external.endpoints"
    yield Problem(code="EtcdSplitBrain", cause=cause, fix=fix, detail=detail)


def old_member(who: str, cluster: Sighting) -> Problem:
    members = ", ".join(map(str, cluster.members))
    cause = f"{who} runs an old etcd member, which was removed or left out by a recovery; the cluster is now {members}"
    return Problem(code="EtcdOldMember", cause=cause, fix=f"on {who}, run {_REJOIN}")


def no_member(node: str) -> Problem:
    cause = f"the control plane {node} is no longer a member of etcd"
    fix = f"if it is gone, run `kubectl delete node {node}`; if it is back, on it run {_REJOIN}"
    return Problem(code="EtcdOldMember", cause=cause, fix=fix, warning=True)


def _alarms(statuses: Mapping[Member, Status | None], *, stacked: bool) -> Iterator[Problem]:
    answers = {member: status for member, status in statuses.items() if status}
    alarms = {alarm for status in answers.values() for alarm in status.alarms}
    shrink = _SHRINK if stacked else "compact and defragment each member with etcdctl, or raise --quota-backend-bytes"
    disarm = "" if stacked else "; then run `etcdctl alarm disarm`"
    for alarm in sorted(alarms):
        said = " ".join(error for status in answers.values() for error in status.errors)
        ids = {int(number) for number in re.findall(rf"memberID:\s*(\d+)\s+alarm:\s*{alarm}", said)}
        names = ", ".join(member.name for member in statuses if member.id in ids)
        if alarm == "NOSPACE":
            fix = shrink + disarm
        elif not stacked:
            fix = f"replace the member that raised it{disarm}"
        elif len(statuses) == 1 and names:
            fix = "restore a snapshot with `joinctl etcd restore FILE`"
        else:
            leave = f"run `joinctl reset --force` on {names}, to join it again later; then " if names else ""
            fix = f"{leave}run `joinctl etcd defrag`, which clears the alarm of a member that has left"
        cause = f"etcd has raised the alarm {alarm}{f' on {names}' if names else ''}, and takes no writes"
        yield Problem(code="EtcdAlarm", cause=cause, fix=fix)
    for member, status in answers.items() if "NOSPACE" not in alarms else ():
        if 0 < status.quota_bytes * _NEARLY_FULL <= status.database_bytes:
            size, quota, used = (
                each >> 20 for each in (status.database_bytes, status.quota_bytes, status.bytes_in_use)
            )
            cause = f"the database of {member} has {size} MiB, {used} of them in use, and at {quota} MiB writes stop"
            yield Problem(code="EtcdNearQuota", cause=cause, fix=shrink, warning=True)
