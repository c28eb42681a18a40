"""`joinctl adopt`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from joinctl.change.decide.adopt import AdoptRequest
from joinctl.cli import workflow
from joinctl.cli.arguments import command_of
from joinctl.cli.changing import ChangeFlags
from joinctl.machine import Machine
from joinctl.phases.apply.adopt import ADOPT, AdoptRun

_SUMMARY = "Have this node remember what it is now, hand edits included, so that apply keeps them. Restarts nothing."


@dataclass(frozen=True, kw_only=True)
class AdoptFlags(ChangeFlags):
    write_patches: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write the edits there.")] = None
    write_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the cluster's settings with the shared edits there.")
    ] = None


def _adopt(flags: AdoptFlags, machine: Machine) -> None:
    def prepare() -> AdoptRun:
        folder, file = (path and path.absolute() for path in (flags.write_patches, flags.write_config))
        return flags.new_run(ADOPT, AdoptRequest(**flags.bare(machine), folder=folder, file=file), machine)

    workflow.execute(ADOPT, flags, machine, prepare)


command = command_of(AdoptFlags, _adopt, workflow.describe(ADOPT, _SUMMARY))
