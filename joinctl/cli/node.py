"""`joinctl node`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import typer

from joinctl.cli import node_info, output, workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.changing import ChangeFlags, Kubeconfig
from joinctl.cli.node_flags import duration
from joinctl.cli.workflow import RunFlags
from joinctl.engine.graph import Workflow
from joinctl.errors import InputError, Problem
from joinctl.kubelet.identity import parse_taint
from joinctl.machine import Machine
from joinctl.phases.node import REMOVE
from joinctl.phases.node.maintenance import DRAIN, TAINT, UNCORDON, MaintenanceRequest, MaintenanceRun
from joinctl.phases.node.run import RemovalRequest, RemovalRun
from joinctl.validation.nodes import check_taints

app = typer.Typer(rich_markup_mode=None)

_REMOVE = "Drain another machine, take out its etcd member and delete its Node. It may be dead."
_DRAIN = "Cordon Nodes and evict their pods, as the PodDisruptionBudgets allow. What pods keep in an emptyDir is lost."
_TAINT = "Add taints to a Node, or remove one as KEY:EFFECT-. A worker's own credentials may not."
Timeout = Annotated[str, typer.Option(metavar="DURATION", help="How long the drain may take.")]


@dataclass(frozen=True, kw_only=True)
class RemoveFlags(ChangeFlags):
    words: Annotated[list[str] | None, typer.Argument(metavar="[phase NAME] NODE", show_default=False)] = None
    timeout: Timeout = "5m"

    def confirm(self, text: str) -> None:
        output.say(text)
        if not (self.yes or self.dry_run):
            output.confirm("the removal", "--yes", needs_terminal=True)


@dataclass(frozen=True, kw_only=True)
class MaintenanceFlags(RunFlags):
    words: Annotated[list[str] | None, typer.Argument(metavar="NODE...", show_default=False)] = None
    kubeconfig: Kubeconfig = None

    def asked(self, words: list[str]) -> dict[str, Any]:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class DrainFlags(MaintenanceFlags):
    timeout: Timeout = "5m"
    reason: Annotated[str, typer.Option(help="What the cordon is for, to be kept on the Node.")] = ""

    def asked(self, words: list[str]) -> dict[str, Any]:
        return {"names": _names(words), "reason": self.reason, "timeout": duration(self.timeout, "--timeout")}


@dataclass(frozen=True, kw_only=True)
class UncordonFlags(MaintenanceFlags):
    reason: Annotated[str, typer.Option(help="Lift only a cordon that `node drain` set for this reason.")] = ""

    def asked(self, words: list[str]) -> dict[str, Any]:
        return {"names": _names(words), "reason": self.reason}


@dataclass(frozen=True, kw_only=True)
class TaintFlags(MaintenanceFlags):
    words: Annotated[list[str] | None, typer.Argument(metavar="NODE KEY[=VALUE]:EFFECT...", show_default=False)] = None

    def asked(self, words: list[str]) -> dict[str, Any]:
        added = [parse_taint(word) for word in words[1:] or [""] if not word.endswith("-")]
        removed = [parse_taint(word[:-1]) for word in words[1:] if word.endswith("-")]
        if problems := [problem for each in (added, removed) for problem in check_taints((it, None) for it in each)]:
            raise InputError(*problems)
        return {"names": _names(words[:1]), "added": added, "removed": removed}


def _names(words: Sequence[str]) -> Sequence[str]:
    if not words or any(not name or set(name) & set(",=!\\/") for name in words):  # These would break a selector.
        cause, fix = "this needs the name of a Node", "`joinctl status` lists the names"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix))
    return words


def _prepare(flags: RemoveFlags, machine: Machine) -> RemovalRun:
    words = workflow.split_words(REMOVE, flags.words)[1]
    workflow.refuse_extra(REMOVE, words[1:])
    request = RemovalRequest(
        name=_names(words)[0],
        timeout=duration(flags.timeout, "--timeout"),
        kubeconfig=flags.kubeconfig,
        dry_run=flags.dry_run,
        ignored=tuple(listed(flags.ignore_preflight_errors)),
    )
    return RemovalRun(request, workflow.select(REMOVE, flags, ()), machine, flags.confirm)


def _remove(flags: RemoveFlags, machine: Machine) -> None:
    workflow.execute(REMOVE, flags, machine, lambda: _prepare(flags, machine))


def _maintain(phases: Workflow[MaintenanceRun], flags: MaintenanceFlags, machine: Machine) -> None:
    def prepare() -> MaintenanceRun:
        request = MaintenanceRequest(
            **flags.asked(workflow.split_words(phases, flags.words)[1]),
            kubeconfig=flags.kubeconfig,
            dry_run=flags.dry_run,
            ignored=tuple(listed(flags.ignore_preflight_errors)),
        )
        return MaintenanceRun(phases.name, request, workflow.select(phases, flags, ()), machine)

    workflow.execute(phases, flags, machine, prepare)


app.command("info")(node_info.command)
app.command("drain")(command_of(DrainFlags, partial(_maintain, DRAIN), workflow.describe(DRAIN, _DRAIN)))
app.command("uncordon")(command_of(UncordonFlags, partial(_maintain, UNCORDON), "Let pods onto Nodes again."))
app.command("taint")(command_of(TaintFlags, partial(_maintain, TAINT), _TAINT))
app.command("remove")(command_of(RemoveFlags, _remove, workflow.describe(REMOVE, _REMOVE)))
