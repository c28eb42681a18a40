"""`joinctl etcd restore` and `joinctl etcd recover`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from joinctl.cli import output, workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.node_flags import SpecFlags, Text, Texts
from joinctl.cli.output import Format, Output
from joinctl.config.kinds import INIT
from joinctl.config.layout import Layout
from joinctl.config.load import Override
from joinctl.engine import unfinished
from joinctl.engine.graph import Workflow
from joinctl.errors import InputError, Problem, Source
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine

_OF_NEW_MACHINE = ("apiserver_advertise_address", "cri_socket", "node_ip", "node_name", "patches", "provider_id")


class _NodeFlags(SpecFlags):
    def overrides(self) -> list[Override]:
        return self.shared_overrides(INIT, "localAPIEndpoint")


@dataclass(frozen=True, kw_only=True)
class RecoverFlags:
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be lost, and change nothing.")] = False
    ignore_preflight_errors: Annotated[Texts, typer.Option(help="Checks whose errors only warn, or `all`.")] = None
    output: Output = Format.text

    def ask(self, lost: Sequence[str]) -> None:
        if lost:
            output.say("This control plane becomes etcd's only member. Any data here is moved aside. Lost will be:")
            output.say("\n".join(f"  - {line}" for line in lost), indent="    ")
        if lost and not (self.yes or self.dry_run):
            output.confirm("the loss", "--yes", needs_terminal=True)

    def execute(self, phases: Workflow[Any], kind: type[Any], node: dict[str, Any], *more: Path) -> None:
        from joinctl.phases.init.options import InitOptions
        from joinctl.phases.init.run import InitRun

        flags, machine = _NodeFlags(dry_run=self.dry_run, output=self.output, **node), Machine()

        def prepare() -> Any:
            configuration, kubelet_flags = flags.read()
            given = {
                "kubelet_flags": kubelet_flags,
                "ignored": listed(self.ignore_preflight_errors),
                "command": phases.name,
            }
            init = InitRun(configuration, workflow.select(phases, flags, ()), machine, options=InitOptions(), **given)
            return kind(init, self.ask, *more)

        workflow.execute(phases, flags, machine, prepare)


@dataclass(frozen=True, kw_only=True)
class RestoreFlags(RecoverFlags):
    file: Annotated[Path, typer.Argument(metavar="FILE", show_default=False)]
    apiserver_advertise_address: Annotated[
        Text, typer.Option(help="On a new machine: its address. Default: that of the default route.")
    ] = None
    cri_socket: Annotated[Text, typer.Option(help="On a new machine: the runtime's socket. Default: detected.")] = None
    node_ip: Annotated[Text, typer.Option(help="On a new machine: the kubelet's address, or a template.")] = None
    node_name: Annotated[Text, typer.Option(help="On a new machine: the Node's name. Default: the host name.")] = None
    patches: Annotated[Text, typer.Option(help="On a new machine: patches in place of the archive's.")] = None
    provider_id: Annotated[Text, typer.Option(help="On a new machine: a provider ID, a template, or auto.")] = None


def _recover(flags: RecoverFlags) -> None:
    from joinctl.phases.etcd import RECOVERY
    from joinctl.phases.etcd.recover import RecoverRun

    flags.execute(RECOVERY, RecoverRun, {})


def _restore(flags: RestoreFlags) -> None:
    from joinctl.phases.etcd import REBUILDING, RESTORATION
    from joinctl.phases.etcd.rebuild import RebuildRun
    from joinctl.phases.etcd.restore import RestoreRun

    layout, node = Layout(), {name: value for name in _OF_NEW_MACHINE if (value := getattr(flags, name))}
    if (
        unfinished.read(layout.unfinished, Machine().disk, forgiving=True).get("newMachine")
        or not read_installed(Machine()).is_node
    ):
        flags.execute(REBUILDING, RebuildRun, node, flags.file.absolute())
    elif node:
        cause, source = "it is for a new machine, and this one is set up", Source(f"--{min(node).replace('_', '-')}")
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix="leave it out", source=source))
    else:
        flags.execute(RESTORATION, RestoreRun, {}, flags.file.absolute())


recover = command_of(RecoverFlags, _recover, "Make this member a cluster of one, when the quorum is lost for good.")
restore = command_of(
    RestoreFlags,
    _restore,
    "Make this control plane the only member, with a snapshot's data. An archive also sets up an empty machine.",
)
