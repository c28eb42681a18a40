"""Times a run of cluster.yml that has nothing to do, as the hosts grow.

Each host is a machine with real SSH, sudo and Python. Its joinctl is a stand-in that repeats a real node's answers.
"""

import json
import statistics
from collections.abc import Iterator

from lab.cluster import Cluster
from lab.controller import Controller, changed, recap
from lab.lab import Lab, together
from lab.node import Node
from lab.process import LabError

HEADER = ("Hosts", "Tasks", "Median of 3", "For each host")
SIZES = (5, 50)
_STAND_IN = '#!/bin/sh\nexec cat "/root/answers/$1.json"\n'


def _answers(node: Node, *commands: str) -> dict[str, str]:
    return {each.split()[0]: node.run("joinctl", *each.split(), "--output=json").stdout for each in commands}


def rows(lab: Lab) -> Iterator[list[object]]:
    first, worker = lab.nodes("cp1", "w1")
    Cluster.init(lab, first, tool="joinctl").join(worker)
    first.run("joinctl", "status", "--wait=5m")
    of_plane, of_worker = (
        _answers(first, "node info", "diff", "status", "version"),
        _answers(worker, "node info", "diff"),
    )
    controller = Controller(lab)
    controller.install()
    controller.write("cluster.yaml", first.read("/root/init.yaml"))
    lab.remove(first, worker)
    hosts = [lab.host(name) for name in ("cp1", *(f"w{number}" for number in range(1, max(SIZES))))]
    controller.admit(*hosts)

    def stand_in(host: Node) -> None:
        host.write("/usr/local/bin/joinctl", _STAND_IN, mode=0o755)
        for command, answer in (of_plane if host is hosts[0] else of_worker).items():
            host.write(f"/root/answers/{command}.json", answer.replace('"w1"', f'"{host.name}"'))

    together(stand_in, hosts)
    for size in SIZES:
        status, names = json.loads(of_plane["status"]), [host.name for host in hosts[:size]]
        status["nodes"][1:] = [status["nodes"][1] | {"name": name} for name in names[1:]]
        hosts[0].write("/root/answers/status.json", json.dumps(status))
        controller.inventory({name: {} for name in names})
        runs = [controller.play("cluster") for _ in range(4)][1:]  # The first opens the connections.
        if len(recap(runs[-1])) != size or changed(runs[-1]):
            raise LabError(f"this run had something to do: {runs[-1]}")
        seconds = statistics.median(run.seconds for run in runs)
        yield [size, runs[-1].stdout.count("\nTASK ["), f"{seconds:.1f} s", f"{seconds / size:.2f} s"]
    lab.remove(*hosts, controller.host)
