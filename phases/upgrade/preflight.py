"""What an upgrade checks of the machine and of the cluster before it changes anything."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from joinctl.change.decide.upgrade import Upgrade, UpgradeRequest, add_on_deltas
from joinctl.cluster.api import path
from joinctl.engine.waiting import NotYet
from joinctl.errors import DeadlineError, Problem
from joinctl.etcd.client import check_external
from joinctl.host import deadlines, images
from joinctl.inputs.cluster import connect_etcd
from joinctl.node.etcd_members import Status
from joinctl.node.plan import ADD_ONS
from joinctl.objects import versions
from joinctl.phases.change import etcd_series, replan
from joinctl.phases.change.run import ChangeRun

UpgradeRun = ChangeRun[UpgradeRequest, Upgrade]


def check_machine(run: UpgradeRun) -> None:
    """For the new release's kubelet, which is the next thing to be installed."""
    ahead = run.change.ahead
    replan.preflight_of(run, ahead).check_host(ahead, (), url=ahead.cp.shared_url, own=True, own_data=True)


def pull(run: UpgradeRun) -> None:
    """Also the images of the add-ons that are installed, which may well run here."""
    change, asked, now = run.change, run.request.asked, run.now()
    targets = filter(run.request.has, ADD_ONS) if change.plan.spec.control_plane else ()
    bodies = [delta.new for target in targets for delta in add_on_deltas(now, change, target)]
    pods = [body["spec"]["template"]["spec"] for body in bodies if "spec" in body]
    wanted = [*change.plan.images(*change.replaced), *(each["image"] for pod in pods for each in pod["containers"])]
    wanted += change.via.images("etcd") if change.via else []
    runtime, serial = run.machine.runtime(change.plan.registration.cri_socket), bool(asked.image_pull_serial)
    run.report.require(
        images.pull_missing(runtime, wanted, policy=asked.image_pull_policy, serial=serial, changes=run.changes)
    )


def check_cluster(run: UpgradeRun) -> None:
    found = check_external(run.change.plan.cp.cluster, run.machine.disk.read)
    if run.request.first:
        found += _patiently(run, "ControlPlaneNodesReady", _ready_control_planes)
    if "etcd" in run.change.plan.pods:
        found += _patiently(run, "EtcdUnhealthy", _healthy_etcd)
    run.report.require(found)
    if not run.change.via:
        etcd_series.check(run)


def _patiently(run: UpgradeRun, code: str, probe: Callable[[UpgradeRun], None]) -> list[Problem]:
    """A fault has a while to pass, unless it would not stop the run."""
    patience = 0 if code in run.report.ignored or run.changes.dry_run else etcd_series.PATIENCE
    try:
        run.machine.clock.until(partial(probe, run), timeout=deadlines.component(patience), interval=0.5)
    except DeadlineError as error:
        return [replace(error.problems[0], code=code)]
    return []


def _ready_control_planes(run: UpgradeRun) -> None:
    for node in run.connect().items(path("Node"), labelSelector=versions.ROLE):
        conditions = node.get("status", {}).get("conditions") or []
        if not any((each["type"], each["status"]) == ("Ready", "True") for each in conditions):
            fix = "bring it back, or take it out of the cluster; `joinctl doctor` may say what is wrong"
            raise NotYet(f"the control plane {node['metadata']['name']} is not Ready", fix=fix)


def _healthy_etcd(run: UpgradeRun) -> None:
    etcd, healthy = connect_etcd(run.machine, run.observed.installed), dict[str, Status]()
    unwell = partial(NotYet, fix="run `joinctl doctor`, and do what it says")
    for member, status in etcd.statuses(etcd.members()).items():
        if member.learner or not (status and status.leader):
            raise unwell(f"etcd's member {member} {'has no vote' if member.learner else 'does not answer'}")
        if status.alarms:
            raise unwell(f"etcd has the alarm {min(status.alarms)}")
        healthy[member.name] = status
    run.machine.check_room(
        run.layout.kubernetes / "tmp", max(each.database_bytes for each in healthy.values()), "the snapshot"
    )
