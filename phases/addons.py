"""CoreDNS and kube-proxy."""

from joinctl import documents
from joinctl.cluster.api import path_of
from joinctl.errors import InputError
from joinctl.objects import coredns, kube_proxy
from joinctl.phases.init_run import InitRun
from joinctl.wants import Json


def dns(run: InitRun) -> None:
    """An admin's Corefile and replica count stay."""
    for body in coredns.objects(run.cluster):
        if body["kind"] == "Deployment":
            existing = None if run.print_manifest else run.stored(path_of(body))
            if existing:
                body["spec"]["replicas"] = existing["spec"]["replicas"]
            patched = run.patches.apply("corednsdeployment", body, run.cluster.version)
            run.require(patched.problems, InputError)
            body = patched.value
        _install(run, [body], keep=body["kind"] in ("ConfigMap", "Service"))


def proxy(run: InitRun) -> None:
    _install(run, kube_proxy.objects(run.cp, run.configuration.proxy), keep=False)


def _install(run: InitRun, wanted: list[Json], *, keep: bool) -> None:
    if run.print_manifest:
        run.text_result += "".join(f"---\n{documents.dump(body)}" for body in wanted)
    else:
        run.upload(wanted, keep=keep)
