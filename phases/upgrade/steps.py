"""What an upgrade does besides that which it shares with apply."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from joinctl.change import add_on_images
from joinctl.change.decide.upgrade import UPLOADS, add_on_deltas, others_behind
from joinctl.change.model import Step
from joinctl.change.observed import Observed
from joinctl.cluster.objects import ApiObjects
from joinctl.config.control_plane import API_SERVER
from joinctl.engine import events
from joinctl.engine.journal_record import NotedUpgrade
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, Problem
from joinctl.host import deadlines
from joinctl.inputs.installed import read_installed
from joinctl.node import compare
from joinctl.objects import cluster_info, rbac, uploads, versions
from joinctl.phases.change import etcd_series, quorum, replan
from joinctl.phases.upgrade import rounds
from joinctl.phases.upgrade.preflight import UpgradeRun
from joinctl.pki import keys, renewal

_KEYS = 10  # That a control plane renews.
_MIRROR_SECONDS = 70  # A kubelet looks at each of its pods once a minute.


def start(run: UpgradeRun) -> None:
    """A control plane that follows waits first, since the one that has the Lease may be changing the version."""
    installed, first = read_installed(run.machine), run.request.first
    if installed.is_control_plane:  # The cluster's algorithm is not known yet, so this is the default, and a guess.
        run.changes.unless_dry_run(partial(keys.make_ahead, run.request.given.cluster.encryption_algorithm, _KEYS))
    if installed.is_control_plane and installed.name and not first:
        run.changes.unless_dry_run(partial(run.lease.take, installed.name))
    run.decide()
    if first:
        run.take_lease()
    run.begin()
    noted = NotedUpgrade(str(run.change.origin), str(run.change.target), first)
    run.journal.note(replace(run.journal.notes, upgrade=noted), at_once=False)


def finish(run: UpgradeRun) -> None:
    if run.selection.whole or run.journal.notes.steps or run.journal.notes.objects:
        replan.store(run, with_node=run.node_is_changed or not run.observed.ask.unreachable())


def take_snapshot(run: UpgradeRun) -> None:
    if "etcd" not in run.change.plan.pods:
        events.note("etcd is external, so its snapshot is for its own tools to take")
        return
    file = etcd_series.take_snapshot(run, of_release=run.change.origin != run.change.target)
    run.report.result["upgrade"]["snapshot"] = file


def change_component(component: str, run: UpgradeRun) -> None:
    """The API server beside etcd goes first: without it, that would hold up its clients, the kubelet among them."""
    if component == "etcd":
        if via := run.change.via:
            wants = tuple(compare.wanted(via, "etcd", run.changes.read))
            replan.change_component("etcd", run, Step("etcd", wants, restart=True))
        run.changes.unless_dry_run(partial(etcd_series.check, run))
    if component == "etcd" and {"etcd", API_SERVER} <= {*run.change.replaced}:
        run.lease.check()
        run.changes.unless_dry_run(partial(quorum.hand_over, run.observed.installed, run.machine))
        run.rollout.withdraw(_with_certificates(API_SERVER, run), later=run.change.replaced)
    is_withdrawn = component == API_SERVER and "etcd" in run.change.replaced
    replan.change_component(component, run, None if is_withdrawn else _with_certificates(component, run))


def _with_certificates(component: str, run: UpgradeRun) -> Step:
    """A manifest comes after its certificates, so a killed run leaves none unfinished behind a finished one."""
    step, due = (
        run.change.step(component) or Step(component),
        (each for each in run.change.due if each.component == component),
    )
    files = (file for each in due for file in renewal.renewed(each, run.change.plan.cp, run.changes.read))
    return replace(step, wants=(*files, *step.wants))


def grant_rights(run: UpgradeRun) -> None:
    """A later release may count on a role that the cluster's first one did not make."""
    plan, api = run.change.plan, run.objects.api()
    bodies = [*uploads.kubeadm_config(plan.cp.cluster), *uploads.kubelet_config(plan.settings.kubelet)]
    bodies += cluster_info.objects(plan.cp.shared_url, b"", run.change.target)
    ApiObjects(run.changes, lambda: api).apply(
        [*rbac.bootstrap(), *(body for body in bodies if body["kind"] != "ConfigMap")]
    )


def change_add_on(target: str, run: UpgradeRun) -> None:
    """An add-on must not be newer than any API server, so the last control plane changes it."""
    if behind := others_behind(now := _cluster(run), run.change):
        events.note(f"this waits for {', '.join(behind)}")
        return
    run.objects.apply(add_on_deltas(now, run.change, target), run.change.shared)
    if (image := add_on_images.of(target, run.change.plan, now.find, now.installed)) and image.stays:
        cause = f"{add_on_images.NAMES[target]} keeps the image {image.running}: {image.stays}"
        events.warn([Problem(code="NotApplied", cause=cause, fix=f"for the release's, set {image.asked} with kubectl")])


def upload(phase: str, run: UpgradeRun) -> None:
    run.objects.apply(list(UPLOADS[phase](run.change.plan, _cluster(run).find)), run.change.shared)


def conclude(run: UpgradeRun) -> None:
    replan.change_node(run)
    behind = others_behind(_cluster(run), run.change) if run.change.plan.spec.control_plane else []
    if behind and run.request.has(API_SERVER):
        run.changes.unless_dry_run(partial(_wait_for_mirror, run))
    left = rounds.left(run, _cluster(run), behind) if run.change.plan.spec.control_plane else []
    todo = list(_next(run, left))
    run.report.result["upgrade"] |= {"controlPlanesLeft": behind, "rounds": left, "next": todo}
    if not run.changes.dry_run:
        done = f"{run.change.plan.name} is set up for {run.change.target}."
        run.report.text = "\n".join([f"{done} Next:" if todo else done, *(f"- {each}" for each in todo)])


def _cluster(run: UpgradeRun) -> Observed:
    """As it is now, once an API server answers."""
    if error := (now := run.now(run.change.timeouts.kubernetes_api_call)).ask.unreachable():
        raise error
    return now


def _wait_for_mirror(run: UpgradeRun) -> None:
    """The next control plane tells by the mirror pods whether it is the last."""
    now = _cluster(run)

    def probe() -> None:
        if run.change.plan.name in versions.behind(now.ask.running_versions(False), run.change.target):
            raise NotYet("the kubelet has not shown the new API server to the cluster yet")

    with suppress(DeadlineError):  # A patch may have given it an image whose tag says nothing.
        run.machine.clock.until(
            probe, timeout=deadlines.kubelet(_MIRROR_SECONDS) if run.journal.notes.steps else 0, interval=0.25
        )


def _next(run: UpgradeRun, left: list[Json]) -> Iterator[str]:
    yield from rounds.sentences(left)
    if run.change.running_kubelet != (target := run.change.target):
        when = "Then, one node at a time" if left else "On this node"
        yield f"{when}: drain it, install kubelet {target}, run `systemctl restart kubelet`, and uncordon it."
    if run.change.plan.spec.control_plane:
        yield "On each worker that is left: run `joinctl upgrade node`, then change its kubelet in that way."
