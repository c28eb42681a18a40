"""`joinctl certs renew`: the same node, with some certificates due."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography import x509

from joinctl.change import guards
from joinctl.change.certificate_settings import files_of, settings_of
from joinctl.change.due import Due, RenewalRequest, asked_for
from joinctl.change.model import Change, Step, decision
from joinctl.change.observed import Observed
from joinctl.config.control_plane import API_SERVER, PODS, ControlPlane
from joinctl.config.model import Timeouts
from joinctl.engine.wants import Want
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.kubelet.credentials import credentials, current_certificate
from joinctl.node import conflicts
from joinctl.node.plan import KUBELET
from joinctl.pki import certificates, checks, keys, renewal
from joinctl.pki.renewal import KUBELET_CONF, RESTARTED
from joinctl.validation.review import Review

NEW_TOKEN = "run `joinctl token create` on a control plane, and here `joinctl certs renew kubelet.conf --token TOKEN`"
_VITAL = ("admin.conf", "apiserver", "apiserver-etcd-client", "etcd-peer", "etcd-server")


@dataclass(frozen=True, kw_only=True)
class Renewal(Change):
    """Its steps are the control plane's. Every new certificate in them is made before the first is written."""

    due: Due
    old_loopback: x509.Certificate | None  # The API server's, if the server has to be restarted for a new one.
    renews_kubelet: bool
    kubelet_pair: tuple[bytes, bytes] | None  # From the CA, where its key is here. Otherwise the cluster signs.
    leaves_expired: bool  # Whether the API server will still be out of reach, as when they are renewed one by one.
    revives_pods: bool  # Whether this mends the last thing that may have kept the control plane down.

    @property
    def files(self) -> list[Want]:
        return [want for step in self.steps for want in step.wants]


@decision
def decide(observed: Observed, request: RenewalRequest, review: Review) -> Renewal:
    installed, read, layout = observed.installed, observed.read, observed.layout
    if request.restart:
        _check_node(observed, review)
    notes = observed.journal.notes if request.restart else None
    # The files that a killed run was replacing. One of them may be a certificate without its key.
    begun = {str(path) for step in (notes and notes.steps) or () if not step.done for path in step.paths}
    settings = settings_of(
        observed,
        request.given,
        request.folder,
        review,
        asks_cluster=installed.is_control_plane or request.has_kubeconfig,
    )
    cp, access = files_of(settings, layout), installed.kubeconfigs.get(KUBELET)
    is_locked_out = any(map(checks.is_out_of_date, keys.certificates_in(access.certificate if access else None)[:1]))
    held = asked_for(request, cp, read, begun)
    if request.name == "all" and installed.is_node and not installed.is_control_plane:
        held = [each for each in held if each.certificate]
    if request.name == "all" and request.restart and is_locked_out:  # Until then the kubelet rotates its own.
        held.append(renewal.held(KUBELET_CONF, cp, read))
    due = Due(request, held, begun, observed)
    renews_kubelet = due.kubelet or str(layout.kubeconfig(KUBELET)) in begun
    _check_folder(
        observed, cp, request.restart or renews_kubelet or any(each.path.suffix == ".conf" for each in due.leaves)
    )
    review.require(due.clock_problems())
    signs = renews_kubelet and not request.token and read(certificates.CATALOG["ca"].paths(cp)[1]) is not None
    if renews_kubelet and is_locked_out and not (signs or request.token):
        cause = "the kubelet's certificate is out of date, and the key of the cluster's CA is not on this machine"
        raise PreflightError(
            Problem(code="TokenNeeded", cause=cause, fix=NEW_TOKEN, source=Source(str(layout.kubeconfig(KUBELET))))
        )

    others = (
        renewal.leaves(cp, read, [name for name in _VITAL if name not in (each.name for each in due.leaves)])
        if request.restart
        else []
    )
    leaves_expired = any(each.certificate and checks.is_out_of_date(each.certificate) for each in others)
    loopback = due.loopback if due.restarts_api_server(cp) else None
    restarts = {
        *(RESTARTED[each.name] for each in due.leaves if each.name in RESTARTED),
        *[API_SERVER] * bool(loopback),
    }
    for component in sorted(restarts) if request.restart else ():  # A restart also loads each file that was edited.
        guards.check_restart(observed, component, observed.pod(component), review)
    timeouts = installed.remembered.spec.timeouts if installed.remembered else Timeouts()
    new = due.files(cp, read, guessed=settings.guessed)
    review.say(*due.warnings(cp, read))
    wants = {
        name: tuple(file for each in due.leaves if each.component == name for file in new[each.name]) for name in PODS
    }
    steps = tuple(
        Step(name, wants[name], name in restarts)
        for name in PODS
        if wants[name] or name in restarts or (notes and notes.begun(name))
    )
    return Renewal(
        steps=steps,
        due=due,
        old_loopback=loopback,
        renews_kubelet=renews_kubelet,
        kubelet_pair=renewal.successor(renewal.held(KUBELET_CONF, cp, read), cp, read, guessed=True) if signs else None,
        leaves_expired=leaves_expired,
        revives_pods=(renews_kubelet if installed.is_control_plane and is_locked_out else due.is_repair)
        and not leaves_expired,
        timeouts=timeouts,
        result={"alreadyDone": not (steps or renews_kubelet or (notes and notes.is_change))},
    )


def kubelet_files(observed: Observed, pair: tuple[bytes, bytes]) -> Iterator[Want]:
    """As a joining node gets them, but kubelet.conf keeps its other entries."""
    layout, access = observed.layout, observed.installed.kubeconfigs[KUBELET]
    current = current_certificate(observed.ask.kubelet_flags(), layout)
    config = renewal.with_rotating(layout.kubeconfig(KUBELET), current, observed.read)
    wants = credentials(current, layout, replace(access, certificate=pair[0], key=pair[1]))
    yield from (config if want.path == config.path else want for want in wants)


def _check_node(observed: Observed, review: Review) -> None:
    for problem in conflicts.not_set_up(observed.installed):
        fix = "add --no-restart to renew the files alone" if problem.code == "NotANode" else problem.fix
        raise PreflightError(replace(problem, fix=fix))
    guards.check_node(observed, review)
    for problem in guards.other_job(observed, "renew"):
        raise PreflightError(problem)


def _check_folder(observed: Observed, cp: ControlPlane, touches_node: bool) -> None:
    """This node's kubeconfigs must not be signed by the CA of a folder that is kept here for another cluster."""
    folder, own = Path(cp.cluster.certificates_dir), observed.installed.certificates_dir
    if (
        touches_node
        and observed.installed.is_control_plane
        and observed.ask.resolved(folder) != observed.ask.resolved(own)
    ):
        cause = f"this control plane's certificates are in {own}, not in {folder}"
        fix = "for another folder, add --no-restart, and name a certificate that is in it"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix))
