"""`joinctl apply --apiserver-advertise-address NEW`. It starts from the node's own files, and only goes forward."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from joinctl.change import address, drift, guards, planning
from joinctl.change.address import Move
from joinctl.change.model import Change, Request, decision
from joinctl.change.observed import Observed
from joinctl.change.pending import Pending
from joinctl.config.control_plane import API_SERVER
from joinctl.config.model import Timeouts
from joinctl.engine.wants import Want
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.manifests import reading
from joinctl.node import conflicts, etcd_members
from joinctl.node.installed import Installed
from joinctl.node.merging import Difference
from joinctl.objects import revisions
from joinctl.objects.core import SYSTEM
from joinctl.objects.endpoint import CONFIG_MAP as RECORD
from joinctl.releases.table import NEWEST
from joinctl.validation.review import Review

CONFIG_MAPS = (*((name, SYSTEM) for name in (*revisions.PLANNED_FROM, RECORD)), ("cluster-info", "kube-public"))
_FLAG = Source("--apiserver-advertise-address")


@dataclass(frozen=True, kw_only=True)
class MoveRequest(Request):
    move: Move


@dataclass(frozen=True, kw_only=True)
class Readdressing(Change):
    files: tuple[Want, ...]
    peer_urls: tuple[str, ...]
    endpoint: str
    endpoint_moves: bool
    is_up: bool  # Whether the old address is still there, so that the cluster may be counting on this control plane.


@decision
def decide(observed: Observed, request: MoveRequest, review: Review) -> Readdressing:
    guards.check_node(observed, review, is_moving=True)
    installed, move, remembered = observed.installed, request.move, observed.installed.remembered
    is_up = installed.endpoint.advertise_address in installed.identity.addresses
    for problem in islice(chain(_copies(observed, is_up), guards.duplicates(observed, installed.pods)), 1):
        raise PreflightError(problem)
    version = observed.ask.kubelet_version() or NEWEST
    planning.check_input(request.given, request.patches, request.workflow, (), version, review)
    review.require(_unfit(installed, move), InputError)
    urls = reading.flag(installed.pods.get("etcd", {}), "etcd", "initial-advertise-peer-urls")
    peer_urls = move.text(urls).split(",")
    review.refuse(_membership(observed, peer_urls[0]))
    review.say(*_left_over(observed, move))

    pending = address.items(move, installed, observed.layout, observed.read)
    files = [want for each in pending for want in each.wants]
    if remembered:  # First, since its digests are worked out from the files as they were.
        host = planning.with_ca(observed.host(observed.earlier), remembered.settings, observed.read)
        plan = drift.plan_of(observed, observed.earlier, remembered.settings, host)
        files.insert(0, address.record(move, remembered.others, plan, observed.read))
    if installed.etcd:
        pending += [
            Pending.of(
                f"etcd member {installed.name}", [Difference("peerURL", move.back.text(peer_urls[0]), peer_urls[0])]
            )
        ]
    endpoint = move.text((installed.kubeconfigs.get("admin") or installed.kubeconfigs["kubelet"]).server)
    if endpoint_moves := move.back.text(endpoint) != endpoint:
        subject = "the cluster's endpoint: every other node is cut off until it is told"
        pending += [Pending.of(subject, [Difference("server", move.back.text(endpoint), endpoint)])]
    subject = f"ConfigMaps {', '.join(name for name, _ in CONFIG_MAPS)}, where they name it"
    return Readdressing(
        pending=(*pending, Pending.of(subject, [Difference("address", move.old[0], move.new)])),
        files=tuple(files),
        peer_urls=tuple(peer_urls),
        endpoint=endpoint,
        endpoint_moves=endpoint_moves,
        is_up=is_up,
        timeouts=remembered.spec.timeouts if remembered else Timeouts(),
    )


def removed(name: str) -> Problem:
    cause = f"etcd no longer has this machine's member, {name}"
    return Problem(code="EtcdMemberRemoved", cause=cause, fix="run `joinctl reset`, and join again")


def _copies(observed: Observed, is_up: bool) -> Iterator[Problem]:
    """A copy that took over the member would give etcd two members of one ID."""
    installed, member = observed.installed, observed.installed.etcd
    if installed.changing and is_up and not installed.moving:
        yield conflicts.UNFINISHED_CHANGE
    if installed.looks_cloned or (installed.lost_address and not (installed.can_move or installed.moving)):
        yield from conflicts.moved(installed)
    if is_up or installed.moving:
        return
    if member and member.identity:
        is_alive = any(
            (each.cluster_id, each.member_id) == member.identity for each in observed.ask.etcd_at(member.client_urls)[0]
        )
    else:
        is_alive = observed.ask.serves(API_SERVER)
    if is_alive:
        cause = f"this disk is a copy: {installed.name} is alive at {installed.endpoint.advertise_address}"
        yield Problem(code="NodeInUse", cause=cause, fix="run `joinctl reset`, and join under another name")


def _unfit(installed: Installed, move: Move) -> Iterator[Problem]:
    old, new = move.old[0], move.new
    if (":" in old) != (":" in new) or installed.name in move.old:
        why = "it is the node's name too" if installed.name == old else "the Services' family depends on it"
        cause = f"the API server's address cannot change from {old} to {new}: {why}"
        yield Problem(code="NotLive", cause=cause, fix="reset this node and join it again", source=_FLAG)
    elif new not in installed.identity.addresses:
        cause, fix = f"this machine lacks the address {new}", "give one that `ip address` shows"
        yield Problem(code="AddressNotLocal", cause=cause, fix=fix, source=_FLAG)


def _membership(observed: Observed, peer_url: str) -> Iterator[Problem]:
    """By the other members, if they are a quorum."""
    member = observed.installed.etcd
    statuses, members = observed.ask.etcd_at(tuple(member.others())) if member else ([], [])
    if not (member and members):
        return
    own, holder = member.among(members, statuses[0].cluster_id), etcd_members.at(members, peer_url)
    if not own:
        yield removed(observed.installed.name)
    elif holder and holder != own:
        fix = f"move that control plane first, or if it is gone, run `{etcd_members.removal_command(holder, members)}`"
        yield Problem(code="EtcdNameTaken", cause=f"the etcd member {holder} has that address", fix=fix)


def _left_over(observed: Observed, move: Move) -> Iterator[Problem]:
    """Files that are the operator's."""
    layout = observed.layout
    named = [flag.source for flag in observed.ask.kubelet_flags() if move.text(flag.value) != flag.value]
    own = map(layout.manifest, (*observed.installed.pods, *observed.installed.extra_pods))
    for file in sorted({*observed.ask.manifests()} - {*own}):
        named += [Source(str(file))] if move.content(content := observed.read(file) or b"") != content else []
    for source in dict.fromkeys(each for each in named if each and each.name != str(layout.kubelet_flags)):
        cause, fix = f"it names {move.old[0]}, and is not joinctl's to change", f"put {move.new} there"
        yield Problem(code="AddressChanged", cause=cause, fix=fix, source=source, warning=True)
