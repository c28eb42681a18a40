"""`joinctl node`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from joinctl.cli import output, workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.changing import ChangeFlags
from joinctl.cli.node_flags import duration
from joinctl.errors import InputError, Problem
from joinctl.machine import Machine
from joinctl.phases.node import REMOVE
from joinctl.phases.node.run import RemovalRequest, RemovalRun

app = typer.Typer(rich_markup_mode=None)

_SUMMARY = "Drain another machine, take out its etcd member and delete its Node. It may be dead."


@dataclass(frozen=True, kw_only=True)
class RemoveFlags(ChangeFlags):
    words: Annotated[list[str] | None, typer.Argument(metavar="[phase NAME] NODE", show_default=False)] = None
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="How long the drain may take.")] = "5m"

    def confirm(self, text: str) -> None:
        output.say(text)
        if not (self.yes or self.dry_run):
            output.confirm("the removal", "--yes", needs_terminal=True)


def _prepare(flags: RemoveFlags, machine: Machine) -> RemovalRun:
    name, *others = workflow.split_words(REMOVE, flags.words)[1] or [""]
    workflow.refuse_extra(REMOVE, others)
    if not name or set(name) & set(",=!\\"):  # These would break the selector that lists its pods.
        cause, fix = "this needs the name of one Node", "`joinctl status` lists the names"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix))
    request = RemovalRequest(
        name=name,
        timeout=duration(flags.timeout, "--timeout"),
        kubeconfig=flags.kubeconfig,
        dry_run=flags.dry_run,
        ignored=tuple(listed(flags.ignore_preflight_errors)),
    )
    return RemovalRun(request, workflow.select(REMOVE, flags, ()), machine, flags.confirm)


def _remove(flags: RemoveFlags, machine: Machine) -> None:
    workflow.execute(REMOVE, flags, machine, lambda: _prepare(flags, machine))


app.command("remove")(command_of(RemoveFlags, _remove, workflow.describe(REMOVE, _SUMMARY)))
