"""etcd-join: adds this machine as a learner, starts it, and promotes it as soon as it has caught up.

etcd's member list says how far an earlier run got. The record says the one thing that the list forgets once a member
is removed: whether the data here is that of a learner that was never promoted, the only data that may be deleted.
"""

from dataclasses import dataclass

from joinctl.engine import events
from joinctl.engine.unfinished import UnfinishedRun
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Absent
from joinctl.errors import JoinctlError, PreflightError, Problem, Source
from joinctl.etcd.client import Etcd, Refused
from joinctl.etcd.endpoint import Unhealthy
from joinctl.host import deadlines, mounts
from joinctl.node import etcd_members
from joinctl.node.etcd_members import Member
from joinctl.node.plan import EtcdMembers
from joinctl.phases.common.files import NodeFiles
from joinctl.phases.common.kubelet import KubeletService
from joinctl.phases.join.etcd_check import Joiner, refuse_dead, wait_for_other_learner
from joinctl.releases.etcd import in_image
from joinctl.versions import Version

LEARNER, PROMOTING, VOTER = "learner", "promoting", "voter"
_UNDO_SECONDS = 20


def join_etcd(joiner: Joiner, files: NodeFiles, record: UnfinishedRun, kubelet: KubeletService) -> None:
    changes, name = joiner.changes, joiner.plan.name
    learner = _Learner(joiner, joiner.connect(), record, kubelet)
    changes.on_failure(learner.take_back)
    own, members = joiner.in_turn(learner.etcd, learner.enlist)
    before = changes.read(joiner.manifest)
    # Rewriting a voter's manifest would restart it, and the cluster may need its vote.
    if own.learner or before is None:
        listed = tuple((name if each.id == own.id else each.name or each.hex_id, each.peer_urls[0]) for each in members)
        image = joiner.image()
        version = None if in_image(image) else _running_version(learner.etcd, members)
        joiner.written = EtcdMembers(names_and_urls=listed, image=image, version=version)
        files.write("etcd", plan=joiner.planned(joiner.written))
    if own.learner:
        if before not in (None, changes.read(joiner.manifest)):  # The kubelet would replace it later, maybe as a voter.
            learner.stop()
        changes.act(f"promote {name} to a voting member of etcd", lambda: learner.promote(own))
    if record.get("etcd"):
        record.set("etcd", VOTER)


def _running_version(etcd: Etcd, members: list[Member]) -> Version | None:
    answers = filter(None, map(etcd.status, etcd_members.voters(members)))
    return next((Version.parse(status.version) for status in answers), None)


@dataclass(frozen=True)
class _Learner:
    joiner: Joiner
    etcd: Etcd
    record: UnfinishedRun
    kubelet: KubeletService

    def enlist(self, members: list[Member]) -> tuple[Member, list[Member]]:
        """This machine's member, added if need be, and the list with it."""
        joiner, etcd, url = self.joiner, self.etcd, self.joiner.local.peer_url
        own = joiner.own_member(etcd, members)
        if own and not own.learner:
            return own, members
        if own and bool(own.name) == joiner.has_data():
            self._remember()
            return own, members
        if joiner.has_data() and self.record.get("etcd") != LEARNER:
            cause = "it holds the data of an etcd member that is not in this cluster, and etcd cannot join with that"
            fix = "move it away, or delete it if nothing needs it, then join again"
            source = Source(str(joiner.local.folder))
            raise PreflightError(Problem(code="EtcdForeignData", cause=cause, fix=fix, source=source))
        if own and not own.name:  # It is starting at this moment.
            return own, members
        if own:  # It has started once, and etcd does not let it start again without that data.
            joiner.changes.act(f"remove the learner {own}, whose data is gone", lambda: etcd.remove(own))
        wait_for_other_learner(members, own)
        self._discard()

        def add() -> list[Member]:
            self._remember()
            return etcd.add_learner(url)

        try:
            added = joiner.changes.act(f"add {url} to etcd as a learner", add)
        except Unhealthy:
            refuse_dead(etcd, members)
            cause = "etcd takes a new member only once all of its members have been connected for 5 s"
            fix = "check that port 2380 is open between all control planes"
            raise NotYet(cause, code="EtcdRefused", fix=fix) from None
        members = added or [*(each for each in members if each != own), Member(id=0, peer_urls=(url,), learner=True)]
        return next(member for member in members if url in member.peer_urls), members

    def promote(self, learner: Member) -> None:
        etcd, timeouts = self.etcd, self.joiner.plan.spec.timeouts
        fix = "check that ports 2379 and 2380 are open between the control planes, in both directions"

        def attempt() -> None:
            self.kubelet.crashes.check()
            own = next((member for member in etcd.members() if member.id == learner.id), None)
            if own is None:
                cause = f"someone removed this machine's learner, {learner}, from etcd"
                raise JoinctlError(Problem(code="EtcdMemberRemoved", cause=cause, fix="run the same command again"))
            if not own.learner:
                return
            # etcd would also promote a learner that caught up and then died, and its vote would be missing at once.
            if not own.name or etcd.silent([own]):
                raise NotYet("this machine's etcd has not started", code="EtcdNotStarted", fix=fix)
            if self.record.get("etcd") != PROMOTING:
                self.record.set("etcd", PROMOTING)
            try:
                etcd.promote(own)
            except Refused as refusal:
                cause = f"etcd does not promote this machine yet: {refusal}"
                raise NotYet(cause, code="EtcdRefused", fix=fix) from None

        self.kubelet.watch("etcd")
        # The kubelet has to start a pod, and etcd to copy the whole database.
        until(
            attempt, timeout=max(timeouts.etcd_api_call, timeouts.control_plane_component_health_check), interval=0.05
        )
        self.record.set("etcd", VOTER)

    def take_back(self) -> None:
        """The member is removed while it still runs, so even a promotion that lands meanwhile leaves its vote there."""
        etcd, record = self.etcd, self.record

        def leave() -> bool:
            own = etcd_members.at(etcd.members(), self.joiner.local.peer_url)
            if own and not own.learner:
                record.set("etcd", VOTER)
                events.note(
                    "this machine stays a voting member of etcd: run the same command again, or `joinctl reset`"
                )
            elif own:
                record.set("etcd", LEARNER)
                self.joiner.changes.act(f"remove the learner {own} from etcd", lambda: etcd.remove(own))
            return bool(record.get("etcd") == LEARNER)

        if record.get("etcd") not in (LEARNER, PROMOTING):
            return
        try:
            left = until(leave, timeout=deadlines.etcd(_UNDO_SECONDS), interval=0.25)
        except JoinctlError as error:
            cause = f"this machine may still be a member of etcd, and a learner keeps others from joining: {error}"
            events.warn([Problem(code="EtcdMemberRemains", cause=cause, fix="run this again, or `joinctl reset`")])
            return
        if left:
            self._discard()
            record.set("etcd", "")

    def stop(self) -> None:
        self.joiner.changes.act("stop the etcd learner", self.kubelet.pod("etcd").remove)

    def _remember(self) -> None:
        """`joinctl reset` finds the member by these when the run was killed before it wrote the manifest."""
        self.record.set("etcdPeerURL", self.joiner.local.peer_url)
        self.record.set("etcdDataDir", str(self.joiner.local.data_dir))
        self.record.set("etcd", LEARNER)

    def _discard(self) -> None:
        """Stops a learner that is no longer listed, and deletes its data, with which nothing could join."""
        joiner, folder = self.joiner, self.joiner.local.folder
        if joiner.changes.read(joiner.manifest) is not None or joiner.has_data():
            joiner.changes.apply(Absent(path=joiner.manifest))
            self.stop()
        if joiner.has_data():
            joiner.changes.act(
                f"delete {folder}, the data of a learner that never voted", lambda: mounts.remove(folder)
            )
