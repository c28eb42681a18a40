"""`joinctl apply`."""

from typing import Any

from joinctl.change import address
from joinctl.change.address import Move
from joinctl.change.decide.apply import ApplyRequest
from joinctl.change.decide.move import MoveRequest
from joinctl.cli import workflow
from joinctl.cli.arguments import command_of
from joinctl.cli.changing import ApplyFlags, asked_of
from joinctl.engine.graph import Workflow
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.phases.apply import APPLY
from joinctl.phases.apply.move import MOVE
from joinctl.phases.change.run import ChangeRun

_SUMMARY = (
    "Change this running node, one component at a time, and put the old files back if one does not come up. "
    "Only what data has come to depend on stays, such as an encryption key. "
    "What the arguments leave out stays as the node and its cluster remember it. KEY- removes a label or a taint. "
    "--apiserver-advertise-address, given alone, moves a control plane to that address, also one that is down."
)


def move_of(flags: ApplyFlags, machine: Machine) -> Move | None:
    """With any other change it is an ordinary apply, which refuses another address."""
    sources = (flags.config, flags.patches, flags.drop_adopted, flags.words, flags.skip_phases)
    node = (flags.apiserver_bind_port, flags.node_name, flags.node_ip, flags.node_label, flags.node_taint)
    if not flags.apiserver_advertise_address or any((*sources, *node, flags.provider_id, flags.cloud_provider)):
        return None
    return address.asked(flags.apiserver_advertise_address, read_installed(machine))


def new_run(flags: ApplyFlags, machine: Machine, move: Move | None, *, ahead: bool = False) -> ChangeRun[Any, Any]:
    given, kubelet_flags = flags.read()
    asked = asked_of(machine, given, flags.ignore_preflight_errors, kubelet_flags)
    if move:
        return flags.new_run(MOVE, MoveRequest(**asked, move=move), machine)
    request = ApplyRequest(**asked, overwrite=flags.overwrite, drop_adopted=flags.drop_adopted, ahead=ahead)
    return flags.new_run(APPLY, request, machine)


def _apply(flags: ApplyFlags, machine: Machine) -> None:
    move = move_of(flags, machine)
    phases: Workflow[Any] = MOVE if move else APPLY
    workflow.execute(phases, flags, machine, lambda: new_run(flags, machine, move))


command = command_of(ApplyFlags, _apply, workflow.describe(APPLY, _SUMMARY))
