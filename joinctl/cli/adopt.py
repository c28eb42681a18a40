"""`joinctl adopt`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from joinctl.cli import workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.changing import ChangeFlags
from joinctl.machine import Machine
from joinctl.phases.apply.adopt import ADOPT, AdoptRun
from joinctl.phases.apply.base import ChangeOptions

_SUMMARY = "Have this node remember what it is now, hand edits included, so that apply keeps them. Restarts nothing."


@dataclass(frozen=True, kw_only=True)
class AdoptFlags(ChangeFlags):
    write_patches: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write the edits there.")] = None


def _adopt(flags: AdoptFlags, machine: Machine) -> None:
    def prepare() -> AdoptRun:
        options = ChangeOptions(kubeconfig=flags.kubeconfig, confirm=flags.ask)
        ignored = listed(flags.ignore_preflight_errors)
        run = AdoptRun("adopt", flags.nothing_given(), flags.selection(ADOPT), machine, options, ignored=ignored)
        run.folder = flags.write_patches and flags.write_patches.absolute()
        return run

    workflow.execute(ADOPT, flags, machine, prepare)


command = command_of(AdoptFlags, _adopt, workflow.describe(ADOPT, _SUMMARY))
