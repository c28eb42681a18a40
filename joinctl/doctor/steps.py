"""What is to be done in a cluster, in order, and which of that has to come before the next node is changed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone

from joinctl.change.node_reports import NodeReport
from joinctl.cluster import control_planes
from joinctl.config.control_plane import API_SERVER
from joinctl.doctor import expiry, leaders, nodes, serving
from joinctl.doctor.etcd_view import EtcdView
from joinctl.doctor.node_rows import Row
from joinctl.doctor.report import some
from joinctl.doctor.view import ClusterView
from joinctl.errors import Problem

ANY_CONTROL_PLANE = "a control plane"
_DOCTOR = "joinctl doctor"
_FINISH = {"apply": "apply", "adopt": "adopt", "renew": "certs renew all", "upgrade": "upgrade node"}
_FINISH |= {"rollback": "rollback", "restart": "restart"}
_EXPIRY = timedelta(days=30)


@dataclass(frozen=True, kw_only=True)
class Step:
    problem: Problem  # What is to be mended, and all of the advice.
    command: str
    where: str  # A node's name, or ANY_CONTROL_PLANE.
    blocks: bool = False  # Whether `--wait` waits until it is done.

    @classmethod
    def of(cls, problem: Problem, where: str = "", *, blocks: bool = False) -> "Step":
        """With the first command that the fix quotes. `where` defaults to the node that the fix calls next."""
        command, named = re.search(r"`([^`]+)`", problem.fix), re.search(r"\bnext is ([\w.-]*\w)", problem.fix)
        where = where or (named[1] if named else ANY_CONTROL_PLANE)
        return cls(problem=problem, command=command[1] if command else _DOCTOR, where=where, blocks=blocks)


def changes(view: ClusterView, rows: Sequence[Row]) -> Iterator[Step]:
    """A control plane renews the Lease while it changes. Of a worker, only that it has begun can be known."""
    lease = view.lease("joinctl")
    holder = lease["spec"]["holderIdentity"] if lease and leaders.is_held(lease, view.now) else ""
    if holder:
        cause = f"{holder} is being changed, or was until less than a minute ago"
        problem = Problem(code="LeaseHeld", cause=cause, fix="wait for that with `joinctl status --wait 10m`")
        yield Step.of(problem, blocks=True)
    for row in (row for row in rows if row.name != holder):
        if row.report and (job := row.report.unfinished):
            cause = f"{row.name} has begun a change ({job}), and has not finished it"
            fix = f"unless that still runs, finish it there with `{_finishing(row.report)}`"
            fix += "" if job == "rollback" else " and the arguments that it had, or undo it with `joinctl rollback`"
            fix = fix if job in _FINISH else f"unless that still runs, `{_DOCTOR}` there says how to finish it"
            yield Step.of(Problem(code="UnfinishedChange", cause=cause, fix=fix), row.name, blocks=True)


def unready(view: ClusterView, rows: Sequence[Row]) -> Iterator[Step]:
    for ready, state in ((None, "silent"), (False, "not Ready")):
        if names := [row.name for row in rows if row.ready is ready]:
            gone = f"; if its machine is gone for good, run `joinctl node remove {names[0]}` on a control plane"
            fix = f"run `{_DOCTOR}` on {names[0]}" + (gone if ready is None else "; a cluster needs a network add-on")
            cause = f"the kubelet of {some(names)} is {state}"
            yield Step.of(Problem(code="NodeNotReady", cause=cause, fix=fix), names[0], blocks=True)
    stacked = not view.configuration.etcd.external
    for name in (row.name for row in rows if row.is_control_plane and row.ready is not None):
        not_ready = leaders.unready(name, view.mirrors, stacked=stacked)
        if lacking := [each for each in not_ready if not view.serves_here(each, name)]:
            cause = f"the control plane {name} has no ready pod of {', '.join(lacking)}"
            fix = f"a kubelet can take 90 s to show a pod that was replaced; after that, run `{_DOCTOR}` on {name}"
            yield Step.of(Problem(code="ComponentAbsent", cause=cause, fix=fix), name, blocks=True)


def of_etcd(etcd: EtcdView) -> Iterator[Step]:
    """Their fixes may remove a member, which is no command to run unread. The room that is left is doctor's affair."""
    for problem in (each for each in etcd.problems if each.code != "EtcdNearQuota"):
        yield Step(problem=problem, command=_DOCTOR, where=ANY_CONTROL_PLANE, blocks=True)


def of_control_plane(view: ClusterView) -> Iterator[Step]:
    for component, lease in view.without_leader():
        if leaders.has_usual_lease(component, lease, view.mirrors) and not view.is_renewed(component, lease):
            yield Step.of(leaders.leaderless(component, lease, view.mirrors), blocks=True)
    for reader, problem in serving.lacking_keys(control_planes.peers(view.control_planes, view.pods_of(API_SERVER))):
        yield Step.of(problem, reader, blocks=True)


def certificates(rows: Sequence[Row], now: float) -> Iterator[Step]:
    """One step for each certificate's name, at the node where that ends first. The kubelet renews its own."""
    ending: dict[str, list[tuple[int, str, bool]]] = {}
    for row in rows:
        if row.report and row.report.end and row.report.end - now < _EXPIRY.total_seconds():
            ending.setdefault(row.report.certificate, []).append((row.report.end, row.name, row.is_local))
    for certificate, found in sorted(ending.items(), key=lambda each: min(each[1])):
        end, first, is_local = min(found)
        others = f", and soon on {some([name for _, name, _ in sorted(found)[1:]])}" if found[1:] else ""
        who = f"{'' if is_local else 'by its last report, '}{certificate} on {first}"
        fix = expiry.renewal(
            certificate, is_ca=certificate.endswith("ca.crt"), is_kubelets=certificate == "kubelet.conf"
        )
        for problem in expiry.ending(who, _date(end), _date(now), _EXPIRY, fix):
            yield Step.of(replace(problem, cause=problem.cause + others), first)


def of_endpoint(view: ClusterView) -> Iterator[Step]:
    if progress := view.new_endpoint:
        yield Step.of(progress.problem(), *progress.nodes[:1])


def of_rotation(view: ClusterView) -> Iterator[Step]:
    if standing := view.rotation:
        yield Step.of(standing.problem(), *standing.pending[:1])


def behind(rows: Sequence[Row]) -> Iterator[Step]:
    if late := [row.name for row in rows if row.settings_behind]:
        yield Step.of(nodes.not_applied("the cluster's settings", late), late[0])


def unreported(rows: Sequence[Row]) -> Iterator[Step]:
    unknown = "certificates and unfinished changes there are unknown"
    old = [row.name for row in rows if row.is_stale or (row.report and "" in row.report.files.values())]
    never = [row.name for row in rows if not row.report]
    if old:
        cause = f"the API server of {some(old)} has started, or a file of it has changed, since its node reported"
        fix = "run `joinctl apply` on each, which reports anew, and asks before any change"
        yield Step.of(Problem(code="NotReported", cause=cause, fix=fix, warning=True), old[0])
    if never:
        fix = "run `joinctl adopt` on each, which restarts nothing"
        problem = Problem(
            code="NotReported", cause=f"no report from {some(never)}, so {unknown}", fix=fix, warning=True
        )
        yield Step.of(problem, never[0])


def _finishing(report: NodeReport) -> str:
    words = f"upgrade apply {report.target}" if report.target else _FINISH.get(report.unfinished)
    return f"joinctl {words}"


def _date(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, timezone.utc)
