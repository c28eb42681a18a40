"""Whether etcd can spare this machine's member for a restart."""

from contextlib import suppress

from joinctl.engine.waiting import NotYet
from joinctl.errors import DeadlineError, PreflightError
from joinctl.etcd.client import Etcd
from joinctl.host import deadlines
from joinctl.inputs.cluster import NO_ETCD, connect_etcd
from joinctl.machine import Machine
from joinctl.node.etcd_members import Member, quorum, voters
from joinctl.node.installed import Installed

_PATIENCE = 30  # Another control plane's member may be just coming back.


def hand_over(installed: Installed, machine: Machine) -> None:
    """Raises if the restart would cost a quorum that it need not. Otherwise hands the leadership to another member.

    With one or two voters a restart always costs it, and a member that is down already costs nothing.
    """
    etcd, members = None, list[Member]()
    with suppress(*NO_ETCD):
        etcd = connect_etcd(machine, installed)
        members = voters(etcd.members(agreed=False))
    own = installed.etcd.among(members, etcd.cluster_id) if etcd and installed.etcd else None
    if not (etcd and own):
        return
    try:
        machine.clock.until(lambda: _hand_over(etcd, own, members), timeout=deadlines.etcd(_PATIENCE), interval=0.5)
    except DeadlineError as error:
        raise PreflightError(*error.problems) from None


def _hand_over(etcd: Etcd, own: Member, members: list[Member]) -> None:
    leaders = {member: status.leader for member, status in etcd.statuses(members).items() if status and status.leader}
    others = [member for member in leaders if member != own]
    if own in leaders and len(members) > 2 and len(others) < quorum(len(members)):
        silent = ", ".join(str(member) for member in members if member not in leaders)
        cause = f"restarting this machine's etcd would cost the quorum: no answer from {silent}"
        raise NotYet(
            cause, code="EtcdQuorumAtRisk", fix="bring that back, or remove it with `joinctl etcd remove NAME`"
        )
    if others and leaders.get(own) == own.id:
        etcd.hand_over(own, others[0])
