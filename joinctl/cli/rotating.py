"""What the commands that replace a key share, and `joinctl certs rotate`."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import typer

from joinctl.cli import workflow
from joinctl.cli.arguments import command_of
from joinctl.cli.changing import ChangeFlags
from joinctl.errors import InputError, Problem
from joinctl.machine import Machine
from joinctl.objects.rotation import AUTHORITIES, SERVICE_ACCOUNT

GOES_ON = (
    "Run it on a control plane. It goes as far as it can, and names the nodes that must run `joinctl apply` before it "
    "is run again."
)
_NAMES = (*AUTHORITIES, SERVICE_ACCOUNT)


@dataclass(frozen=True, kw_only=True)
class StagedFlags(ChangeFlags):
    words: list[str] | None = field(default=None, init=False)  # No stage can be run alone or left out.
    skip_phases: list[str] | None = field(default=None, init=False)
    abort: Annotated[bool, typer.Option("--abort", help="Take it back, if its last stage has not begun.")] = False

    def run(self, name: str, machine: Machine, **asked: Any) -> None:
        from joinctl.change.decide.rotate import RotateRequest
        from joinctl.phases import rotate

        phases = rotate.workflow(name, asked["subject"])
        workflow.execute(
            phases,
            self,
            machine,
            lambda: self.new_run(phases, RotateRequest(**self.bare(machine), abort=self.abort, **asked), machine),
        )


@dataclass(frozen=True, kw_only=True)
class RotateFlags(StagedFlags):
    name: Annotated[str, typer.Argument(metavar="|".join(_NAMES), show_default=False)]
    finish: Annotated[
        bool,
        typer.Option(
            "--finish", help="Once everything signs with the new key, list what would break, and drop the old."
        ),
    ] = False


def _rotate(flags: RotateFlags, machine: Machine) -> None:
    if flags.name not in _NAMES:
        cause, fix = f"{flags.name!r} is not a key that can be rotated", f"name one of {', '.join(_NAMES)}"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=f"{fix}; or see `joinctl certs renew --help`"))
    flags.run("certs rotate", machine, subject=flags.name, job="rotate", finish=flags.finish)


command = command_of(
    RotateFlags,
    _rotate,
    f"Replace a CA or the service-account key, in stages. The old key stays trusted until --finish.\n\n{GOES_ON}",
)
