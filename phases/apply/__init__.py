"""The phases of `joinctl apply`."""

from dataclasses import replace
from functools import partial

from joinctl.change.decide.apply import Apply, ApplyRequest, decide
from joinctl.change.replan import node_deltas
from joinctl.config.control_plane import COMPONENTS
from joinctl.engine.graph import Condition, Phase
from joinctl.node.plan import KUBELET
from joinctl.objects.revisions import SHARED
from joinctl.phases.apply import endpoint, rotation
from joinctl.phases.apply.endpoint import ApplyRun
from joinctl.phases.change import etcd_series, replan
from joinctl.phases.change.run import ChangeWorkflow

_NAMES = {
    "etcd": "etcd",
    **{name: f"control-plane/{name.removeprefix('kube-')}" for name in COMPONENTS},
    KUBELET: KUBELET,
}
_BEFORE = dict(zip(_NAMES, ["etcd-series", *_NAMES.values()], strict=False))
_HAS_OBJECTS = Condition[ApplyRun]("if they differ", lambda run: bool(run.change.objects))


def _check(run: ApplyRun) -> None:
    change, plan = run.change, run.change.plan
    if change.restarts:
        preflight = replan.preflight_of(run, plan)
        brought = [want.path for want in change.stage.files] if change.stage else []
        preflight.check_host(plan, (), url=plan.cp.shared_url, own=True, own_data=True, checked=brought)
        preflight.pull(plan.images(*change.restarts))
    if not run.observed.ask.unreachable():
        run.objects.try_out([*node_deltas(run.observed, change), *change.objects])


def _needs_lease(run: ApplyRun) -> bool:
    change = run.change
    is_due = change.steps or change.objects or run.journal.notes.steps or (change.switch and change.switch.pending)
    return change.plan.spec.control_plane and bool(is_due or change.first_steps)


def _take_lease(run: ApplyRun) -> None:
    if run.take_lease() and "preflight" in run.selection.chosen:
        _check(run)


def _upload(run: ApplyRun, *, shared: bool) -> None:
    deltas = (delta for delta in run.change.objects if (delta.new["metadata"]["name"] in SHARED) == shared)
    run.objects.apply(deltas, run.change.shared)


def _finish(run: ApplyRun) -> None:
    """What is done stays, but a Node that still lacks what was asked for is no success."""
    replan.store(run, with_node=run.node_is_changed, marks=endpoint.marks(run) | rotation.marks(run))
    if run.change.switch and run.selection.whole and not run.changes.dry_run:
        endpoint.conclude(run, run.change.switch)
    run.changes.unless_dry_run(partial(rotation.conclude, run))
    is_due = "node" in run.selection.chosen and run.change.last_node != run.change.plan.kubelet.node
    if is_due and not (run.node_is_changed or run.changes.dry_run) and (error := run.now().ask.unreachable()):
        cause = f"the files are changed, but the Node is not: {error}"
        fix = "run `joinctl apply` again once that is mended"
        raise type(error)(replace(error.problems[0], cause=cause, fix=fix))
    if run.change.pending and run.selection.whole and not (run.changes.dry_run or run.report.text):
        is_shared = any(delta.new["metadata"]["name"] in SHARED for delta in run.change.objects)
        others = "\n`joinctl status` names the nodes that have yet to run `joinctl apply`." * is_shared
        run.report.text = f"{run.observed.installed.name} is changed. `joinctl rollback` undoes that.{others}"


APPLY = ChangeWorkflow[ApplyRequest, Apply](
    name="apply",
    decide=decide,
    plans=True,
    finish=_finish,
    phases=(
        Phase(
            name="preflight", help="Check that the change fits this machine and is allowed, and pull images", run=_check
        ),
        Phase(
            name="lease",
            help="Wait until no other control plane is changing",
            run=_take_lease,
            after=("preflight",),
            when=Condition("on a control plane that changes", _needs_lease),
        ),
        rotation.PREPARE,
        etcd_series.phase(after=rotation.PREPARE.name),
        *(
            Phase[ApplyRun](
                name=phase,
                help=f"Change the files of {'the kubelet' if name == KUBELET else name}, and wait until it serves",
                run=partial(replan.change_component, name),
                after=(_BEFORE[name],),
                when=replan.has_step(name, "if they differ"),
            )
            for name, phase in _NAMES.items()
        ),
        rotation.RENEW_KUBELET,
        replan.extra_pods_phase(after=rotation.RENEW_KUBELET.name),
        endpoint.NAME,
        Phase(
            name="node",
            help="Change the Node's labels, annotations and taints",
            run=replan.change_node,
            after=(endpoint.NAME.name,),
        ),
        Phase(
            name="addon",
            help="Change CoreDNS and kube-proxy, and wait for their rollout",
            run=partial(_upload, shared=False),
            after=("node",),
            when=_HAS_OBJECTS,
        ),
        Phase(
            name="upload-config",
            help="Store the cluster's settings, now that they have worked here",
            run=partial(_upload, shared=True),
            after=("addon",),
            when=_HAS_OBJECTS,
        ),
        endpoint.PUBLISH,
        endpoint.FOLLOW,
    ),
)
