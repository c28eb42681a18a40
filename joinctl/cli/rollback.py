"""`joinctl rollback`."""

from dataclasses import dataclass

from joinctl.cli import workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.changing import ChangeFlags, Overwrite
from joinctl.machine import Machine
from joinctl.phases.apply.base import ChangeOptions
from joinctl.phases.apply.rollback import ROLLBACK, RollbackRun

_SUMMARY = "Return this node to where it was before the last apply or renewal. This needs no API server."


@dataclass(frozen=True, kw_only=True)
class RollbackFlags(ChangeFlags):
    overwrite: Overwrite = False


def _rollback(flags: RollbackFlags, machine: Machine) -> None:
    def prepare() -> RollbackRun:
        options = ChangeOptions(kubeconfig=flags.kubeconfig, overwrite=flags.overwrite, confirm=flags.ask)
        ignored = listed(flags.ignore_preflight_errors)
        return RollbackRun(
            "rollback", flags.nothing_given(), flags.selection(ROLLBACK), machine, options, ignored=ignored
        )

    workflow.execute(ROLLBACK, flags, machine, prepare)


command = command_of(RollbackFlags, _rollback, workflow.describe(ROLLBACK, _SUMMARY))
