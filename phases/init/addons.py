"""CoreDNS and kube-proxy."""

from collections.abc import Iterable

from joinctl import documents
from joinctl.cluster.api import path_of
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem
from joinctl.node.plan import COREDNS, PROXY
from joinctl.objects import coredns, kube_proxy
from joinctl.phases.init.uploads import Uploads


def dns(uploads: Uploads, downgrades: Iterable[Problem]) -> None:
    """An admin's Corefile stays, and so does the replica count unless a patch sets it."""
    patched = uploads.plan.patched[COREDNS]
    uploads.report.require(uploads.plan.problems[COREDNS], InputError)
    cluster = uploads.settings.configuration
    for body in coredns.objects(cluster):
        if body["kind"] == "Deployment":
            body = patched.value
            existing = None if uploads.options.print_manifest else uploads.objects.read(path_of(body))
            if existing and not patched.origin(("spec", "replicas")):
                body = body | {"spec": body["spec"] | {"replicas": existing["spec"]["replicas"]}}
            if existing and cluster.release.newer_than_table and not cluster.dns.image_tag:
                body = coredns.with_image_of(existing, body, cluster)
        _install(uploads, [body], downgrades, keep=body["kind"] in ("ConfigMap", "Service"))


def proxy(uploads: Uploads, downgrades: Iterable[Problem]) -> None:
    uploads.report.require(uploads.plan.problems[PROXY], InputError)
    objects, patched = kube_proxy.objects(uploads.plan.cp, uploads.settings.proxy), uploads.plan.patched[PROXY].value
    _install(uploads, [patched if body["kind"] == "DaemonSet" else body for body in objects], downgrades, keep=False)


def _install(uploads: Uploads, wanted: list[Json], downgrades: Iterable[Problem], *, keep: bool) -> None:
    if uploads.options.print_manifest:
        uploads.report.text += "".join(f"---\n{documents.dump(body)}" for body in wanted)
    else:
        uploads.store(wanted, downgrades, keep=keep)
