"""What diff, apply, rollback and adopt share: their flags, and the question before a change."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from joinctl.change import adoption, showing
from joinctl.change.model import C, R
from joinctl.change.pending import Pending
from joinctl.cli import output, terminal, workflow
from joinctl.cli.arguments import listed
from joinctl.cli.node_flags import SpecFlags
from joinctl.cli.workflow import RunFlags
from joinctl.config.kinds import INIT, JOIN
from joinctl.config.load import Configuration, Override, load
from joinctl.engine.wants import Json
from joinctl.inputs.installed import read_installed
from joinctl.inputs.patch_folder import read_patches
from joinctl.kubelet.flags import Flag
from joinctl.machine import Machine
from joinctl.node.spec import settings_of
from joinctl.patching import PatchSet
from joinctl.phases.change.run import ChangeRun, ChangeWorkflow

Kubeconfig = Annotated[Path | None, typer.Option(help="Other credentials than this node's own.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Also replace files that were edited by hand.")]


def asked_of(
    machine: Machine, given: Configuration, ignored: Sequence[str] | None, flags: tuple[Flag, ...] = ()
) -> dict[str, Any]:
    """The fields that every Request has. It is the node that knows which of a file's documents is about it."""
    kind = adoption.workflow_of(read_installed(machine))
    own = settings_of(given, kind)
    patches = read_patches(Path(own.patches.directory)) if own.patches.directory else PatchSet()
    names = (*listed(ignored), *own.node_registration.ignore_preflight_errors)
    return {"given": given, "workflow": kind, "kubelet_flags": flags, "patches": patches, "ignored": names}


@dataclass(frozen=True, kw_only=True)
class ChangeFlags(RunFlags):
    yes: Yes = False
    kubeconfig: Kubeconfig = None

    def new_run(self, phases: ChangeWorkflow[R, C], request: R, machine: Machine) -> ChangeRun[R, C]:
        workflow.refuse_extra(phases, workflow.split_words(phases, self.words)[1])
        return ChangeRun(phases, request, workflow.select(phases, self, ()), machine, self.kubeconfig, self.ask)

    def bare(self, machine: Machine) -> dict[str, Any]:
        """For a command that takes no configuration."""
        given = load(None, "", [Override(kind, "dryRun", self.dry_run, "--dry-run") for kind in (INIT, JOIN)])
        return asked_of(machine, given, self.ignore_preflight_errors)

    def ask(self, items: Sequence[Pending], result: Json) -> None:
        """Shows the changes, and raises unless they may be made."""
        result |= showing.as_json(items)
        output.say(terminal.changes(showing.as_text(items), sys.stderr) if items else "There is nothing to change.")
        if items and not (self.yes or self.dry_run):
            output.confirm("the change", "--yes", needs_terminal=True)


@dataclass(frozen=True, kw_only=True)
class ApplyFlags(SpecFlags, ChangeFlags):
    overwrite: Overwrite = False
    drop_adopted: Annotated[bool, typer.Option("--drop-adopted", help="Forget the hand edits that adopt kept.")] = False

    def overrides(self) -> list[Override]:
        """For both kinds, since it is the node that knows which of them is about it."""
        joining = self.shared_overrides(JOIN, "controlPlane.localAPIEndpoint")
        return [*self.shared_overrides(INIT, "localAPIEndpoint"), *joining]
