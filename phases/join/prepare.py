"""`control-plane-prepare`: the files that all control planes share, and those that follow from them."""

from collections.abc import Callable, Iterable
from pathlib import Path

from joinctl.config.control_plane import COMPONENTS
from joinctl.config.model import ClusterConfiguration
from joinctl.engine import events
from joinctl.engine.graph import Selection
from joinctl.engine.wants import Reader
from joinctl.errors import PreflightError, Problem, Source
from joinctl.node.plan import NodePlan
from joinctl.phases.common import received
from joinctl.phases.common.files import NodeFiles
from joinctl.phases.join.cluster import Cluster
from joinctl.pki import named_files, shared
from joinctl.pki.named_files import ENCRYPTION

_ETCD_PATIENCE = 30


def downloads(cluster: Cluster, selection: Selection) -> bool:
    """A rerun that has the files does not depend on the Secret, which may have expired since."""
    if not cluster.certificate_key or "control-plane-prepare/download-certs" in selection.skipped:
        return False
    missing = missing_shared(cluster.settings.configuration, cluster.preflight.changes.read)
    return bool(missing) or not (selection.whole and "admin" in cluster.preflight.installed.kubeconfigs)


def download(cluster: Cluster, selection: Selection, planned: Callable[[], NodePlan]) -> None:
    """The certificates come last, since it is by them that a rerun knows that it has everything."""
    if not downloads(cluster, selection):
        events.note("using the shared certificates on this machine")
        return
    changes, certificates, carried = cluster.preflight.changes, cluster.shared_certificates, cluster.named_files
    plan = planned() if carried else None
    paths = named_files.all_of(plan.cp, plan.pods, changes.read, carried) if plan else {}
    cluster.preflight.report.require(named_files.differences(paths, carried, changes.read))
    received.write(named_files.wanted(paths, carried, changes.read), cluster.layout, changes)
    changes.apply(*certificates)


def check_named_files(cluster: Cluster, plan: NodePlan) -> tuple[list[Path], list[Problem]]:
    """The files and their problems. A script that writes the manifests in a later step may bring files only then."""
    selection, read = cluster.preflight.selection, cluster.preflight.changes.read
    carried = cluster.named_files if downloads(cluster, selection) else {}
    paths = named_files.all_of(plan.cp, plan.pods, read, carried)
    found = list(named_files.differences(paths, carried, read))
    if "control-plane-prepare/control-plane" not in selection.skipped:
        fetched = named_files.public_key_to_fetch(plan.pods["kube-apiserver"], read)
        found += named_files.missing({name: paths[name] for name in paths if paths[name] != fetched}, carried, read)
    if carried and "control-plane-prepare/control-plane" in selection.chosen:
        found += named_files.other_encryption(here=ENCRYPTION in paths, cluster=ENCRYPTION in carried)
    return list(paths.values()), found


def write_pods(cluster: Cluster, files: NodeFiles, plan: NodePlan) -> None:
    """Only with its certificates can this machine ask etcd and the other API servers, so that comes no sooner."""
    if not files.installed.has_run and files.changes.read(cluster.layout.kubeconfig("admin")):
        from joinctl.phases.join.peers import Peers  # A worker has no use for it.

        peers = Peers(plan, cluster.admin, files.changes, _ETCD_PATIENCE if cluster.preflight.selection.whole else 0)
        files.report.require([*peers.check_encryption(), *peers.share_token_keys()])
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
