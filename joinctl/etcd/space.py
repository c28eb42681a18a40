"""Giving a database's free space back."""

from collections.abc import Sequence
from functools import partial

from joinctl.engine.changes import Changes
from joinctl.etcd.client import Etcd
from joinctl.node.etcd_members import Member


def reclaim(etcd: Etcd, members: Sequence[Member], changes: Changes, *, compact: bool) -> None:
    """The leader goes last, as its pause may cost an election. An alarm outlasts its member, so those go too."""
    statuses = {member: status for member, status in etcd.statuses(members).items() if status}
    if compact and statuses:
        revision = min(status.revision for status in statuses.values())
        changes.act(f"drop the history before revision {revision}", partial(etcd.compact, revision, [*statuses]))
    for member in sorted(statuses, key=lambda member: statuses[member].leader == member.id):
        changes.act(f"defragment {member}", partial(etcd.defragment, member))
    shrunk, listed = {member.id for member in statuses}, {member.id for member in members}
    for alarm in etcd.alarms():
        if alarm.member_id not in listed or (alarm.kind == "NOSPACE" and alarm.member_id in shrunk):
            changes.act(f"clear the alarm {alarm.kind} of {alarm.member_id:x}", partial(etcd.disarm, alarm))
