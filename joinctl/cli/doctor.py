"""`joinctl doctor`."""

import os
import sys
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from joinctl.cli import terminal
from joinctl.cli.output import Format, Output, print_json, problem_json, problem_text
from joinctl.doctor.report import Check, Outcome, outcome
from joinctl.engine import events
from joinctl.errors import InputError, PreflightError, Problem, errors_in

_STATUSES = ("ok", "skipped", "warning", "error")
_KUBECONFIG = "Default: the first that can be read of $KUBECONFIG, admin.conf, ~/.kube/config and kubelet.conf."


def command(
    kubeconfig: Annotated[Path | None, typer.Option(help=_KUBECONFIG)] = None,
    expiry_days: Annotated[int, typer.Option(min=0, max=36500, help="Warn of certificates that end sooner.")] = 30,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 2 for a warning too.")] = False,
    output: Output = Format.text,
) -> None:
    """Look for faults on this node and in its cluster, and say how to mend each. Changes nothing.

    Exits with 2 if it finds an error. It also works on clusters that kubeadm made."""
    outcomes = _examine(kubeconfig, timedelta(days=expiry_days))
    problems = [problem for each in outcomes for problem in each.problems]
    failed = bool(problems if strict else errors_in(problems))
    if output is Format.json:
        checks = [{"name": each.name, "status": each.status, "skipped": _reason(each) or None} for each in outcomes]
        findings = [{"check": each.name, **problem_json(problem)} for each in outcomes for problem in each.problems]
        print_json({"ok": not failed, "checks": checks, "findings": findings})
    else:
        alike: dict[tuple[str, str], list[str]] = {}
        for each in sorted(outcomes, key=lambda each: _STATUSES.index(each.status)):
            alike.setdefault((each.status, _reason(each)), []).append(each.name)
        for (status, reason), names in alike.items():
            row = f"{status:<8} {', '.join(names)}" + (f": {reason}" if reason else "")
            colour = {"error": "red", "warning": "yellow"}.get(status)
            print(terminal.paint(terminal.wrapped(row, sys.stdout, " " * 9), sys.stdout, colour))
        for problem in problems:
            print(f"\n{problem_text(problem)}")
    if failed:
        raise typer.Exit(PreflightError.exit_code)


def _examine(given: Path | None, within: timedelta) -> list[Outcome]:
    from joinctl.doctor import kubeconfigs
    from joinctl.doctor.in_cluster import ClusterExamination
    from joinctl.doctor.on_host import HostExamination
    from joinctl.machine import Machine

    host = HostExamination(machine := Machine())
    kubeconfig = kubeconfigs.chosen(machine, given, machine.layout.kubeconfig("kubelet"))
    cluster = ClusterExamination(machine, host.installed, kubeconfig)
    if not kubeconfig and not (host.is_node and os.geteuid() == 0):
        fix = "run it as root on a node, or give --kubeconfig"
        raise InputError(Problem(code="InvalidKubeconfig", cause="there is nothing here to examine", fix=fix))
    checks: dict[str, Check] = {
        "machine": host.machine,
        "kubelet": host.kubelet,
        "static-pods": host.static_pods,
        "loaded-files": host.loaded,
        "disks": host.disks,
        "api-server": cluster.connect,
        "stored-data": host.own_api_server,
        "certificates": lambda: host.certificates(Path(cluster.configuration.certificates_dir), within, kubeconfig),
        "etcd": lambda: cluster.etcd_members(host.installed.etcd, host.installed.name),
        "shared-config": cluster.shared_config,
        "applied-config": cluster.followers,
        "endpoint": cluster.endpoint,
        "rotation": cluster.rotation,
        "kubelet-certificates": cluster.kubelet_certificates,
        "versions": cluster.upgrade,
        "nodes": cluster.node_states,
        "control-planes": cluster.control_planes,
        "enforcement": cluster.enforced,
        "control-plane-pods": cluster.control_plane_pods,
        "leaders": cluster.elections,
        "components": lambda: cluster.crashing(host.reported_pods),
        "daemonsets": cluster.daemon_sets,
    }
    return [outcome(name, check) for name, check in checks.items()]


def _reason(skipped: Outcome) -> str:
    return events.masked(skipped.skipped)
