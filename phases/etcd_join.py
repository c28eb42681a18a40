"""etcd-join: adds this machine as a learner, starts it, and promotes it as soon as it has caught up.

etcd's member list says how far an earlier run got. The record says the one thing that the list forgets once a member
is removed: whether the data here is that of a learner that was never promoted, the only data that may be deleted.
"""

from joinctl import events
from joinctl.cluster import etcd_members
from joinctl.cluster.etcd import Etcd, Refused, running_image
from joinctl.cluster.etcd_members import Member
from joinctl.errors import JoinctlError, PreflightError, Problem, Source
from joinctl.host import mounts
from joinctl.host.cri import Runtime
from joinctl.manifests.etcd import etcd_pod, peer_url
from joinctl.phases.etcd_check import (
    check_etcd,
    connect,
    has_data,
    in_turn,
    member_folder,
    own_member,
    refuse_dead,
    wait_for_other_learner,
)
from joinctl.phases.join_run import JoinRun
from joinctl.waiting import NotYet, until
from joinctl.wants import Absent, Directory

__all__ = ["check_etcd", "data_is_ours", "is_voter", "join_etcd"]

LEARNER, PROMOTING, VOTER = "learner", "promoting", "voter"
_UNDO_SECONDS = 20


def join_etcd(run: JoinRun) -> None:
    etcd = connect(run)
    run.on_failure(lambda: _take_back(run, etcd))
    own, members = in_turn(run, etcd, lambda members: _enlist(run, etcd, members))
    manifest = run.cp.layout.manifest("etcd")
    before = run.changes.read(manifest)
    # Rewriting a voter's manifest would restart it, and the cluster may need its vote.
    if own.learner or before is None:
        run.changes.apply(Directory(path=member_folder(run).parent, mode=0o700))
        startup = run.timeouts.control_plane_component_health_check
        pod = etcd_pod(run.cp, _initial_cluster(run, own, members), running_image(run.admin), startup_seconds=startup)
        run.write_manifest("etcd", pod)
    if own.learner:
        if before not in (None, run.changes.read(manifest)):  # The kubelet would replace it later, maybe as a voter.
            _stop(run)
        run.changes.act(f"promote {run.cp.name} to a voting member of etcd", lambda: _promote(run, etcd, own))
    if run.record.get("etcd"):
        run.record.set("etcd", VOTER)


def is_voter(run: JoinRun) -> bool:
    if not has_data(run):
        return False
    own = etcd_members.at(until(connect(run).members, timeout=run.timeouts.etcd_api_call), peer_url(run.cp))
    return own is not None and not own.learner


def data_is_ours(run: JoinRun) -> bool:
    """Whether the data directory belongs to a member that this join, or an earlier try of it, set up."""
    manifest = run.changes.read(run.cp.layout.manifest("etcd")) or b""
    return bool(run.record.get("etcd")) or f"--initial-advertise-peer-urls={peer_url(run.cp)}".encode() in manifest


def _enlist(run: JoinRun, etcd: Etcd, members: list[Member]) -> tuple[Member, list[Member]]:
    """This machine's member, added if need be, and the list with it."""
    own = own_member(run, members)
    if own and not own.learner:
        return own, members
    if own and bool(own.name) == has_data(run):
        _remember(run)
        return own, members
    if has_data(run) and run.record.get("etcd") != LEARNER:
        cause = "it holds the data of an etcd member that is not in this cluster, and etcd cannot join with that"
        fix = "move it away, or delete it if nothing needs it, then join again"
        raise PreflightError(
            Problem(code="EtcdForeignData", cause=cause, fix=fix, source=Source(str(member_folder(run))))
        )
    if own and not own.name:  # It is starting at this moment.
        return own, members
    if own:  # It has started once, and etcd does not let it start again without that data.
        run.changes.act(f"remove the learner {own}, whose data is gone", lambda: etcd.remove(own))
    wait_for_other_learner(members, own)
    _discard(run)
    url = peer_url(run.cp)

    def add() -> list[Member]:
        _remember(run)
        return etcd.add_learner(url)

    try:
        added = run.changes.act(f"add {url} to etcd as a learner", add)
    except Refused as refusal:
        if "unhealthy" not in str(refusal):
            raise
        refuse_dead(etcd, members)
        cause = "etcd takes a new member only once all of its members have been connected for 5 s"
        raise NotYet(cause, code="EtcdRefused", fix="check that port 2380 is open between all control planes") from None
    members = added or [*(member for member in members if member != own), Member(id=0, peer_urls=(url,), learner=True)]
    return next(member for member in members if url in member.peer_urls), members


def _remember(run: JoinRun) -> None:
    """`joinctl reset` finds the member by these when the run was killed before it wrote the manifest."""
    run.record.set("etcdPeerURL", peer_url(run.cp))
    run.record.set("etcdDataDir", str(member_folder(run).parent))
    run.record.set("etcd", LEARNER)


def _initial_cluster(run: JoinRun, own: Member, members: list[Member]) -> list[tuple[str, str]]:
    return [(run.cp.name if each.id == own.id else each.name or each.hex_id, each.peer_urls[0]) for each in members]


def _promote(run: JoinRun, etcd: Etcd, learner: Member) -> None:
    fix = "check that ports 2379 and 2380 are open between the control planes, in both directions"

    def attempt() -> None:
        run.crashes.check()
        own = next((member for member in etcd.members() if member.id == learner.id), None)
        if own is None:
            cause = f"someone removed this machine's learner, {learner}, from etcd"
            raise JoinctlError(Problem(code="EtcdMemberRemoved", cause=cause, fix="run the same command again"))
        if not own.learner:
            return
        # etcd would also promote a learner that caught up and then died, and its vote would be missing at once.
        if not own.name or etcd.silent([own]):
            raise NotYet("this machine's etcd has not started", code="EtcdNotStarted", fix=fix)
        if run.record.get("etcd") != PROMOTING:
            run.record.set("etcd", PROMOTING)
        try:
            etcd.promote(own)
        except Refused as refusal:
            raise NotYet(f"etcd does not promote this machine yet: {refusal}", code="EtcdRefused", fix=fix) from None

    run.crashes.watch("etcd")
    # The kubelet has to start a pod, and etcd to copy the whole database.
    timeout = max(run.timeouts.etcd_api_call, run.timeouts.control_plane_component_health_check)
    until(attempt, timeout=timeout, interval=0.1)
    run.record.set("etcd", VOTER)


def _take_back(run: JoinRun, etcd: Etcd) -> None:
    """The member is removed while it still runs, so even a promotion that lands meanwhile leaves the vote it needs."""

    def leave() -> bool:
        own = etcd_members.at(etcd.members(), peer_url(run.cp))
        if own and not own.learner:
            run.record.set("etcd", VOTER)
            events.note("this machine stays a voting member of etcd: run the same command again, or `joinctl reset`")
        elif own:
            run.record.set("etcd", LEARNER)
            run.changes.act(f"remove the learner {own} from etcd", lambda: etcd.remove(own))
        return bool(run.record.get("etcd") == LEARNER)

    if run.record.get("etcd") not in (LEARNER, PROMOTING):
        return
    try:
        left = until(leave, timeout=_UNDO_SECONDS, interval=0.25)
    except JoinctlError as error:
        cause = f"this machine may still be a member of etcd, and a learner keeps others from joining: {error}"
        events.warn([Problem(code="EtcdMemberRemains", cause=cause, fix="run this again, or `joinctl reset`")])
        return
    if left:
        _discard(run)
        run.record.set("etcd", "")


def _discard(run: JoinRun) -> None:
    """Stops a learner that is no longer listed, and deletes its data, with which nothing could join."""
    manifest, folder = run.cp.layout.manifest("etcd"), member_folder(run)
    if run.changes.read(manifest) is not None or has_data(run):
        run.changes.apply(Absent(path=manifest))
        _stop(run)
    if has_data(run):
        run.changes.act(f"delete {folder}, the data of a learner that never voted", lambda: mounts.remove(folder))


def _stop(run: JoinRun) -> None:
    run.changes.act("stop the etcd learner", lambda: Runtime(run.node.cri_socket).remove_pods(f"etcd-{run.cp.name}"))
