"""`joinctl rollback`."""

from dataclasses import dataclass

from joinctl.change.model import Request
from joinctl.cli import workflow
from joinctl.cli.arguments import command_of
from joinctl.cli.changing import ChangeFlags, Overwrite
from joinctl.machine import Machine
from joinctl.phases.apply.rollback import ROLLBACK

_SUMMARY = "Return this node to where it was before the last apply or renewal. This needs no API server."


@dataclass(frozen=True, kw_only=True)
class RollbackFlags(ChangeFlags):
    overwrite: Overwrite = False


def _rollback(flags: RollbackFlags, machine: Machine) -> None:
    workflow.execute(
        ROLLBACK,
        flags,
        machine,
        lambda: flags.new_run(ROLLBACK, Request(**flags.bare(machine), overwrite=flags.overwrite), machine),
    )


command = command_of(RollbackFlags, _rollback, workflow.describe(ROLLBACK, _SUMMARY))
