"""`mark-control-plane`: adds the role's labels and taints where they are missing, and keeps all others."""

from joinctl.cluster import objects
from joinctl.cluster.api import path
from joinctl.kubelet import node as nodes
from joinctl.kubelet.identity import CONTROL_PLANE_LABELS
from joinctl.kubelet.request import registration_taints
from joinctl.phases import register
from joinctl.phases.node_run import NodeRun


def mark(run: NodeRun) -> None:
    labels, taints = CONTROL_PLANE_LABELS, registration_taints(run.node, as_control_plane=True)
    if run.whole:
        # The Node was born with its taints, and one that is gone since was removed on purpose.
        born = nodes.labels_of(run.kubelet.node)
        labels, taints = {key: born[key] for key in labels if key in born}, ()
    if run.changes.then(lambda: True) or objects.read(run.changes, lambda: run.admin, path("Node", run.node.name)):
        register.complete(run, run.admin, {"metadata": {"labels": labels}}, taints)
