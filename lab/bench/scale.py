"""A cluster of 5 Nodes and one of 5,000: a worker's join in each, and status and doctor in the large one."""

import json
from collections.abc import Iterator

from lab.bench import crowd
from lab.bench.timing import Timing, timed
from lab.cluster import Cluster
from lab.lab import Lab
from lab.process import say, wait_for

LOOKS = ("Cluster", "Command", "CPU time", "Peak memory", "Time")
SIZES, JOINS = (5, 5000), 3
_RUNS = 3
_USAGE = """
import json, resource, subprocess, sys, time
started = time.monotonic()
said = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True).stdout
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6, time.monotonic() - started, said]))
"""
_POLICY = """
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: Metadata}]
"""
# The made-up Nodes have no kubelet. Marking and annotating each would keep both cores busy, and be what is measured.
_CONTROLLERS = "*,bootstrapsigner,tokencleaner,-node-lifecycle-controller,-ttl-controller,-daemonset-controller"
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


def new_cluster(lab: Lab) -> Cluster:
    first = lab.node("cp1")
    first.write("/var/audit/policy.yaml", _POLICY)
    return Cluster.init(lab, first, tool="joinctl", cluster=_CLUSTER)


def joins(cluster: Cluster) -> Iterator[tuple[int, int, Timing]]:
    """For each join: the cluster's size, the number of requests in the audit log, and the time."""
    lab, first = cluster.lab, cluster.first

    def requests() -> int:
        return int(first.sh('grep -c \'"userAgent":"joinctl/\' /var/audit/log').stdout)

    present = 1
    for size in SIZES:
        say(f"growing the cluster to {size} Node objects")
        say(f"each has {crowd.add_nodes(cluster, range(present, size))} bytes")
        present = size
        for number in range(JOINS):
            worker, before = lab.node(f"w{size}-{number}", kubeadm=True), requests()
            timing = timed(worker, "joinctl", "join", *cluster.join_args(), control_plane=False)
            yield size, requests() - before, timing
            lab.remove(worker)
            cluster.kubectl("delete", "node", worker.name)


def looks(cluster: Cluster) -> Iterator[tuple[str, ...]]:
    """After `joins`. The most that any run took, when all is well and when one DaemonSet crashes on every node."""
    numbers = range(1, SIZES[-1])
    for name in crowd.DAEMON_SETS:
        say(f"each pod of {name} has {crowd.add_daemon_set(cluster, name, numbers)} bytes")
    yield _look(cluster, "sound", "status", f"{SIZES[-1]} nodes")
    yield _look(cluster, "sound", "doctor", "leaders, components, daemonsets\n")
    crowd.set_pods(cluster, crowd.DAEMON_SETS[0], numbers, crashing=True)
    yield _look(cluster, "a DaemonSet crashes everywhere", "doctor", f"and {len(numbers) - 3} more keeps crashing")


def _look(cluster: Cluster, state: str, command: str, expected: str) -> tuple[str, ...]:
    """A run counts only if it has seen the whole cluster, and so says what is `expected`."""

    def run() -> tuple[float, float, float] | None:
        cpu, memory, seconds, said = json.loads(
            cluster.first.run("python3", "-c", _USAGE, "joinctl", command, timeout=600).stdout
        )
        say(f"{command}: {cpu:.2f} s of CPU, {memory:.0f} MB" + ("" if expected in said else f"\n{said}"))
        return (cpu, memory, seconds) if expected in said else None

    runs = [wait_for(f"{command} to say {expected!r}", run, timeout=120) for _ in range(_RUNS)]
    cpu, memory, seconds = map(max, zip(*runs, strict=True))
    return state, f"`{command}`", f"{cpu:.1f} s", f"{memory:.0f} MB", f"{seconds:.1f} s"
