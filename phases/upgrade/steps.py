"""The phases that an upgrade has besides apply's."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from joinctl.cluster.objects import ApiObjects
from joinctl.drift import add_on_images
from joinctl.drift.deltas import Delta
from joinctl.engine import events
from joinctl.engine.waiting import NotYet
from joinctl.errors import DeadlineError, Problem
from joinctl.manifests import reading
from joinctl.objects import cluster_info, rbac, uploads, versions
from joinctl.phases.apply import quorum, steps
from joinctl.phases.upgrade.preflight import connect_etcd
from joinctl.phases.upgrade.run import UpgradeRun

_API_SERVER = "kube-apiserver"
_MIRROR_SECONDS = 70  # A kubelet looks at each of its pods once a minute.


def take_snapshot(run: UpgradeRun) -> None:
    """One for each series of etcd: they cannot pile up, and a second try never replaces the way back to the old one."""
    if "etcd" not in run.plan.pods:
        events.note("etcd is external, so its snapshot is for its own tools to take")
        return
    has = reading.version(run.installed.pods.get("etcd", {}), "etcd")
    file = run.layout.kubernetes / "tmp" / f"joinctl-upgrade-etcd{f'-{has.series_name}' if has else ''}.db"

    def save() -> None:
        run.machine.save_snapshot(connect_etcd(run), file)
        run.report.result["upgrade"]["snapshot"] = str(file)

    run.changes.act(f"save a snapshot of etcd as {file}", save)


def change_etcd(run: UpgradeRun) -> None:
    """The API server beside it goes first: without its etcd it would hold up its clients, the kubelet among them."""
    if {"etcd", _API_SERVER} <= {*run.replaced}:
        run.turn.check()
        run.changes.unless_dry_run(partial(quorum.hand_over, run.installed, run.machine))
        wants = [want for item in run.work if item.part == _API_SERVER for want in item.wants]
        run.rollout.withdraw(_API_SERVER, wants, later=run.replaced)
    steps.change("etcd", run.work, run.rollout, run.turn)


def grant_rights(run: UpgradeRun) -> None:
    """A later release may count on a role that the cluster's first one did not make."""
    cluster, plan = run.settings.configuration, run.plan
    bodies = [*uploads.kubeadm_config(cluster), *uploads.kubelet_config(run.settings.kubelet)]
    bodies += cluster_info.objects(plan.cp.shared_url, b"", run.target)
    roles = [*rbac.bootstrap(), *(body for body in bodies if body["kind"] != "ConfigMap")]
    api = run.server()
    ApiObjects(run.changes, lambda: api).apply(roles)


def change_add_on(target: str, run: UpgradeRun) -> None:
    """An add-on must not be newer than any API server, so the last control plane changes it."""
    run.turn.check()
    if behind := run.others_behind():
        events.note(f"this waits for {', '.join(behind)}")
    else:
        run.api_changes.apply(run.add_on_deltas(target))
        if (image := add_on_images.of(target, run.plan, run.find, run.installed)) and image.stays:
            cause = f"{add_on_images.NAMES[target]} keeps the image {image.running}: {image.stays}"
            fix = f"for the release's, set {image.asked} with kubectl"
            events.warn([Problem(code="NotApplied", cause=cause, fix=fix, warning=True)])


def upload(deltas: Iterator[Delta], run: UpgradeRun) -> None:
    run.turn.check()
    run.api_changes.apply(list(deltas))


def conclude(run: UpgradeRun) -> None:
    steps.change_node(run.plan.name, run.node_deltas, run.api_changes)
    behind = run.others_behind() if run.spec.control_plane else []
    if behind and run.is_chosen(_API_SERVER):
        run.changes.unless_dry_run(partial(_wait_for_mirror, run))
    run.report.result["upgrade"] |= {"controlPlanesLeft": behind, "next": (todo := list(_next(run, behind)))}
    if not run.changes.dry_run:
        done = f"{run.plan.name} is set up for {run.target}."
        run.report.text = "\n".join([f"{done} Next:" if todo else done, *(f"- {each}" for each in todo)])


def _wait_for_mirror(run: UpgradeRun) -> None:
    """The next control plane tells by the mirror pods whether it is the last."""

    def probe() -> None:
        if run.plan.name in versions.behind(run.running(), run.target):
            raise NotYet("the kubelet has not shown the new API server to the cluster yet")

    with suppress(DeadlineError):  # A patch may have given it an image whose tag says nothing.
        run.machine.clock.until(probe, timeout=_MIRROR_SECONDS if run.rollout.steps else 0, interval=0.25)


def _next(run: UpgradeRun, behind: list[str]) -> Iterator[str]:
    if behind:
        yield f"Run `joinctl upgrade node` on {', '.join(behind)}."
    if run.running_kubelet != run.target:
        when = "Then, one node at a time" if behind else "On this node"
        yield f"{when}: drain it, install kubelet {run.target}, run `systemctl restart kubelet`, and uncordon it."
    if run.spec.control_plane:
        yield "On each worker that is left: run `joinctl upgrade node`, then change its kubelet in that way."
