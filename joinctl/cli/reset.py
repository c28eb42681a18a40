"""`joinctl reset`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from joinctl.agentless.inventory import Inventory
from joinctl.cli import agentless, output, workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.workflow import WorkflowFlags
from joinctl.config import kinds
from joinctl.config.overrides import Override
from joinctl.engine import events
from joinctl.errors import InputError, Problem, Source
from joinctl.inputs.config_file import read_config
from joinctl.machine import Machine
from joinctl.phases.reset import RESET
from joinctl.phases.reset.run import ResetRun
from joinctl.releases.table import NEWEST
from joinctl.validation.config import check
from joinctl.validation.ignoring import Ignored


@dataclass(frozen=True, kw_only=True)
class ResetFlags(WorkflowFlags):
    cert_dir: Annotated[str | None, typer.Option(help="The folder to empty. Default: /etc/kubernetes/pki.")] = None
    cleanup_tmp_dir: Annotated[bool, typer.Option("--cleanup-tmp-dir", help="Also empty /etc/kubernetes/tmp.")] = False
    data_dir: Annotated[str | None, typer.Option(help="Reset only the agentless control plane in this folder.")] = None
    delete_node: Annotated[bool, typer.Option("--delete-node", help="Also delete this machine's Node.")] = False
    force: Annotated[bool, typer.Option("--force", "-f", help="Do not ask first.")] = False
    kubeconfig: Annotated[Path | None, typer.Option(help="Default: /etc/kubernetes/admin.conf.")] = None

    def overrides(self) -> list[Override]:
        given = {
            "--cert-dir": ("certificatesDir", self.cert_dir),
            "--cleanup-tmp-dir": ("cleanupTmpDir", self.cleanup_tmp_dir),
            "--cri-socket": ("criSocket", self.cri_socket),
            "--dry-run": ("dryRun", self.dry_run),
            "--force": ("force", self.force),
            "--ignore-preflight-errors": ("ignorePreflightErrors", listed(self.ignore_preflight_errors)),
        }
        return [
            Override(kinds.RESET, field, value, flag, append=isinstance(value, list))
            for flag, (field, value) in given.items()
            if value
        ]


def _prepare(flags: ResetFlags, inventory: Inventory | None) -> ResetRun:
    if flags.data_dir:
        names = ("cert_dir", "cleanup_tmp_dir", "cri_socket", "delete_node", "kubeconfig")
        given = {f"--{name.replace('_', '-')}": getattr(flags, name) for name in names}
        agentless.refuse(given, "it is about a node, and a --data-dir holds none", "leave it out")
    workflow.refuse_extra(RESET, workflow.split_words(RESET, flags.words)[1])
    configuration = read_config(flags.config, flags.overrides())
    config = configuration.reset
    selection = workflow.select(RESET, flags, config.skip_phases)
    delete_node = flags.delete_node or (not selection.whole and "delete-node" in selection.chosen)
    run = ResetRun(
        config, selection, Machine(), kubeconfig=flags.kubeconfig, delete_node=delete_node, inventory=inventory
    )
    if inventory:
        inventory.dry_run = config.dry_run
    # A field that is passed over may be a misspelt dryRun, so `all` is no consent to that.
    named = Ignored(name for name in config.ignore_preflight_errors if name.lower() != "all")
    if unknown := named.split(each for each in configuration.problems if each.code.startswith("Unknown"))[0]:
        raise InputError(*unknown)
    run.report.require([*configuration.problems, *check(configuration, "reset", NEWEST)], InputError)
    if flags.config and kinds.RESET not in configuration.kinds:
        cause, fix = f"it has no {kinds.RESET}, so it has no effect", "`joinctl config print reset-defaults` prints one"
        events.warn([Problem(code="IgnoredDocument", cause=cause, fix=fix, source=Source(flags.config))])
    # As in kubeadm, the question belongs to preflight: scripts that run single phases are not asked.
    if "preflight" in selection.chosen and not (config.force or config.dry_run):
        _confirm(run)
    return run


def _confirm(run: ResetRun) -> None:
    if run.inventory:
        output.say(f"This stops the control plane in {run.inventory.home.root}, and deletes its keys and its data.")
    if run.has_node:
        output.say("This takes the machine out of its cluster, and deletes its pods, its keys and any etcd data.")
        for notice in run.notices():
            output.say(notice)
    output.confirm("the reset", "-f")


def _reset(flags: ResetFlags) -> None:
    home = agentless.home_of(flags.data_dir)
    inventory = Inventory(home) if home.data_dir or os.path.lexists(home.state) else None
    try:
        workflow.execute(RESET, flags, Machine(home if home.data_dir else None), lambda: _prepare(flags, inventory))
    finally:
        if inventory:
            inventory.tidy()


command = command_of(ResetFlags, _reset, workflow.describe(RESET, "Take this machine out of its cluster."))
