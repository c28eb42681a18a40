"""join's `preflight`: finds the cluster, and checks all that can be checked before the first change."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from joinctl.change.rotation import progress
from joinctl.change.server_flags import asks_for_certificates
from joinctl.cluster.api import Forbidden, path
from joinctl.cluster.discovery import pins_of
from joinctl.cluster.rotation_record import RECORD
from joinctl.config.control_plane import COMPONENTS
from joinctl.engine import unfinished
from joinctl.engine.waiting import until
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem, Source
from joinctl.host.checks.vacancy import named
from joinctl.inputs.cluster import connect_etcd, reachable
from joinctl.node import conflicts, leftover
from joinctl.node.plan import NodePlan
from joinctl.objects.rotation import Rotation
from joinctl.phases.common import second_run
from joinctl.phases.common.kubelet import KubeletService
from joinctl.phases.common.preflight import Preflight
from joinctl.phases.join import prepare
from joinctl.phases.join.cluster import Cluster
from joinctl.pki import signing


def check(
    preflight: Preflight, cluster: Cluster, planned: Callable[[], NodePlan], kubelet: Callable[[], KubeletService]
) -> None:
    name, installed, spec, layout = preflight.begin(), preflight.installed, preflight.spec, cluster.layout
    # A machine that could never join should say so before it waits minutes for the cluster.
    cluster.before_waiting = preflight.check_basics
    preflight.refuse(conflicts.half_reset(installed))
    if installed.kubeconfigs:
        _ = cluster.api  # Refuses another cluster's files.
    driven = "control-plane-prepare/control-plane" in preflight.selection.skipped
    preflight.refuse(
        conflicts.moved(installed),
        conflicts.other_node(installed, name, Source(str(layout.kubeconfig("kubelet")))),
        () if driven or not (installed.pods or installed.has_run) else conflicts.other_role(installed, spec),
    )
    preflight.report.require(conflicts.signing_keys(installed, spec))
    begun = installed.is_control_plane and installed.has_kubelet_files and "admin" in installed.kubeconfigs
    own = bool(installed.unfinished or installed.credentials("kubelet") or begun)
    may_be_done = own and preflight.selection.whole and not installed.unfinished and installed.has_kubelet_files
    if (
        may_be_done
        and installed.is_control_plane
        and kubelet().kubelet.is_stopped()
        and not reachable(preflight.machine)
    ):
        kubelet().start_if_stopped()  # The only API server may be one of its pods.
    plan, node = planned(), cluster.api.get(path("Node", name))
    if may_be_done and node and _is_finished(preflight, plan, node):
        summary = (
            f"{name} has already joined this cluster as {'a control plane' if spec.control_plane else 'a worker'}."
        )
        second_run.end(f"{summary} {{}}", planned, installed, node, kubelet())

    preflight.check_input(plan)
    preflight.refuse(conflicts.other_settings(installed, plan) if own else ())
    found = [*_foreign_cas(cluster, plan), *(_control_plane_problems(cluster) if spec.control_plane else [])]
    checked, of_files = prepare.check_named_files(cluster, plan) if spec.control_plane else ([], [])
    found += [*of_files, *_unapproved(plan)]
    record = unfinished.read(layout.unfinished, preflight.machine.disk)
    found += leftover.problems(node, plan, installed, record.get("node") == "created") if node else []
    own_data = bool(record.get("etcd")) or (own and "etcd" in installed.pods)
    absent = [layout.kubeconfig("kubelet"), layout.kubeconfig("bootstrap-kubelet")]
    url = cluster.api.access.server
    preflight.check_host(plan, found, url=url, own=own, own_data=own_data, absent=absent, checked=checked)
    # The running members' etcd image can only be read with admin credentials, so check-etcd pulls that.
    preflight.pull(plan.images(*COMPONENTS, *plan.extra_pods))


def _is_finished(preflight: Preflight, plan: NodePlan, node: Json) -> bool:
    installed, member = preflight.installed, preflight.installed.etcd
    if installed.is_bootstrapping or not (leftover.is_running_as(node, installed) and leftover.was_marked(node, plan)):
        return False
    if "etcd" not in plan.pods or "etcd-join" in preflight.selection.skipped:
        return True
    if not (member and member.has_data):
        return False
    etcd = connect_etcd(preflight.machine, installed)
    own = member.among(until(etcd.members, timeout=plan.spec.timeouts.etcd_api_call), etcd.cluster_id)
    return own is not None and not own.learner


def _unapproved(plan: NodePlan) -> Iterator[Problem]:
    if plan.approves and not (plan.spec.control_plane or asks_for_certificates(plan.settings.kubelet.value)):
        cause = "only this kubelet has serverTLSBootstrap, so no control plane approves its request, and logs will fail"
        fix = "without an approver, set it in the cluster's KubeletConfiguration with `joinctl apply --config FILE`"
        yield Problem(code="ServingRequestPending", cause=cause, fix=fix, warning=True)


def _foreign_cas(cluster: Cluster, plan: NodePlan) -> Iterator[Problem]:
    """The kubelet would trust such a CA, and a control plane's download would overwrite its key."""
    paths = {Path(cluster.given.join.ca_cert_path)}
    paths |= {Path(plan.cp.cluster.certificates_dir, "ca.crt")} if plan.spec.control_plane else set()
    for file in sorted(paths):
        found = cluster.preflight.changes.read(file)
        if found is not None and set(pins_of(found)).isdisjoint(pins_of(cluster.api.access.ca)):
            cause = "it exists already, and is not the CA of the cluster to be joined"
            code = named("FileAvailable", file)
            yield Problem(code=code, cause=cause, fix=conflicts.RESET_FIRST, source=Source(str(file)))


def _control_plane_problems(cluster: Cluster) -> list[Problem]:
    configuration = cluster.settings.configuration
    with suppress(Forbidden):  # Until there has been one, no role lets a token ask.
        rotation = Rotation.of(cluster.api.get(RECORD))
        cluster.preflight.report.require(progress.in_the_way(rotation, "a control plane's join"))
    signing.algorithm(configuration)  # Refuses one that joinctl lacks, before anything is written.
    if not configuration.control_plane_endpoint:
        cause = "the cluster has no controlPlaneEndpoint, so its nodes could never reach a second control plane"
        fix = (
            "on the control plane, run `joinctl config print cluster >cluster.yaml`, set controlPlaneEndpoint there, "
            "and run `joinctl apply --config cluster.yaml`, with the patch folder kube-vip if there is no load "
            "balancer; then run `joinctl apply` on every other node, and make a new join command"
        )
        return [Problem(code="NoControlPlaneEndpoint", cause=cause, fix=fix)]
    if prepare.downloads(cluster, cluster.preflight.selection):
        _ = cluster.shared_certificates
        return []
    missing = prepare.missing_shared(configuration, cluster.preflight.changes.read)
    if missing and cluster.unread_secrets:
        raise InputError(*cluster.unread_secrets)
    return missing
