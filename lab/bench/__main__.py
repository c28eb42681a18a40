"""Runs joinctl and kubeadm in turn on fresh lab nodes, and prints the results as Markdown tables."""

import argparse
import re
import statistics
from collections.abc import Iterable, Sequence

from lab import binaries
from lab.bench import scale, timing
from lab.bench.timing import Timing
from lab.cluster import Tool
from lab.lab import Lab
from lab.process import exit_on_failure

PARTS = ("jobs", "start-up", "scale")
TOOLS: tuple[Tool, ...] = ("kubeadm", "joinctl")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines), flush=True)


def mean(timings: Iterable[Timing]) -> float:
    return statistics.mean(each.seconds for each in timings)


def report_jobs(lab: Lab, count: int) -> None:
    results = timing.pairs(lab, count, TOOLS)

    def row(job: str, tool: Tool) -> list[str]:
        runs = results[job, tool]
        seconds = [run.seconds for run in runs]
        ratio = f"{mean(runs) / mean(results[job, 'kubeadm']):.2f}" if tool == "joinctl" else ""
        times = (
            f"{mean(runs):.2f} s",
            f"{statistics.median(seconds):.2f} s",
            f"{min(seconds):.2f} to {max(seconds):.2f} s",
        )
        return [job, tool, *times, f"{max(run.megabytes for run in runs):.0f} MB", ratio]

    header = ("Job", "Tool", "Mean", "Median", "Range", "Peak memory", "Ratio of means")
    table(header, (row(job, tool) for job in timing.JOBS for tool in TOOLS))
    table(
        ("joinctl", "Phases over 0.2 s, by their means"),
        ((job, slow_phases(results[job, "joinctl"])) for job in timing.JOBS),
    )


def slow_phases(runs: Sequence[Timing]) -> str:
    """The phases of a group overlap, so a group counts as its slowest."""
    totals: dict[str, float] = {}
    for run in runs:
        groups: dict[str, float] = {}
        for group, seconds in re.findall(r"^\[([^]/]+)[^]]*\] done in ([\d.]+) s", run.log, re.MULTILINE):
            groups[group] = max(groups.get(group, 0), float(seconds))
        totals = {group: totals.get(group, 0) + seconds / len(runs) for group, seconds in groups.items()}
    return ", ".join(f"`{group}` {seconds:.1f} s" for group, seconds in totals.items() if seconds > 0.2)


def report_start_up(lab: Lab) -> None:
    medians = timing.start_up(lab)
    base = medians["kubeadm version"]
    rows = (
        (f"`{command}`", f"{seconds * 1000:.0f} ms", f"{seconds / base:.1f}") for command, seconds in medians.items()
    )
    table(("Command", "Median", "Ratio"), rows)


def report_scale(lab: Lab) -> None:
    joins = list(scale.joins(lab))
    rows = []
    for size in scale.SIZES:
        counts, runs = zip(*((count, run) for nodes, count, run in joins if nodes == size), strict=True)
        rows.append(
            (
                size,
                ", ".join(map(str, counts)),
                ", ".join(f"{run.seconds:.2f} s" for run in runs),
                f"{mean(runs):.2f} s",
            )
        )
    table(("Node objects", "Requests", "Times", "Mean"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--pairs", type=int, default=7, help="how often each tool does each job")
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part")
    parser.add_argument("--version", default=binaries.NEWEST, choices=binaries.VERSIONS, help="of Kubernetes")
    options = parser.parse_args()
    parts = options.only or PARTS
    with exit_on_failure("bench"), Lab(options.version) as lab:
        if "start-up" in parts:
            report_start_up(lab)
        if "jobs" in parts:
            report_jobs(lab, options.pairs)
        if "scale" in parts:
            report_scale(lab)


if __name__ == "__main__":
    main()
