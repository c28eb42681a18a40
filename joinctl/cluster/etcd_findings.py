"""What `joinctl doctor` says of etcd members that are dead, or stuck as learners."""

from collections.abc import Collection, Iterator, Sequence

from joinctl.cluster.etcd_members import Member, quorum, removal_command, voters
from joinctl.errors import Problem


def findings(members: Sequence[Member], dead: Collection[Member], *, stacked: bool) -> Iterator[Problem]:
    size = len(voters(members))
    alive = size - len(voters(dead))
    for member in members:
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
            yield Problem(
                code="EtcdMemberDead",
                cause=f"the etcd member {member} does not answer; {alive} of {size} do, and a quorum is {quorum(size)}",
                fix=fix if alive >= quorum(size) else "start it again: without a quorum, no member can be removed",
            )
