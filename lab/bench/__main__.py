"""Runs joinctl and kubeadm in turn on fresh lab nodes, and prints the results as Markdown tables."""

import argparse
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence

from lab import binaries
from lab.bench import floor, hosts, plays, recovery, rewrite, scale, timing, upgrade
from lab.bench.timing import Timing
from lab.cluster import Tool
from lab.lab import Lab
from lab.process import exit_on_failure

PARTS = ("jobs", "floor", "start-up", "changes", "scale", "recovery", "memory", "rewrite", "upgrade", "plays", "hosts")
TOOLS: tuple[Tool, ...] = ("kubeadm", "joinctl")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines), flush=True)


def mean(timings: Iterable[Timing]) -> float:
    return statistics.mean(each.seconds for each in timings)


def spread(runs: Sequence[Timing]) -> tuple[str, str, str]:
    seconds = [run.seconds for run in runs]
    return f"{mean(runs):.2f} s", f"{statistics.median(seconds):.2f} s", f"{min(seconds):.2f} to {max(seconds):.2f} s"


def report_jobs(jobs: Sequence[str], results: Mapping[tuple[str, Tool], list[Timing]]) -> None:
    def row(job: str, tool: Tool) -> list[str]:
        runs = results[job, tool]
        ratio = f"{mean(runs) / mean(results[job, 'kubeadm']):.2f}" if tool == "joinctl" else ""
        return [job, tool, *spread(runs), f"{max(run.megabytes for run in runs):.0f} MB", ratio]

    header = ("Job", "Tool", "Mean", "Median", "Range", "Peak memory", "Ratio of means")
    table(header, (row(job, tool) for job in jobs for tool in TOOLS))
    table(
        ("joinctl", "Phases over 0.2 s, by their means"),
        (
            (job, slow_phases(results[job, "joinctl"], grouped=job in timing.JOBS))
            for job in jobs
            if job != timing.JOINABLE
        ),
    )


def slow_phases(runs: Sequence[Timing], *, grouped: bool) -> str:
    """In init and join the phases of a group overlap, so a group counts as its slowest."""
    name = "[^]/]+" if grouped else "[^]]+"
    totals: dict[str, float] = {}
    for run in runs:
        groups: dict[str, float] = {}
        for group, seconds in re.findall(rf"^\[({name})[^]]*\] done in ([\d.]+) s", run.log, re.MULTILINE):
            groups[group] = max(groups.get(group, 0), float(seconds))
        totals = {group: totals.get(group, 0) + seconds / len(runs) for group, seconds in groups.items()}
    return ", ".join(f"`{group}` {seconds:.1f} s" for group, seconds in totals.items() if seconds > 0.2)


def report_medians(medians: dict[str, float]) -> None:
    base = next(iter(medians.values()))
    rows = (
        (f"`{command}`", f"{seconds * 1000:.0f} ms", f"{seconds / base:.1f}") for command, seconds in medians.items()
    )
    table(("Command", "Median", "Ratio"), rows)


def report_scale(lab: Lab) -> None:
    cluster = scale.new_cluster(lab)
    joins = list(scale.joins(cluster))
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
    table(scale.LOOKS, list(scale.looks(cluster)))
    lab.remove(cluster.first)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--pairs", type=int, default=7, help="how often each tool does each job")
    parser.add_argument("--upgrade-pairs", type=int, default=2, help="the same for the upgrade, which takes longer")
    parser.add_argument("--play-pairs", type=int, default=3, help="the same for building a cluster with Ansible")
    parser.add_argument("--floor-rounds", type=int, default=5, help="how often each job is done with all files ready")
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part")
    parser.add_argument(
        "--version", default=binaries.NEWEST, choices=[*binaries.VERSIONS, *binaries.given()], help="of Kubernetes"
    )
    options = parser.parse_args()
    parts = options.only or PARTS
    with exit_on_failure("bench"):
        if {*parts} - {"upgrade", "plays"}:
            run(parts, options)
        if "upgrade" in parts:
            results, floors = upgrade.pairs(options.upgrade_pairs, TOOLS)
            report_jobs(upgrade.JOBS, results)
            print(f"The floor of an upgrade: {', '.join(f'{each:.1f} s' for each in floors)}.\n", flush=True)
        if "plays" in parts:
            table(plays.HEADER, list(plays.rows(options.play_pairs, options.upgrade_pairs, TOOLS)))


def run(parts: Sequence[str], options: argparse.Namespace) -> None:
    with Lab(options.version) as lab:
        if "start-up" in parts:
            report_medians(timing.start_up(lab))
        if "changes" in parts:
            medians, restarted = timing.changes(lab)
            report_medians(medians)
            print(f"The applies restarted {restarted} components.\n", flush=True)
        if "jobs" in parts:
            report_jobs((*timing.JOBS, timing.JOINABLE), timing.pairs(lab, options.pairs, TOOLS))
        if "floor" in parts:
            floors = floor.rounds(lab, options.floor_rounds)
            table(("Job", "Floor: mean", "Median", "Range"), ((job, *spread(floors[job])) for job in timing.JOBS))
        if "scale" in parts:
            report_scale(lab)
        if "recovery" in parts:
            table(recovery.TIMES, list(recovery.times(lab, options.pairs)))
        if "memory" in parts:
            table(recovery.MEMORY, list(recovery.memory(lab)))
        if "rewrite" in parts:
            table(rewrite.HEADER, list(rewrite.rows(lab)))
        if "hosts" in parts:
            table(hosts.HEADER, list(hosts.rows(lab)))


if __name__ == "__main__":
    main()
