"""What diff, apply, rollback and adopt share: their flags, and the question before a change."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from joinctl.cli import output, terminal, workflow
from joinctl.cli.arguments import listed
from joinctl.cli.node_flags import SpecFlags
from joinctl.cli.workflow import RunFlags
from joinctl.config.kinds import INIT, JOIN
from joinctl.config.load import Configuration, Override, load
from joinctl.drift import showing
from joinctl.drift.pending import Pending
from joinctl.engine.graph import Selection, Workflow
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.machine import Machine
from joinctl.phases.apply.base import ChangeOptions
from joinctl.phases.apply.run import ApplyRun

Kubeconfig = Annotated[Path | None, typer.Option(help="Other credentials than this node's own.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Also replace files that were edited by hand.")]


@dataclass(frozen=True, kw_only=True)
class ChangeFlags(RunFlags):
    yes: Yes = False
    kubeconfig: Kubeconfig = None

    def selection(self, phases: Workflow[Any]) -> Selection:
        workflow.refuse_extra(phases, workflow.split_words(phases, self.words)[1])
        return workflow.select(phases, self, ())

    def nothing_given(self) -> Configuration:
        return load(None, "", [Override(kind, "dryRun", self.dry_run, "--dry-run") for kind in (INIT, JOIN)])

    def ask(self, items: Sequence[Pending], result: Json) -> None:
        """Shows the changes, and raises unless they may be made."""
        result |= showing.as_json(items)
        output.say(terminal.changes(showing.as_text(items), sys.stderr) if items else "There is nothing to change.")
        if not items or self.yes or self.dry_run:
            return
        if not (sys.stdin and sys.stdin.isatty()):
            cause = "there is no terminal to ask on"
            raise JoinctlError(Problem(code="NotConfirmed", cause=cause, fix="add --yes"))
        output.confirm("the change", "--yes")


@dataclass(frozen=True, kw_only=True)
class ApplyFlags(SpecFlags, ChangeFlags):
    overwrite: Overwrite = False
    drop_adopted: Annotated[bool, typer.Option("--drop-adopted", help="Forget the hand edits that adopt kept.")] = False

    def overrides(self) -> list[Override]:
        """For both kinds, since it is the node that knows which of them is about it."""
        joining = self.shared_overrides(JOIN, "controlPlane.localAPIEndpoint")
        return [*self.shared_overrides(INIT, "localAPIEndpoint"), *joining]

    def new_run(self, selection: Selection, machine: Machine) -> ApplyRun:
        configuration, kubelet_flags = self.read()
        options = ChangeOptions(
            kubeconfig=self.kubeconfig, overwrite=self.overwrite, drop_adopted=self.drop_adopted, confirm=self.ask
        )
        ignored = listed(self.ignore_preflight_errors)
        return ApplyRun(
            "apply", configuration, selection, machine, options, kubelet_flags=kubelet_flags, ignored=ignored
        )
