"""The phases of `joinctl apply`."""

from joinctl.config.control_plane import COMPONENTS
from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.node.plan import KUBELET
from joinctl.phases.apply import steps
from joinctl.phases.apply.run import ApplyRun

_NAMES = {
    "etcd": "etcd",
    **{name: f"control-plane/{name.removeprefix('kube-')}" for name in COMPONENTS},
    KUBELET: KUBELET,
}
_BEFORE = dict(zip(_NAMES, ["lease", *_NAMES.values()], strict=False))


def _component(name: str) -> Phase[ApplyRun]:
    def differs(run: ApplyRun) -> bool:
        begun = (step["component"] for step in run.rollout.steps if not step["done"])
        return name in (*(item.part for item in run.items), *begun)

    return Phase(
        name=_NAMES[name],
        help=f"Change the files of {'the kubelet' if name == KUBELET else name}, and wait until it serves",
        run=lambda run: steps.change(name, run.items, run.rollout, run.turn),
        after=(_BEFORE[name],),
        when=Condition("if they differ", differs),
    )


def _needs_turn(run: ApplyRun) -> bool:
    return run.spec.control_plane and bool(run.items or run.cluster_deltas or run.rollout.steps)


def _check(run: ApplyRun) -> None:
    deltas = [*run.node_deltas(run.live_node), *run.cluster_deltas]
    steps.check(run.preflight, run.plan, run.items, deltas, run.api_changes)


def _take_turn(run: ApplyRun) -> None:
    if run.take_turn() and "preflight" in run.selection.chosen:
        _check(run)


APPLY = Workflow[ApplyRun](
    name="apply",
    phases=(
        Phase(
            name="preflight",
            help="Check that the change fits this machine and is allowed, and pull images",
            run=_check,
        ),
        Phase(
            name="lease",
            help="Wait until no other control plane is changing",
            run=_take_turn,
            after=("preflight",),
            when=Condition("on a control plane that changes", _needs_turn),
        ),
        *map(_component, _NAMES),
        Phase(
            name="node",
            help="Change the Node's labels, annotations and taints",
            run=lambda run: steps.change_node(run.plan.name, run.node_deltas, run.api_changes),
            after=(KUBELET,),
        ),
        Phase(
            name="addon",
            help="Change CoreDNS and kube-proxy, and wait for their rollout",
            run=lambda run: steps.upload(run.cluster_deltas, run.api_changes, run.turn, shared=False),
            after=("node",),
            when=Condition("if they differ", lambda run: bool(run.cluster_deltas)),
        ),
        Phase(
            name="upload-config",
            help="Store the cluster's settings, now that they have worked here",
            run=lambda run: steps.upload(run.cluster_deltas, run.api_changes, run.turn, shared=True),
            after=("addon",),
            when=Condition("if they differ", lambda run: bool(run.cluster_deltas)),
        ),
    ),
)
