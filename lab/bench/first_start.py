"""Times the single file's first start on fresh nodes against kubeadm: `version`, and a worker's join."""

import argparse
import statistics
import time
from pathlib import Path

from lab.bench.__main__ import table
from lab.bench.timing import timed
from lab.cluster import Cluster
from lab.lab import Lab
from lab.process import exit_on_failure

_UNPACKED = "/var/cache/joinctl"


def measure(lab: Lab, file: Path, pairs: int) -> dict[tuple[str, str], list[float]]:
    cluster = Cluster.init(lab, lab.node("cp1"), tool="joinctl")
    seconds: dict[tuple[str, str], list[float]] = {}
    for number in range(pairs):
        for tool in ("joinctl", "kubeadm") if number % 2 else ("kubeadm", "joinctl"):
            node = lab.add(f"{tool}-{number}", kubeadm=True, joinctl=False)
            node.start()
            node.write("/usr/local/bin/joinctl", file.read_bytes(), mode=0o755)
            time.sleep(2)  # The boot has the same cores.
            for job in ("first `version`", "second `version`"):
                took = node.sh(f"TIMEFORMAT=%R; time {tool} version").stderr
                seconds.setdefault((job, tool), []).append(float(took))
            node.run("rm", "-rf", _UNPACKED)
            join = timed(node, tool, "join", *cluster.join_args(), control_plane=False)
            seconds.setdefault(("first worker join", tool), []).append(join.seconds)
            lab.remove(node)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lab.bench.first_start", description=__doc__)
    parser.add_argument("file", type=Path, help="what scripts/build-executable made")
    parser.add_argument("--pairs", type=int, default=7)
    options = parser.parse_args()
    with exit_on_failure("bench"), Lab() as lab:
        seconds = measure(lab, options.file, options.pairs)

    def row(job: str) -> list[str]:
        runs = [seconds[job, tool] for tool in ("kubeadm", "joinctl")]
        theirs, ours = map(statistics.median, runs)
        cells = [f"{statistics.median(each):.2f} s ({min(each):.2f} to {max(each):.2f})" for each in runs]
        return [job, *cells, f"{ours / theirs:.2f}"]

    table(("Median (range)", "kubeadm", "The single file", "Ratio"), map(row, dict.fromkeys(job for job, _ in seconds)))


if __name__ == "__main__":
    main()
