"""`control-plane-prepare`: the files that all control planes share, and those that follow from them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from joinctl.cluster.api import Forbidden, path
from joinctl.config.model import ClusterConfiguration
from joinctl.engine import events
from joinctl.engine.graph import Selection
from joinctl.engine.wants import Json, Reader
from joinctl.errors import PreflightError, Problem, Source
from joinctl.manifests import reading
from joinctl.node.control_plane import COMPONENTS
from joinctl.node.plan import NodePlan
from joinctl.phases.common.files import NodeFiles
from joinctl.phases.join.cluster import Cluster
from joinctl.pki import named_files, shared
from joinctl.pki.named_files import ENCRYPTION


def downloads(cluster: Cluster, selection: Selection) -> bool:
    """A rerun that has the files does not depend on the Secret, which may have expired since."""
    if not cluster.certificate_key or "control-plane-prepare/download-certs" in selection.skipped:
        return False
    missing = missing_shared(cluster.settings.configuration, cluster.machine.changes.read)
    return bool(missing) or not (selection.whole and "admin" in cluster.machine.installed.kubeconfigs)


def download(cluster: Cluster, selection: Selection, planned: Callable[[], NodePlan]) -> None:
    """The certificates come last, since it is by them that a rerun knows that it has everything."""
    if not downloads(cluster, selection):
        events.note("using the shared certificates on this machine")
        return
    changes, certificates, carried = cluster.machine.changes, cluster.shared_certificates, cluster.named_files
    paths = named_files.in_pods(planned().pods) if carried else {}
    cluster.machine.report.require(named_files.differences(paths, carried, changes.read))
    changes.apply(*named_files.wanted(paths, carried, changes.read), *certificates)


def check_named_files(cluster: Cluster, plan: NodePlan) -> Iterator[Problem]:
    """A script that writes the manifests in a step of its own may give patches and files only then."""
    selection, read = cluster.machine.selection, cluster.machine.changes.read
    paths, carried = named_files.in_pods(plan.pods), cluster.named_files if downloads(cluster, selection) else {}
    yield from named_files.differences(paths, carried, read)
    if "control-plane-prepare/control-plane" not in selection.skipped:
        yield from named_files.missing(paths, carried, read)
    if carried and "control-plane-prepare/control-plane" in selection.chosen:
        yield from named_files.other_encryption(here=ENCRYPTION in paths, cluster=ENCRYPTION in carried)
    if ENCRYPTION in paths and not carried and read(paths[ENCRYPTION]):
        cause, source = "no upload holds the cluster's file to compare this one with", Source(str(paths[ENCRYPTION]))
        fix = "make sure that it is a copy of the other control planes', or join with joinctl's --upload-certs"
        yield Problem(code="EncryptionUnchecked", cause=cause, fix=fix, source=source, warning=True)


def write_pods(cluster: Cluster, files: NodeFiles, plan: NodePlan) -> None:
    """Only admin.conf may see whether the running API servers encrypt, so without an upload that is known only now."""
    server = "kube-apiserver"

    def encrypts(pod: Json) -> bool:
        return bool(reading.flag(pod, server, "encryption-provider-config"))

    if not files.installed.has_run and files.changes.read(cluster.layout.kubeconfig("admin")):
        with suppress(Forbidden):
            pods = cluster.admin.items(path("Pod", namespace="kube-system"), labelSelector=f"component={server}")
            others = {encrypts(pod) for pod in pods if pod["spec"].get("nodeName") != plan.name}
            if len(others) == 1:
                files.report.require(
                    named_files.other_encryption(here=encrypts(plan.pods[server]), cluster=others.pop())
                )
    files.write(*COMPONENTS, plan=plan)


def issue(files: NodeFiles, kind: str, names: Iterable[str]) -> None:
    """Making a CA here would split the cluster's trust, so on a join a missing one is an error."""
    if missing := missing_shared(files.plan.cp.cluster, files.changes.read):
        raise PreflightError(*missing)
    files.write(*(f"{kind}/{name}" for name in names))


def missing_shared(cluster: ClusterConfiguration, read: Reader) -> list[Problem]:
    """An external CA keeps its key elsewhere, and an external etcd may need no certificates."""
    cause = "all control planes share this file, and it is missing here"
    fix = (
        "give --certificate-key, with which phase control-plane-prepare/download-certs fetches it, "
        "or copy it from a control plane"
    )
    required = (file for name, file in shared.paths(cluster).items() if not name.endswith("ca.key") and file != Path())
    missing = (Source(str(file)) for file in required if read(file) is None)
    return [Problem(code="SharedCertificates", cause=cause, fix=fix, source=source) for source in missing]
