"""The first Node. Its kubelet starts the API server, so here the kubelet comes first and the Node after."""

from joinctl import documents
from joinctl.cluster.transport import Transport, Unreachable
from joinctl.config import kubeconfig
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.wants import File
from joinctl.errors import Problem
from joinctl.kubelet import node as nodes
from joinctl.kubelet.credentials import current_certificate
from joinctl.node import leftover
from joinctl.node.plan import KUBELET, NodePlan
from joinctl.phases.common.files import NodeFiles
from joinctl.phases.common.kubelet import KubeletService
from joinctl.phases.common.node_object import NodeObject
from joinctl.pki.contexts import access_in


def write_kubelet_files(files: NodeFiles) -> None:
    if own := files.plan.spec.kubelet:
        events.note(f"for this node only, and left out of the cluster's kubelet-config: {', '.join(own)}")
    files.write(KUBELET)


def complete_node(plan: NodePlan, node: NodeObject, changes: Changes) -> None:
    """Whoever is first creates it: the kubelet, with the taints that it was started with, or this phase."""
    found = node.get()
    created = None if found else node.create()
    marked = found and leftover.was_marked(found, plan)
    due = plan.kubelet.overridden_taints if marked else nodes.taints_of(plan.kubelet.node)
    if whole := created or node.complete(plan.kubelet.node, due):
        changes.unless_dry_run(lambda: node.verify(whole, due))


def confirm(plan: NodePlan, node: NodeObject, kubelet: KubeletService) -> None:
    """Before 1.33 the kubelet goes through the shared endpoint, and a late load balancer must not stall init."""

    def finish() -> None:
        access = access_in(kubelet.layout.kubeconfig("kubelet"), kubelet.changes.read)
        try:
            if access and access.server != plan.cp.local_url:
                Transport(access).request("GET", "/version", timeout=3)
        except Unreachable as reason:
            cause = f"{reason}; this Node will be Ready once it does"
            events.warn([Problem(code="EndpointNotReady", cause=cause, fix="point the load balancer at this machine")])
        else:
            node.confirm(kubelet)

    kubelet.changes.unless_dry_run(finish)


def enable_rotation(plan: NodePlan, changes: Changes) -> None:
    """The running kubelet already uses the rotating certificate. Only its next start reads this file, so no restart."""
    file, current = plan.host.layout.kubeconfig("kubelet"), current_certificate(plan.kubelet.command, plan.host.layout)
    config = documents.load(changes.need(file, "kubeconfig kubelet"), str(file))
    _, user = kubeconfig.current(config)
    if changes.read(current) and user.get("client-certificate") != str(current):
        user.clear()
        user.update({"client-certificate": str(current), "client-key": str(current)})
        changes.apply(File(path=file, content=documents.dump(config).encode(), opaque=True))
