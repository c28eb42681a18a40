"""`joinctl diff`."""

import sys
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from joinctl.change import showing
from joinctl.cli import output, terminal, workflow
from joinctl.cli.apply import move_of, new_run
from joinctl.cli.arguments import command_of
from joinctl.cli.changing import ApplyFlags
from joinctl.cli.result import Log
from joinctl.engine import events
from joinctl.machine import Machine
from joinctl.phases.apply import APPLY

DIFFERS = 6


@dataclass(frozen=True, kw_only=True)
class DiffFlags(ApplyFlags):
    """It takes all that apply does, so that one list of arguments serves both."""

    words: Annotated[list[str] | None, typer.Argument(hidden=True)] = None
    dry_run: Annotated[bool, typer.Option("--dry-run", hidden=True)] = False
    skip_phases: Annotated[list[str] | None, typer.Option(hidden=True)] = None
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False
    overwrite: Annotated[bool, typer.Option("--overwrite", hidden=True)] = False


def _diff(flags: DiffFlags, machine: Machine) -> None:
    workflow.refuse_extra(replace(APPLY, name="diff"), flags.words or [])
    with events.listening(log := Log()):
        run = new_run(replace(flags, dry_run=True, overwrite=True, skip_phases=None), machine, move_of(flags, machine))
        items = run.examine().allowed().pending
    if flags.output is output.Format.json:
        output.print_json(
            log.result("diff", run, None, whole=True) | showing.as_json(items) | {"wouldChange": bool(items)}
        )
    elif items:
        print(terminal.changes(showing.as_text(items), sys.stdout))
    if items:
        raise typer.Exit(DIFFERS)


command = command_of(
    DiffFlags,
    _diff,
    "Show what `joinctl apply` would change with the same arguments. With none, show how this node differs from what "
    "it and its cluster remember. Changes nothing. Exits with 6 if there are differences.",
)
