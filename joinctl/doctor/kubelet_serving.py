"""The kubelets' serving certificates: why a request is pending, and whether the API servers verify them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from joinctl import documents
from joinctl.change import approval, server_flags
from joinctl.config.control_plane import API_SERVER
from joinctl.doctor.report import Skipped, some
from joinctl.doctor.view import ClusterView
from joinctl.errors import InputError, Problem
from joinctl.host import logs
from joinctl.inputs import kubelet_certificates
from joinctl.manifests import reading

_OVERDUE = 60  # Seconds. The timer runs every 20.


def pending(view: ClusterView) -> Iterator[Problem]:
    """A request that is in order is mentioned only once the timer should have had it."""
    found = kubelet_certificates.pending(view.machine, view.installed, view.api)
    for request, objection in found:
        if objection:
            yield approval.refusal(request, objection)
        elif view.now - logs.moment(request["metadata"]["creationTimestamp"]) > _OVERDUE:
            fix = (
                "run `joinctl certs approve` on a control plane; its timer joinctl-approve.timer does that once the "
                "cluster's KubeletConfiguration has serverTLSBootstrap, and `joinctl apply` has run there"
            )
            yield replace(approval.refusal(request, "its names are right, and nothing has approved it"), fix=fix)


def unverified(view: ClusterView) -> Iterator[Problem]:
    """It takes a control plane to try the kubelets as its API server would."""
    shared = None
    with suppress(Skipped, InputError):
        shared = documents.load(view.text("kubelet-config", "kubelet"), "")
    if not (isinstance(shared, dict) and server_flags.asks_for_certificates(shared) and view.is_own):
        return
    own = view.installed.pods.get(API_SERVER)
    if (
        not own
        or server_flags.has_flag(view.configuration, server_flags.KUBELET_CA)
        or reading.flag(own, API_SERVER, server_flags.KUBELET_CA)
    ):
        return
    cause, fix = "the API servers do not verify the kubelets yet", "run `joinctl apply` on each control plane"
    if unserved := kubelet_certificates.unserved(view.machine, view.installed, view.nodes):
        cause += f", since {some(unserved)} serves no certificate from the cluster's CA"
        fix = f"run `joinctl apply` there (next is {unserved[0]}), and then on each control plane"
    yield Problem(code="KubeletsUnverified", cause=cause, fix=fix, warning=True)
