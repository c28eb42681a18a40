"""The phases of `joinctl certs renew`."""

from joinctl.components import mounters
from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.phases.apply.steps import take_turn
from joinctl.phases.certs import steps
from joinctl.phases.certs.run import RenewRun
from joinctl.pki.renewal import RESTARTED


def _component(name: str, after: str) -> Phase[RenewRun]:
    def is_due(run: RenewRun) -> bool:
        begun = (step["component"] for step in run.rollout.steps if not step["done"])
        restarted = ["kube-apiserver"] if run.old_loopback else []
        return name in (*(each.component for each in run.due), *begun, *restarted)

    def renew(run: RenewRun) -> None:
        if name in RESTARTED.values():
            steps.restart_with(name, run.new_files(name), run.rollout)
        else:
            steps.replace_under(name, run.new_files(name), run.rollout, run.old_loopback)

    return Phase(
        name=name,
        help=f"Renew the certificates of {name}, and check that it works with them",
        run=renew,
        after=(after,),
        when=Condition("if any is due", is_due),
    )


def _needs_turn(run: RenewRun) -> bool:
    return run.installed.is_control_plane and run.changes_control_plane and not run.leaves_expired


RENEW = Workflow[RenewRun](
    name="renew",
    phases=(
        Phase(
            name="expired",
            help="Replace what keeps the API server from answering",
            run=lambda run: steps.replace_expired(run.expired_files(), run.rollout),
            when=Condition("if that has expired", lambda run: run.is_repair),
        ),
        Phase(
            name="kubelet",
            help="Give the kubelet a new client certificate, and restart it",
            run=lambda run: steps.restart_kubelet(run.kubelet_files(), run.rollout),
            after=("expired",),
            when=Condition("if that has expired, or is asked for", lambda run: run.kubelet_is_due),
        ),
        Phase(
            name="wait-control-plane",
            help="Wait until the API server answers again",
            run=lambda run: run.changes.unless_dry_run(lambda: steps.revive(run.rollout, run.old_loopback)),
            after=("kubelet",),
            when=Condition("after a repair", lambda run: run.revives_pods),
        ),
        Phase(
            name="lease",
            help="Wait until no other control plane is changing",
            run=lambda run: take_turn(run.turn, run.changes),
            after=("wait-control-plane",),
            when=Condition("on a control plane", _needs_turn),
        ),
        _component("etcd", "lease"),
        _component("kube-apiserver", "etcd"),
        _component("kube-controller-manager", "kube-apiserver"),
        _component("kube-scheduler", "kube-controller-manager"),
        Phase(
            name="static-pods",
            help="Restart the other static pods that mount a renewed file, and see that they run",
            run=lambda run: mounters.restart(run.mounters(), run.changes),
            after=("kube-scheduler",),
            when=Condition("if any is due", lambda run: bool(run.replaced)),
        ),
    ),
)

WRITE_ONLY = Workflow[RenewRun](
    name="renew",
    phases=(
        Phase(
            name="write",
            help="Write the new files",
            run=lambda run: steps.write([*run.new_files(), *run.kubelet_files()], run.changes),
        ),
    ),
)
