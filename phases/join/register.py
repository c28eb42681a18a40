"""`register`: the Node is created whole, and only then does its kubelet get credentials and start."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from joinctl import documents
from joinctl.cluster import node_certificate
from joinctl.cluster.objects import ApiObjects
from joinctl.components.kubelet import Kubelet
from joinctl.config import kubeconfig
from joinctl.config.kubeconfig import Access
from joinctl.engine.changes import Changes
from joinctl.engine.unfinished import UnfinishedRun
from joinctl.engine.wants import Absent, File
from joinctl.kubelet import node as nodes
from joinctl.kubelet.credentials import credentials, current_certificate
from joinctl.node.plan import NodePlan
from joinctl.node.spec import NodeSpec
from joinctl.objects import rbac
from joinctl.phases.common.kubelet import KubeletService
from joinctl.phases.common.node_object import NodeObject
from joinctl.phases.common.report import Report
from joinctl.phases.join.cluster import Cluster


def register(
    plan: NodePlan, cluster: Cluster, node: NodeObject, kubelet: KubeletService, unfinished: UnfinishedRun
) -> None:
    changes, layout, ca = kubelet.changes, plan.host.layout, Path(cluster.given.join.ca_cert_path)
    changes.need(layout.kubelet_config, "kubelet-config")
    if changes.read(ca) is None:
        changes.apply(File(path=ca, content=cluster.api.access.ca, mode=0o644, opaque=True))
    issued = _issue_certificate(plan, cluster, changes)
    if issued and not plan.spec.control_plane:
        cluster.node_api = cluster.connect(issued)
    if plan.spec.control_plane:
        changes.on_failure(partial(_take_back, cluster, node, unfinished))
        if plan.cp.cluster.release.kubelet_client_has_own_role:  # The kubeadm that made the cluster may be older.
            ApiObjects(changes, lambda: cluster.admin).apply([rbac.kubelet_client()], keep=True)
    _create_or_take_over(plan, node, unfinished, changes)
    local = plan.spec.control_plane and plan.cp.cluster.gate("ControlPlaneKubeletLocalMode")
    if issued:
        unfinished.set("kubelet", "issued")
        access = replace(issued, server=plan.cp.local_url, server_name="", proxy="") if local else issued
        changes.apply(*credentials(current_certificate(plan.kubelet.command, layout), layout, access))
    elif local:
        _point_at(plan.cp.local_url, layout.kubeconfig("kubelet"), changes)
    changes.apply(Absent(path=layout.kubeconfig("bootstrap-kubelet")))
    kubelet.restart()


def confirm(spec: NodeSpec, node: NodeObject, kubelet: KubeletService, report: Report) -> None:
    kubelet.changes.need(kubelet.layout.kubeconfig("kubelet"), "register")
    kubelet.changes.unless_dry_run(lambda: node.confirm(kubelet))
    if node.uid:
        report.text = (
            f"{node.name} has joined the cluster as {'a control plane' if spec.control_plane else 'a worker'}."
        )


def _issue_certificate(plan: NodePlan, cluster: Cluster, changes: Changes) -> Access | None:
    """None if kubelet.conf serves already, as on a rerun or with an external CA."""
    installed, api = cluster.preflight.installed, cluster.api
    if installed.credentials("kubelet") and installed.name == plan.name:
        return None
    request = partial(node_certificate.request, api, plan.name, timeout=plan.spec.timeouts.tls_bootstrap)
    pair = changes.act(f"request a client certificate for system:node:{plan.name}", request)
    return replace(api.access, certificate=pair[0], key=pair[1], token="", plugin={}) if pair else api.access


def _create_or_take_over(plan: NodePlan, node: NodeObject, unfinished: UnfinishedRun, changes: Changes) -> None:
    stored, taints = None, nodes.taints_of(plan.kubelet.node)
    if node.get() is None:
        unfinished.set("node", "created")
        if (stored := node.create()) is None:  # Another machine was quicker, or the answer was lost.
            unfinished.set("node", "")
    if stored is None:
        stored, taints = node.take_over()
    if whole := stored:
        changes.unless_dry_run(lambda: node.verify(whole, taints))


def _take_back(cluster: Cluster, node: NodeObject, unfinished: UnfinishedRun) -> None:
    # What may be a voting member needs its kubelet, and that would replace a deleted Node with one without its role.
    if unfinished.get("etcd") or unfinished.get("node") != "created":
        return
    stored, changes = node.get(), cluster.preflight.changes
    if stored is None or nodes.has_reported(stored):
        return
    if stored["status"].get("nodeInfo", {}).get("machineID") and not cluster.preflight.installed.identity.has_ids_of(
        stored
    ):
        return
    changes.act("stop the kubelet", Kubelet(cluster.preflight.machine).stop)
    if unfinished.get("kubelet") == "issued":  # Else the next boot would register a Node without its role.
        changes.apply(Absent(path=cluster.layout.kubeconfig("kubelet")))
    delete = partial(cluster.admin.delete, node.target, resourceVersion=stored["metadata"]["resourceVersion"])
    changes.act(f"delete Node {node.name}, which never reported", delete)


def _point_at(url: str, file: Path, changes: Changes) -> None:
    config = documents.load(changes.need(file, "register"), str(file))
    cluster, _ = kubeconfig.current(config)
    if cluster["server"] != url:
        cluster["server"] = url
        changes.apply(File(path=file, content=documents.dump(config).encode(), opaque=True))
