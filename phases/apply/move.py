"""The phases of `joinctl apply --apiserver-advertise-address NEW`. They only go forward, as the old one may be gone."""

import re
import shlex
from functools import partial

from joinctl.change.decide.move import CONFIG_MAPS, MoveRequest, Readdressing, decide, removed
from joinctl.change.deltas import Delta
from joinctl.cluster.api import path
from joinctl.components.kubelet import Kubelet
from joinctl.engine import events
from joinctl.engine.graph import Condition, Phase
from joinctl.engine.journal_record import Notes
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Absent
from joinctl.errors import PreflightError
from joinctl.etcd.client import credentials
from joinctl.node import conflicts
from joinctl.objects import revisions
from joinctl.phases.change import quorum
from joinctl.phases.change.run import ChangeRun, ChangeWorkflow
from joinctl.phases.common.kubelet import KubeletService

MoveRun = ChangeRun[MoveRequest, Readdressing]


def _start(run: MoveRun) -> None:
    run.decide()
    run.prepare()


def _kubelet(run: MoveRun) -> KubeletService:
    """Its watch for crashes starts now, and has the kubelet restarted if that stalls on a pod."""
    kubelet = KubeletService(
        run.machine, run.changes, run.rollout.files.node, run.rollout.files.runtime, run.change.timeouts
    )
    kubelet.crashes.at_each_look = kubelet.retry_stalled
    return kubelet


def _rewrite(run: MoveRun) -> None:
    """All at once and with the kubelet stopped: one that has no API server would keep the old pods running."""
    changes, installed, move = run.changes, run.observed.installed, run.request.move

    def begin() -> None:
        """What an earlier change could be undone with names the old address, so it goes."""
        if not installed.moving:
            run.journal.close()
        run.journal.note(Notes(job="move", steps=(), addresses=(*move.old, move.new)))
        again = f"this node is between two addresses; `{conflicts.move_command(move.new)}` finishes the move"
        changes.on_failure(lambda: events.note(again))

    def stop_pods() -> None:
        for pod in map(run.rollout.files.static_pod, reversed(list(installed.pods))):  # etcd last.
            if run.change.is_up:
                pod.stop()
            pod.remove()

    if run.change.is_up:
        changes.unless_dry_run(partial(quorum.hand_over, installed, run.machine))
    changes.unless_dry_run(begin)
    changes.apply(Absent(path=run.layout.last_change))
    changes.act("stop the kubelet", Kubelet(run.machine).stop)
    changes.act("stop the control plane's pods", stop_pods)
    changes.apply(*run.change.files)
    _kubelet(run).restart()


def _tell_etcd(run: MoveRun) -> None:
    """The others take it if they are a quorum. If not, this member can reach them before they can reach it."""
    installed, wanted, kubelet = run.observed.installed, run.change.peer_urls, _kubelet(run)
    member = installed.etcd
    assert member

    def attempt() -> None:
        kubelet.crashes.check()
        access = credentials(member.certificates_dir or installed.certificates_dir, run.machine.disk.read)
        etcd = run.machine.etcd(access, [*map(run.request.move.text, member.client_urls), *member.others()])
        try:
            members = etcd.members()
        except NotYet as reason:
            fix = f"{reason.problem.fix}; if most of them have moved or are gone, run `joinctl etcd recover` here"
            raise NotYet(str(reason), code=reason.problem.code, fix=fix) from None
        if not (own := member.among(members, etcd.cluster_id)):
            raise PreflightError(removed(installed.name))
        if set(own.peer_urls) != set(wanted):
            etcd.update_peer_urls(own, wanted)

    kubelet.watch("etcd")
    wait = partial(run.machine.clock.until, attempt, timeout=run.change.timeouts.etcd_api_call, interval=0.25)
    run.changes.act(f"give etcd the peer URL {wanted[0]}", wait)


def _tell_cluster(run: MoveRun) -> None:
    api = run.objects.api()
    node = api.get(path("Node", run.observed.installed.name))
    found = {name: body for name, space in CONFIG_MAPS if (body := api.get(path("ConfigMap", name, space)))}
    moved = {name: run.request.move.config_map(body) for name, body in found.items()}
    run.objects.apply((Delta(found[name], moved[name]) for name in found if found[name] != moved[name]), {})
    shared = [name for name in revisions.SHARED if name in found]
    if node and revisions.is_tracked(node, [found[name] for name in shared]):
        followed = (moved[name] for name in shared if not revisions.is_behind(node, found[name]))
        run.objects.mark_followed(node, revisions.annotations(followed))
    if run.change.endpoint_moves and "kube-proxy" in found:
        run.objects.restart_kube_proxy()


def _finish(run: MoveRun) -> None:
    run.restart_mounters(run.change.files)
    run.changes.unless_dry_run(run.journal.close)
    move, endpoint = run.request.move, run.change.endpoint
    command, advice = None, f"If {endpoint} leads to {move.old[0]}, point it at {move.new}."
    if run.change.endpoint_moves:
        was = re.sub(r"[][.]", r"\\\g<0>", move.back.text(endpoint))
        command = (
            f"sed -i {shlex.quote(f's#{was}#{endpoint}#')} {run.layout.kubernetes}/*.conf && systemctl restart kubelet"
        )
        advice = f"So is the cluster's endpoint: copy admin.conf anew, and on every other node run:\n\n  {command}"
    run.report.result["moved"] = {"from": move.old[0], "to": move.new, "endpoint": endpoint, "onOtherNodes": command}
    run.report.text = "" if run.changes.dry_run else f"{run.observed.installed.name} is now at {move.new}. {advice}"


MOVE = ChangeWorkflow[MoveRequest, Readdressing](
    name="apply",
    decide=decide,
    start=_start,
    finish=_finish,
    phases=(
        Phase(
            name="lease",
            help="Wait until no other control plane is changing",
            run=ChangeRun.take_lease,
            when=Condition("unless it is down", lambda run: run.change.is_up and not run.observed.installed.moving),
        ),
        Phase(name="address", help="Write the new address, and restart", run=_rewrite, after=("lease",)),
        Phase(
            name="etcd",
            help="Give the member its new peer URL",
            run=_tell_etcd,
            after=("address",),
            when=Condition("with stacked etcd", lambda run: run.observed.installed.etcd is not None),
        ),
        Phase(
            name="wait-control-plane",
            help="Wait until this machine's components are healthy",
            run=lambda run: run.changes.unless_dry_run(_kubelet(run).wait_for_pods),
            after=("etcd",),
        ),
        Phase(
            name="upload-config",
            help="Put the new address into the cluster's ConfigMaps",
            run=lambda run: run.changes.unless_dry_run(partial(_tell_cluster, run)),
            after=("wait-control-plane",),
        ),
    ),
)
