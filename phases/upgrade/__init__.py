"""The phases of `joinctl upgrade apply` and `joinctl upgrade node`."""

from functools import partial

from joinctl.change.decide.upgrade import PHASES, Upgrade, UpgradeRequest, decide
from joinctl.change.replan import EXTRA_PODS
from joinctl.engine.graph import Condition, Phase
from joinctl.node.plan import COREDNS, KUBELET, PROXY
from joinctl.phases.change import replan
from joinctl.phases.change.run import ChangeWorkflow
from joinctl.phases.upgrade import preflight, steps
from joinctl.phases.upgrade.preflight import UpgradeRun

_ON_CONTROL_PLANE = Condition[UpgradeRun]("on a control plane", lambda run: run.change.plan.spec.control_plane)
_REPLACING = Condition[UpgradeRun](
    "before a static pod is first replaced",
    lambda run: bool(run.change.replaced) and not run.observed.installed.changing,
)


def _check(run: UpgradeRun) -> None:
    preflight.check_machine(run)
    preflight.pull(run)
    if _REPLACING.holds(run):
        preflight.check_cluster(run)


def _component(name: str, after: str) -> Phase[UpgradeRun]:
    return Phase(
        name=PHASES[name],
        help="Write the kubelet's files, and restart it unless its package has been replaced"
        if name == KUBELET
        else f"Renew the certificates of {name}, replace it, and wait until it serves",
        run=partial(steps.change_component, name),
        after=(after,),
        when=replan.has_step(name, "if anything of it changes"),
    )


def _add_on(target: str, name: str, after: str) -> Phase[UpgradeRun]:
    return Phase(
        name=PHASES[target],
        help=f"Upgrade {name} and wait for its rollout, once every other control plane has the release",
        run=partial(steps.change_add_on, target),
        after=(after,),
        when=_ON_CONTROL_PLANE,
    )


def _workflow(name: str, *own: Phase[UpgradeRun]) -> ChangeWorkflow[UpgradeRequest, Upgrade]:
    return ChangeWorkflow(
        name=name,
        decide=decide,
        plans=True,
        waits_for_api=True,
        start=steps.start,
        finish=steps.finish,
        phases=(
            Phase(
                name="preflight",
                help="Check this machine for the release, and the health of the cluster and its etcd; pull images",
                run=_check,
            ),
            Phase(
                name="control-plane/snapshot",
                help="Save a snapshot of etcd",
                run=steps.take_snapshot,
                after=("preflight",),
                when=_REPLACING,
            ),
            _component("etcd", "control-plane/snapshot"),
            _component("kube-apiserver", "control-plane/etcd"),
            _component("kube-controller-manager", "control-plane/apiserver"),
            _component("kube-scheduler", "control-plane/apiserver"),
            _component(KUBELET, "control-plane"),
            replan.extra_pods_phase(after=PHASES[KUBELET]),
            _add_on(COREDNS, "CoreDNS", EXTRA_PODS),
            _add_on(PROXY, "kube-proxy", PHASES[COREDNS]),
            *own,
            Phase(
                name="post-upgrade",
                help="Update the Node, and say what is next",
                run=steps.conclude,
                after=(own[-1].name if own else "addon",),
            ),
        ),
    )


UPGRADE_NODE = _workflow("upgrade node")
UPGRADE_APPLY = _workflow(
    "upgrade apply",
    Phase(
        name="bootstrap-token",
        help="Make the roles and bindings that let nodes join",
        run=steps.grant_rights,
        after=("addon",),
    ),
    Phase(
        name="upload-config/kubelet",
        help="Store the kubelets' configuration as the release lays it out",
        run=partial(steps.upload, "upload-config/kubelet"),
        after=("bootstrap-token",),
    ),
    Phase(
        name="upload-config/kubeadm",
        help="Store the cluster's version, now that it has worked here",
        run=partial(steps.upload, "upload-config/kubeadm"),
        after=("upload-config/kubelet",),
    ),
)
