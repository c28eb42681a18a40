"""init's `preflight`: checks all that can be checked before the first change, or finds the job done."""

from collections.abc import Callable
from pathlib import Path

from joinctl.change import server_flags
from joinctl.cluster import join_commands
from joinctl.cluster.api import Forbidden, path
from joinctl.cluster.discovery import CLUSTER_INFO, pins_of
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.load import stored_cluster
from joinctl.errors import InputError
from joinctl.etcd import client as etcd
from joinctl.node import conflicts
from joinctl.node.plan import COREDNS, PROXY, NodePlan
from joinctl.node.settings import lasting
from joinctl.phases.common import second_run
from joinctl.phases.common.kubelet import KubeletService
from joinctl.phases.common.preflight import Preflight
from joinctl.phases.init.admin import Admin
from joinctl.phases.init.options import InitOptions


def check(preflight: Preflight, plan: NodePlan, options: InitOptions, *, own: bool) -> None:
    cluster, skipped = plan.cp.cluster, preflight.selection.skipped
    if options.unread_secrets:
        raise InputError(*options.unread_secrets)
    preflight.check_input(plan)
    preflight.refuse(conflicts.other_settings(preflight.installed, plan) if own else ())
    found = etcd.check_external(cluster, preflight.changes.read)
    made = [Path(server_flags.encrypting(cluster).value)] * options.encrypt_secrets
    preflight.check_host(plan, found, url=plan.cp.shared_url, own=own, own_data=own, checked=made)
    phases = {COREDNS: "addon/coredns", PROXY: "addon/kube-proxy"}
    preflight.pull(plan.images(*plan.static_pods, *(name for name in plan.add_ons if phases[name] not in skipped)))


def stop_if_done(
    preflight: Preflight,
    plan: Callable[[], NodePlan],
    kubelet: Callable[[], KubeletService],
    admin: Admin,
) -> bool:
    """Otherwise tells whether what is on this machine comes from this same job, begun by either tool.

    A finished cluster is left wholly alone. It may have been upgraded or edited since, and its tokens have expired.
    """
    name, installed, skipped = preflight.begin(), preflight.installed, preflight.selection.skipped
    # The operator drives the phases, and has said which to leave out.
    driven = "wait-control-plane" in skipped or all(f"control-plane/{each[5:]}" in skipped for each in COMPONENTS)
    role = () if driven else conflicts.other_role(installed, preflight.spec)
    preflight.refuse(conflicts.half_reset(installed), conflicts.moved(installed), role)
    if installed.unfinished == "init":
        return True
    has_files = installed.credentials("admin") and installed.credentials("kubelet") and installed.has_kubelet_files
    if driven or not (preflight.selection.whole and has_files and "kube-apiserver" in installed.pods):
        return False
    if not installed.has_run:
        return True
    kubelet().start_if_stopped()
    kubelet().wait_for_pods(["kube-apiserver"])
    api = admin.local("admin")
    try:
        stored, published = api.get(path("ConfigMap", "kubeadm-config", "kube-system")), api.get(CLUSTER_INFO)
    except Forbidden:
        return True
    if stored:
        has, asked = lasting(stored_cluster(stored["data"]["ClusterConfiguration"])), lasting(plan().cp.cluster)
        pairs = {key: (has[key], asked[key]) for key in has} | {"the node's name": (installed.name, name)}
        preflight.refuse(conflicts.other_cluster(pairs, "this machine runs another cluster"))
    if (stored or "upload-config/kubeadm" in skipped) and (published or "bootstrap-token" in skipped):
        preflight.report.result |= {"endpoint": plan().cp.shared_url, "caCertHashes": pins_of(api.access.ca)}
        summary = f"{name} already runs this cluster. {{}}\n{join_commands.ASK_AGAIN}"
        second_run.end(summary, plan, installed, api.get(path("Node", name)), kubelet())
    return True
