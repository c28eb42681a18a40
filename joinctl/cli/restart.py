"""`joinctl restart`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from joinctl.change.decide.restart import RestartRequest
from joinctl.cli import workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.changing import ChangeFlags
from joinctl.machine import Machine
from joinctl.phases.apply.restart import RESTART, RestartRun

_SUMMARY = "Restart the named components of this node, or all with the kubelet, each once the one before it serves."


@dataclass(frozen=True, kw_only=True)
class RestartFlags(ChangeFlags):
    words: Annotated[list[str] | None, typer.Argument(metavar="[phase NAME] [COMPONENT...]", show_default=False)] = None


def _prepare(flags: RestartFlags, machine: Machine) -> RestartRun:
    components = tuple(listed(workflow.split_words(RESTART, flags.words)[1]))
    request = RestartRequest(**flags.bare(machine), components=components)
    return RestartRun(RESTART, request, workflow.select(RESTART, flags, ()), machine, flags.kubeconfig, flags.ask)


def _restart(flags: RestartFlags, machine: Machine) -> None:
    workflow.execute(RESTART, flags, machine, lambda: _prepare(flags, machine))


command = command_of(RestartFlags, _restart, workflow.describe(RESTART, _SUMMARY))
