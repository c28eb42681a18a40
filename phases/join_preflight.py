"""join's `preflight`: finds the cluster, and checks all that can be checked before the first change."""

from collections.abc import Iterator
from pathlib import Path

from joinctl.cluster.api import path
from joinctl.cluster.discovery import pins_of
from joinctl.errors import InputError, JoinctlError, PreflightError, Problem, Source
from joinctl.host import checks
from joinctl.host.checks.vacancy import named
from joinctl.kubelet import node as nodes
from joinctl.machine import COMPONENTS
from joinctl.phases import control_plane_files, etcd_join, leftover, membership, preflight
from joinctl.phases.join_run import JoinRun
from joinctl.runner import AlreadyDone
from joinctl.wants import Json


def check(run: JoinRun) -> None:
    preflight.require_root(run)
    # A machine that could never join should say so before it waits minutes for the cluster.
    run.before_waiting = lambda: run.require(checks.check(preflight.basic_needs(run)))
    own = _is_own(run)
    _ = run.cluster
    existing = run.api.get(path("Node", run.node.name))
    if own and run.whole and not run.resuming and existing and _is_finished(run, existing):
        role = "a control plane" if run.control_plane else "a worker"
        raise AlreadyDone(f"{run.node.name} has already joined this cluster as {role}. Nothing was changed.")

    pods = preflight.patched_pods(run)
    absent = [run.layout.kubeconfig("kubelet"), run.layout.kubeconfig("bootstrap-kubelet")]
    problems = [*_foreign_cas(run), *(_control_plane_problems(run) if run.control_plane else [])]
    problems += leftover.problems(run, existing) if existing else []
    own_data = run.control_plane and _etcd_data_is_ours(run)
    needs = preflight.needs(run, own=own, own_data=own_data, absent=absent, url=run.api.access.server)
    run.require([*problems, *checks.check(needs)])
    # The running members' etcd image can only be read with admin credentials, so check-etcd pulls that.
    preflight.pull_images(run, {name: pod for name, pod in pods.items() if name != "etcd"})


def _is_own(run: JoinRun) -> bool:
    """Whether what is on this machine comes from joining this cluster under this name."""
    identity = run.kubelet_identity()
    _ = run.api  # Refuses another cluster's files.
    if identity and identity[0] != run.node.name:
        cause = f"this machine has joined as {identity[0]}, and cannot also be {run.node.name}"
        fix = f"give --node-name {identity[0]}; {membership.RESET_FIRST}"
        source = Source(str(run.layout.kubeconfig("kubelet")))
        raise PreflightError(Problem(code="OtherNode", cause=cause, fix=fix, source=source))
    return run.resuming or identity is not None


def _foreign_cas(run: JoinRun) -> Iterator[Problem]:
    """The kubelet would trust such a CA, and a control plane's download would overwrite its key."""
    paths = {Path(run.configuration.join.ca_cert_path)}
    paths |= {Path(run.cluster.certificates_dir, "ca.crt")} if run.control_plane else set()
    for file in sorted(paths):
        found = run.changes.read(file)
        if found is not None and set(pins_of(found)).isdisjoint(pins_of(run.api.access.ca)):
            cause = "it exists already, and is not the CA of the cluster to be joined"
            code = named("FileAvailable", file)
            yield Problem(code=code, cause=cause, fix=membership.RESET_FIRST, source=Source(str(file)))


def _is_finished(run: JoinRun, node: Json) -> bool:
    if not nodes.has_reported(node):
        return False
    is_control_plane = any(run.layout.manifest(component).exists() for component in COMPONENTS)
    if is_control_plane != run.control_plane and "control-plane-prepare/control-plane" not in run.skipped:
        cause = f"{run.node.name} has joined as {'a control plane' if is_control_plane else 'a worker'}"
        raise PreflightError(
            Problem(code="OtherRole", cause=cause, fix="to change its role, run `joinctl reset` first")
        )
    if not run.control_plane or not run.cluster.etcd.stacked or "etcd-join" in run.skipped:
        return True
    return etcd_join.is_voter(run)


def _etcd_data_is_ours(run: JoinRun) -> bool:
    return bool(run.cluster.etcd.stacked) and etcd_join.data_is_ours(run)


def _control_plane_problems(run: JoinRun) -> list[Problem]:
    if not run.cluster.control_plane_endpoint:
        cause = "the cluster has no controlPlaneEndpoint, so its nodes could never reach a second control plane"
        fix = "add one to ConfigMap kube-system/kubeadm-config, and to the API server's certificate"
        return [Problem(code="NoControlPlaneEndpoint", cause=cause, fix=fix)]
    if control_plane_files.downloads(run):
        _ = run.shared_certificates
        return []
    try:
        control_plane_files.require_shared(run)
    except JoinctlError as error:
        if run.unread_secrets:
            raise InputError(*run.unread_secrets) from None
        return list(error.problems)
    return []
