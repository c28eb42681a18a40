"""A control plane's certificates, kubeconfigs and static pods, one at a time for init and all together for join."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from joinctl import events
from joinctl.errors import PreflightError, Problem, Source
from joinctl.machine import COMPONENTS
from joinctl.manifests.etcd import etcd_pod
from joinctl.manifests.pods import static_pod
from joinctl.phases.node_run import NodeRun
from joinctl.pki import certificates, kubeconfigs, shared
from joinctl.wants import Directory

if TYPE_CHECKING:
    from joinctl.phases.join_run import JoinRun

Step = Callable[[NodeRun], None]


def certificate(name: str) -> Step:
    return lambda run: run.changes.apply(*certificates.ensure(name, run.cp, run.changes.read))


def service_account_key(run: NodeRun) -> None:
    run.changes.apply(*certificates.ensure_service_account(run.cp, run.changes.read))


def kubeconfig(name: str) -> Step:
    return lambda run: run.changes.apply(*kubeconfigs.ensure(name, run.cp, run.changes.read))


def manifest(component: str) -> Step:
    def write(run: NodeRun) -> None:
        external = certificates.is_external(run.cp, run.changes.read)
        startup = run.timeouts.control_plane_component_health_check
        run.write_manifest(component, static_pod(component, run.cp, external_ca=external, startup_seconds=startup))

    return write


def first_etcd_member(run: NodeRun) -> None:
    if etcd := run.cluster.etcd.stacked:
        run.changes.apply(Directory(path=Path(etcd.data_dir), mode=0o700))
        run.write_manifest("etcd", etcd_pod(run.cp, startup_seconds=run.timeouts.control_plane_component_health_check))


def downloads(run: "JoinRun") -> bool:
    """A rerun that has the files does not depend on the Secret, which may have expired since."""
    if not run.certificate_key or "control-plane-prepare/download-certs" in run.skipped:
        return False
    return not (run.whole and run.access_in("admin") and not _missing_shared(run))


def download_certificates(run: "JoinRun") -> None:
    if downloads(run):
        run.changes.apply(*run.shared_certificates)
    else:
        events.note("using the shared certificates on this machine")


def require_shared(run: NodeRun) -> None:
    """Making a CA here would split the cluster's trust, so on a join a missing one is an error."""
    fix = (
        "give --certificate-key, with which phase control-plane-prepare/download-certs fetches it, "
        "or copy it from a control plane"
    )
    cause = "all control planes share this file, and it is missing here"
    if missing := _missing_shared(run):
        raise PreflightError(
            *(Problem(code="SharedCertificates", cause=cause, fix=fix, source=Source(str(path))) for path in missing)
        )


def joining_certificates(run: NodeRun) -> None:
    require_shared(run)
    for name, spec in certificates.CATALOG.items():
        if spec.issuer and (run.cluster.etcd.stacked or not spec.etcd):
            certificate(name)(run)


def joining_kubeconfigs(run: NodeRun) -> None:
    require_shared(run)
    for name in ("admin", "controller-manager", "scheduler"):
        kubeconfig(name)(run)


def joining_manifests(run: NodeRun) -> None:
    for component in COMPONENTS:
        manifest(component)(run)


def _missing_shared(run: NodeRun) -> list[Path]:
    """An external CA keeps its key elsewhere, and an external etcd may need no certificates."""
    paths = shared.paths(run.cluster).items()
    required = (path for name, path in paths if not name.endswith("ca.key") and path != Path())
    return [path for path in required if run.changes.read(path) is None]
