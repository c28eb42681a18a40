"""Times a recovery and both kinds of restore against an init, and measures memory as etcd's data grows."""

import statistics
from collections.abc import Iterator

from lab.bench.timing import Timing, timed
from lab.cluster import Cluster
from lab.config import init_config
from lab.lab import Lab
from lab.process import say
from lab.services import load_balancer

TIMES = ("Job", "Mean", "Range", "Ratio to init")
MEMORY = ("Data", "Command", "Time", "Peak memory")
_ARCHIVE = "/root/cluster.tar"
_SNAPSHOT, _RESTORE = ("joinctl", "etcd", "snapshot"), ("joinctl", "etcd", "restore", _ARCHIVE, "--yes")
_FILL = """
cd /etc/kubernetes/pki/etcd; head -c 1000000 /dev/urandom >/root/value
seq {} {} | xargs -P2 -I@ sh -c 'etcdctl --cacert ca.crt --cert peer.crt --key peer.key put /filler/@ </root/value'
"""


def one_round(lab: Lab) -> Iterator[tuple[str, Timing]]:
    first, second, new = lab.nodes("cp1", "cp2", "cp3")
    balancer = load_balancer(lab, [first, new])
    config = first.write("/root/init.yaml", init_config(lab, first, addons=True, endpoint=balancer.endpoint()))
    yield "init", timed(first, "joinctl", "init", "--config", config, "--upload-certs", control_plane=True)
    Cluster(lab, first).join(second, control_plane=True)
    first.run(*_SNAPSHOT, _ARCHIVE, "--with-pki")
    new.run("sh", "-c", f"base64 -d >{_ARCHIVE}", input=first.run("base64", _ARCHIVE).stdout)
    lab.remove(second)
    yield "recover", timed(first, "joinctl", "etcd", "recover", "--yes", control_plane=True)
    yield "restore on a control plane", timed(first, *_RESTORE, control_plane=True)
    lab.remove(first)
    yield "restore on a new machine", timed(new, *_RESTORE, control_plane=True)
    lab.remove(new, balancer)


def times(lab: Lab, rounds: int) -> Iterator[tuple[str, ...]]:
    seconds: dict[str, list[float]] = {}
    for number in range(rounds):
        for job, timing in one_round(lab):
            say(f"round {number + 1}: {job}: {timing.seconds:.2f} s")
            seconds.setdefault(job, []).append(timing.seconds)
    for job, runs in seconds.items():
        mean, spread = statistics.mean(runs), f"{min(runs):.1f} to {max(runs):.1f} s"
        yield job, f"{mean:.1f} s", spread, f"{mean / statistics.mean(seconds['init']):.2f}"


def memory(lab: Lab) -> Iterator[tuple[str, ...]]:
    node = Cluster.init(lab, lab.node("large"), tool="joinctl").first
    commands = {
        "snapshot": (*_SNAPSHOT, _ARCHIVE),
        "snapshot --with-pki": (*_SNAPSHOT, _ARCHIVE, "--with-pki"),
        "restore": _RESTORE,
    }
    for filled, megabytes in ((0, 100), (100, 1000)):
        node.sh(_FILL.format(filled + 1, megabytes))
        for name, command in commands.items():
            timing = timed(node, *command, control_plane=True)
            yield f"{megabytes:,} MB", f"`{name}`", f"{timing.returned:.1f} s", f"{timing.megabytes:.0f} MB"
    lab.remove(node)
