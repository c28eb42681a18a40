"""`joinctl apply`."""

from joinctl.cli import workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.changing import ApplyFlags
from joinctl.drift import address
from joinctl.drift.address import Move
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.phases.apply import APPLY
from joinctl.phases.apply.base import ChangeOptions
from joinctl.phases.apply.move import MOVE, MoveRun

_SUMMARY = (
    "Change this running node, one component at a time, and put everything back if one does not come up. "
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


def move_run(flags: ApplyFlags, machine: Machine, move: Move) -> MoveRun:
    options, ignored = ChangeOptions(kubeconfig=flags.kubeconfig, confirm=flags.ask), flags.ignore_preflight_errors
    return MoveRun(move, flags.read()[0], flags.selection(MOVE), machine, options, ignored=listed(ignored))


def _apply(flags: ApplyFlags, machine: Machine) -> None:
    if move := move_of(flags, machine):
        workflow.execute(MOVE, flags, machine, lambda: move_run(flags, machine, move))
    else:
        workflow.execute(APPLY, flags, machine, lambda: flags.new_run(flags.selection(APPLY), machine))


command = command_of(ApplyFlags, _apply, workflow.describe(APPLY, _SUMMARY))
