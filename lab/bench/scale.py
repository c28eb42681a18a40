"""A worker's join in a cluster of 5 Node objects and in one of 5,000: its time, and its requests in the audit log."""

import json
from collections.abc import Iterator

from lab.bench.timing import Timing, timed
from lab.cluster import Cluster
from lab.lab import Lab, together
from lab.process import say

SIZES, JOINS = (5, 5000), 3
_POLICY = """
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: Metadata}]
"""
# The made-up Nodes have no kubelet. Marking and annotating each would keep both cores busy, and be what is measured.
_CONTROLLERS = "*,bootstrapsigner,tokencleaner,-node-lifecycle-controller,-ttl-controller"
_CLUSTER = {
    "networking": {"podSubnet": None},
    "controllerManager": {"extraArgs": [{"name": "controllers", "value": _CONTROLLERS}]},
    "apiServer": {
        "extraArgs": [
            {"name": "audit-policy-file", "value": "/var/audit/policy.yaml"},
            {"name": "audit-log-path", "value": "/var/audit/log"},
        ],
        "extraVolumes": [{"name": "audit", "hostPath": "/var/audit", "mountPath": "/var/audit"}],
    },
}


def joins(lab: Lab) -> Iterator[tuple[int, int, Timing]]:
    """For each join: the cluster's size, the number of requests, and the time."""
    first = lab.node("cp1")
    first.write("/var/audit/policy.yaml", _POLICY)
    cluster = Cluster.init(lab, first, tool="joinctl", cluster=_CLUSTER)

    def requests() -> int:
        return int(first.sh('grep -c \'"userAgent":"joinctl/\' /var/audit/log').stdout)

    present = 1
    for size in SIZES:
        say(f"growing the cluster to {size} Node objects")
        _add_nodes(cluster, range(present, size))
        present = size
        for number in range(JOINS):
            worker, before = lab.node(f"w{size}-{number}", kubeadm=True), requests()
            timing = timed(worker, "joinctl", "join", *cluster.join_args(), control_plane=False)
            yield size, requests() - before, timing
            lab.remove(worker)
            cluster.kubectl("delete", "node", worker.name)
    lab.remove(first)


def _add_nodes(cluster: Cluster, numbers: range) -> None:
    def create(share: range) -> None:
        items = [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"made-up-{number}"}} for number in share]
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        cluster.kubectl("create", "--validate=false", "-f", "-", input=listed)

    together(create, [numbers[start::4] for start in range(4)])
