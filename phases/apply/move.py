"""`joinctl apply --apiserver-advertise-address NEW`. It only goes forward, since the old address may be gone."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from joinctl.cluster.api import Api, path
from joinctl.components import duplicates
from joinctl.drift import address, duplicate
from joinctl.drift.address import Move
from joinctl.drift.deltas import OBJECTS, Delta
from joinctl.drift.pending import Pending
from joinctl.engine import events
from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Absent
from joinctl.errors import InputError, JoinctlError, PreflightError, Problem, Source
from joinctl.etcd.client import Etcd, credentials
from joinctl.inputs import stored_settings as live
from joinctl.manifests import reading
from joinctl.node import conflicts, etcd_members
from joinctl.node.etcd_members import Member, removal_command
from joinctl.node.merging import Difference
from joinctl.objects import revisions
from joinctl.phases.apply import quorum, steps
from joinctl.phases.apply.base import ChangeRun
from joinctl.phases.common.run import once

_FLAG = Source("--apiserver-advertise-address")
_SYSTEM = "kube-system"
_CONFIG_MAPS = (*((name, _SYSTEM) for name in revisions.PLANNED_FROM), ("cluster-info", "kube-public"))


class MoveRun(ChangeRun):
    def __init__(self, move: Move, *arguments: Any, **others: Any) -> None:
        super().__init__("apply", *arguments, **others)
        self.move, self._items = move, list[Pending]()

    def examine(self) -> list[Pending]:
        installed, move = self.installed, self.move
        self.report.require(self.machine.check_root())
        if damage := installed.damage("UnreadableRecord"):
            raise JoinctlError(*damage)
        self.preflight.refuse(conflicts.half_reset(installed), conflicts.not_set_up(installed), self._copies())
        self.preflight.refuse(duplicate.problems(duplicates.find(self.machine), installed.pods))
        self.check_input()
        self.report.require(self._unfit(), InputError)
        self.preflight.refuse(self._membership())
        items = address.items(move, installed, self.layout, self.changes.read)
        if installed.etcd:
            url = Difference("peerURL", move.back.text(self._peer_urls[0]), self._peer_urls[0])
            items += [Pending(part=OBJECTS, subject=f"etcd member {installed.name}", differences=((url, None),))]
        if self._endpoint_moves:
            url = Difference("server", move.back.text(self._endpoint), self._endpoint)
            subject = "the cluster's endpoint: every other node is cut off until it is told"
            items += [Pending(part=OBJECTS, subject=subject, differences=((url, None),))]
        everywhere = ((Difference("address", move.old[0], move.new), None),)
        subject = f"ConfigMaps {', '.join(name for name, _ in _CONFIG_MAPS)}, where they name it"
        events.warn(self._left_over())
        return [*items, Pending(part=OBJECTS, subject=subject, differences=everywhere)]

    def start(self) -> None:
        self._items = self.examine()
        self.confirm(self._items)
        self.changes.on_failure(self.turn.end)

    def rewrite(self) -> None:
        """All at once and with the kubelet stopped: one that has no API server would keep the old pods running."""
        changes, move = self.changes, self.move
        if self.is_up:
            changes.unless_dry_run(partial(quorum.hand_over, self.installed, self.machine))
        wants = [want for item in self._items for want in item.wants]
        if self.installed.remembered:  # First, since its digests are worked out from the files as they were.
            wants.insert(0, address.record(move, self.installed.remembered.others, self.plan, changes.read))
        changes.unless_dry_run(self._begin)
        changes.apply(Absent(path=self.layout.last_change))
        changes.act("stop the kubelet", self.kubelet.kubelet.stop)
        changes.act("stop the control plane's pods", self._stop_pods)
        changes.apply(*wants)
        self.kubelet.restart()

    def tell_etcd(self) -> None:
        """The others take it if they are a quorum. If not, this member can reach them before they can reach it."""
        member, wanted = self.installed.etcd, self._peer_urls
        assert member

        def attempt() -> None:
            self.kubelet.crashes.check()
            etcd = self._etcd([*map(self.move.text, member.client_urls), *member.others()])
            try:
                members = etcd.members()
            except NotYet as reason:
                fix = f"{reason.problem.fix}; if most of them have moved or are gone, run `joinctl etcd recover` here"
                raise NotYet(str(reason), code=reason.problem.code, fix=fix) from None
            if not (own := member.among(members, etcd.cluster_id)):
                raise PreflightError(_removed(self.installed.name))
            if set(own.peer_urls) != set(wanted):
                etcd.update_peer_urls(own, wanted)

        self.kubelet.watch("etcd")
        timeout = self.spec.timeouts.etcd_api_call
        self.changes.act(
            f"give etcd the peer URL {wanted[0]}",
            lambda: self.machine.clock.until(attempt, timeout=timeout, interval=0.25),
        )

    def tell_cluster(self) -> None:
        api = self.machine.clock.until(
            lambda: live.required(self.connect()), timeout=self.spec.timeouts.kubernetes_api_call
        )
        node = api.get(path("Node", self.installed.name))
        found = {name: body for name, space in _CONFIG_MAPS if (body := api.get(path("ConfigMap", name, space)))}
        moved = {name: self.move.config_map(body) for name, body in found.items()}
        self.api_changes.apply(Delta(found[name], moved[name]) for name in found if found[name] != moved[name])
        shared = [name for name in revisions.SHARED if name in found]
        if node and revisions.is_tracked(node, [found[name] for name in shared]):
            followed = (moved[name] for name in shared if not revisions.is_behind(node, found[name]))
            self.api_changes.mark_followed(node, followed)
        if self._endpoint_moves and "kube-proxy" in found:  # It reads its kubeconfig only as it starts.
            pods = f"{path('Pod', namespace=_SYSTEM)}?labelSelector=k8s-app%3Dkube-proxy"
            self.changes.act("restart kube-proxy on every node", partial(api.delete, pods))

    def finish(self) -> None:
        self.restart_mounters([want for item in self._items for want in item.wants])
        self.changes.unless_dry_run(self.journal.close)
        self.turn.end()
        old, new, endpoint = self.move.old[0], self.move.new, self._endpoint
        if self._endpoint_moves:
            was = re.sub(r"[][.]", r"\\\g<0>", self.move.back.text(endpoint))
            edit = shlex.quote(f"s#{was}#{endpoint}#")
            command = f"sed -i {edit} {self.layout.kubernetes}/*.conf && systemctl restart kubelet"
            advice = f"So is the cluster's endpoint: copy admin.conf anew, and on every other node run:\n\n  {command}"
        else:
            command, advice = None, f"If {endpoint} leads to {old}, point it at {new}."
        self.report.result["moved"] = {"from": old, "to": new, "endpoint": endpoint, "onOtherNodes": command}
        self.report.text = "" if self.changes.dry_run else f"{self.installed.name} is now at {new}. {advice}"

    @property
    def is_up(self) -> bool:
        """Whether the old address is still there, so that the cluster may be counting on this control plane."""
        return self.installed.endpoint.advertise_address in self.installed.identity.addresses

    @once
    def api(self) -> Api | None:
        """The move starts from the node's own files alone."""
        return None

    @property
    def _endpoint(self) -> str:
        access = self.installed.kubeconfigs.get("admin") or self.installed.kubeconfigs["kubelet"]
        return self.move.text(access.server)

    @property
    def _endpoint_moves(self) -> bool:
        return self.move.back.text(self._endpoint) != self._endpoint

    @property
    def _peer_urls(self) -> list[str]:
        urls = reading.flag(self.installed.pods["etcd"], "etcd", "initial-advertise-peer-urls")
        return self.move.text(urls).split(",")

    def _etcd(self, urls: list[str]) -> Etcd:
        member = self.installed.etcd
        folder = (member and member.certificates_dir) or self.installed.certificates_dir
        return self.machine.etcd(credentials(folder, self.machine.disk.read), urls)

    def _begin(self) -> None:
        """What an earlier change could be undone with names the old address, so it goes."""
        if not self.installed.moving:
            self.journal.close()
        self.journal.note(job="move", steps=[], addresses=[*self.move.old, self.move.new])
        again = f"this node is between two addresses; `{conflicts.move_command(self.move.new)}` finishes the move"
        self.changes.on_failure(lambda: events.note(again))

    def _stop_pods(self) -> None:
        for pod in map(self.guards.files.static_pod, reversed(list(self.installed.pods))):  # etcd last.
            if self.is_up:
                pod.stop()
            pod.remove()

    def _copies(self) -> Iterator[Problem]:
        """A copy that took over the member would give etcd two members of one ID."""
        installed, member = self.installed, self.installed.etcd
        if installed.changing and self.is_up and not installed.moving:
            yield conflicts.UNFINISHED_CHANGE
        if installed.looks_cloned or (installed.lost_address and not (installed.can_move or installed.moving)):
            yield from conflicts.moved(installed)
        if self.is_up:
            return
        if member and member.identity:
            answers = map(self._etcd([]).status_at, member.client_urls)
            alive = any(each and (each.cluster_id, each.member_id) == member.identity for each in answers)
        else:
            alive = self.kubelet.pod("kube-apiserver").is_serving()
        if alive and not installed.moving:
            cause = f"this disk is a copy: {installed.name} is alive at {installed.endpoint.advertise_address}"
            yield Problem(code="NodeInUse", cause=cause, fix="run `joinctl reset`, and join under another name")

    def _unfit(self) -> Iterator[Problem]:
        installed, old, new = self.installed, self.move.old[0], self.move.new
        if (":" in old) != (":" in new) or installed.name in self.move.old:
            why = "it is the node's name too" if installed.name == old else "the Services' family depends on it"
            cause = f"the API server's address cannot change from {old} to {new}: {why}"
            yield Problem(code="NotLive", cause=cause, fix="reset this node and join it again", source=_FLAG)
        elif new not in installed.identity.addresses:
            cause, fix = f"this machine lacks the address {new}", "give one that `ip address` shows"
            yield Problem(code="AddressNotLocal", cause=cause, fix=fix, source=_FLAG)

    def _membership(self) -> Iterator[Problem]:
        """By the other members, if they are a quorum."""
        if not (member := self.installed.etcd):
            return
        etcd, members = self._etcd(member.others()), list[Member]()
        with suppress(NotYet, JoinctlError):
            members = etcd.members()
        own, holder = member.among(members, etcd.cluster_id), etcd_members.at(members, self._peer_urls[0])
        if members and not own:
            yield _removed(self.installed.name)
        elif holder and holder != own:
            fix = f"move that control plane first, or if it is gone, run `{removal_command(holder, members)}`"
            yield Problem(code="EtcdNameTaken", cause=f"the etcd member {holder} has that address", fix=fix)

    def _left_over(self) -> Iterator[Problem]:
        """Files that are the operator's."""
        layout, move = self.layout, self.move
        named = [
            flag.source for flag in self.machine.kubelet_unit.effective_flags() if move.text(flag.value) != flag.value
        ]
        for file in set(self.machine.disk.entries(layout.manifests)) - set(map(layout.manifest, self.installed.pods)):
            content = (self.machine.disk.is_file(file) and self.machine.disk.read(file)) or b""
            named += [Source(str(file))] if move.content(content) != content else []
        for source in dict.fromkeys(each for each in named if each and each.name != str(layout.kubelet_flags)):
            cause, fix = f"it names {move.old[0]}, and is not joinctl's to change", f"put {move.new} there"
            yield Problem(code="AddressChanged", cause=cause, fix=fix, source=source, warning=True)


def _removed(name: str) -> Problem:
    cause = f"etcd no longer has this machine's member, {name}"
    return Problem(code="EtcdMemberRemoved", cause=cause, fix="run `joinctl reset`, and join again")


MOVE = Workflow[MoveRun](
    name="apply",
    phases=(
        Phase(
            name="lease",
            help="Wait until no other control plane is changing",
            run=lambda run: steps.take_turn(run.turn, run.changes),
            when=Condition("unless it is down", lambda run: run.is_up and not run.installed.moving),
        ),
        Phase(name="address", help="Write the new address, and restart", run=MoveRun.rewrite, after=("lease",)),
        Phase(
            name="etcd",
            help="Give the member its new peer URL",
            run=MoveRun.tell_etcd,
            after=("address",),
            when=Condition("with stacked etcd", lambda run: run.installed.etcd is not None),
        ),
        Phase(
            name="wait-control-plane",
            help="Wait until this machine's components are healthy",
            run=lambda run: run.changes.unless_dry_run(run.kubelet.wait_for_pods),
            after=("etcd",),
        ),
        Phase(
            name="upload-config",
            help="Put the new address into the cluster's ConfigMaps",
            run=lambda run: run.changes.unless_dry_run(run.tell_cluster),
            after=("wait-control-plane",),
        ),
    ),
)
