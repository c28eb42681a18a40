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
_AHEAD = "As if a control plane had stored the cluster's documents of --config, and `adopt` had run where it is due."


@dataclass(frozen=True, kw_only=True)
class DiffFlags(ApplyFlags):
    """It takes all that apply does, so that one list of arguments serves both."""

    words: Annotated[list[str] | None, typer.Argument(hidden=True)] = None
    dry_run: Annotated[bool, typer.Option("--dry-run", hidden=True)] = False
    skip_phases: Annotated[list[str] | None, typer.Option(hidden=True)] = None
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False
    overwrite: Annotated[bool, typer.Option("--overwrite", hidden=True)] = False
    ahead: Annotated[bool, typer.Option("--ahead", help=_AHEAD)] = False


def _diff(flags: DiffFlags, machine: Machine) -> None:
    workflow.refuse_extra(replace(APPLY, name="diff"), flags.words or [])
    with events.listening(log := Log()):
        preview = replace(flags, dry_run=True, overwrite=True, skip_phases=None)
        run = new_run(preview, machine, move_of(flags, machine), ahead=flags.ahead)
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
