"""The phases of `joinctl certs renew`."""

from dataclasses import replace
from functools import partial

from joinctl.change.decide.renew import Renewal, decide
from joinctl.change.due import RenewalRequest
from joinctl.engine.graph import Condition, Phase
from joinctl.phases.certs import steps
from joinctl.phases.certs.steps import RenewRun
from joinctl.phases.change import replan
from joinctl.phases.change.run import ChangeRun, ChangeWorkflow
from joinctl.pki.renewal import RESTARTED


def _component(name: str, after: str) -> Phase[RenewRun]:
    return Phase(
        name=name,
        help=f"Renew the certificates of {name}, and check that it works with them",
        run=partial(steps.restart_with if name in RESTARTED.values() else steps.replace_under, name),
        after=(after,),
        when=replan.has_step(name, "if any is due"),
    )


def _needs_lease(run: RenewRun) -> bool:
    installed = run.observed.installed
    return installed.is_control_plane and bool(run.change.steps or installed.changing) and not run.change.leaves_expired


RENEW = ChangeWorkflow[RenewalRequest, Renewal](
    name="renew",
    decide=decide,
    finish=steps.finish,
    phases=(
        Phase(
            name="expired",
            help="Replace what keeps the API server from answering",
            run=steps.replace_expired,
            when=Condition("if that has expired", lambda run: run.change.due.is_repair),
        ),
        Phase(
            name="kubelet",
            help="Give the kubelet a new client certificate, and restart it",
            run=steps.restart_kubelet,
            after=("expired",),
            when=Condition("if that has expired, or is asked for", lambda run: run.change.renews_kubelet),
        ),
        Phase(
            name="wait-control-plane",
            help="Wait until the API server answers again",
            run=lambda run: run.changes.unless_dry_run(partial(steps.revive, run)),
            after=("kubelet",),
            when=Condition("after a repair", lambda run: run.change.revives_pods),
        ),
        Phase(
            name="lease",
            help="Wait until no other control plane is changing",
            run=lambda run: run.changes.unless_dry_run(partial(run.lease.take, run.observed.installed.name)),
            after=("wait-control-plane",),
            when=Condition("on a control plane", _needs_lease),
        ),
        _component("etcd", "lease"),
        _component("kube-apiserver", "etcd"),
        _component("kube-controller-manager", "kube-apiserver"),
        _component("kube-scheduler", "kube-controller-manager"),
        Phase(
            name="static-pods",
            help="Restart the other static pods that mount a renewed file, and see that they run",
            run=lambda run: run.restart_mounters([*run.change.files, *run.journal.before]),
            after=("kube-scheduler",),
            when=Condition("if any is due", lambda run: bool(run.change.files or run.journal.before)),
        ),
    ),
)

WRITE_ONLY = replace(
    RENEW, start=ChangeRun.decide, phases=(Phase(name="write", help="Write the new files", run=steps.write),)
)
