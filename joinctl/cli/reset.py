"""`joinctl reset`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from joinctl import events
from joinctl.cli import output, workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.workflow import Selection, WorkflowFlags
from joinctl.config import kinds
from joinctl.config.overrides import Override
from joinctl.errors import InputError, JoinctlError, Problem, Source
from joinctl.host.config_file import read_config
from joinctl.phases.reset import RESET
from joinctl.phases.reset_run import ResetRun
from joinctl.validation.config import check
from joinctl.versions import NEWEST


@dataclass(frozen=True, kw_only=True)
class ResetFlags(WorkflowFlags):
    cert_dir: Annotated[str | None, typer.Option(help="The folder to empty. Default: /etc/kubernetes/pki.")] = None
    cleanup_tmp_dir: Annotated[bool, typer.Option("--cleanup-tmp-dir", help="Also empty /etc/kubernetes/tmp.")] = False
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


def _prepare(flags: ResetFlags) -> tuple[ResetRun, Selection]:
    workflow.refuse_extra(RESET, workflow.split_words(RESET, flags.words)[1])
    configuration = read_config(flags.config, flags.overrides())
    config = configuration.reset
    selection = workflow.select(RESET, flags, config.skip_phases)
    run = ResetRun(
        config,
        kubeconfig=flags.kubeconfig,
        delete_node=flags.delete_node or (not selection.whole and "delete-node" in selection.chosen),
        chosen=selection.chosen,
        whole=selection.whole,
    )
    run.require([*configuration.problems, *check(configuration, "reset", NEWEST)], InputError)
    if flags.config and kinds.RESET not in configuration.kinds:
        cause, fix = f"it has no {kinds.RESET}, so it has no effect", "`joinctl config print reset-defaults` prints one"
        events.warn([Problem(code="IgnoredDocument", cause=cause, fix=fix, source=Source(flags.config))])
    # As in kubeadm, the question belongs to preflight: scripts that run single phases are not asked.
    if "preflight" in selection.chosen and not (config.force or config.dry_run):
        _confirm()
    return run, selection


def _confirm() -> None:
    output.say("This takes the machine out of its cluster, and deletes its pods, its keys and any etcd data.")
    output.say("Go on? [y/N]")
    answer = sys.stdin.readline() if sys.stdin else ""
    if answer.strip().lower() not in ("y", "yes"):
        raise JoinctlError(Problem(code="NotConfirmed", cause="the reset was not confirmed", fix="answer y, or add -f"))


def _reset(flags: ResetFlags) -> None:
    workflow.execute(RESET, flags, lambda: _prepare(flags))


command = command_of(ResetFlags, _reset, workflow.describe(RESET, "Take this machine out of its cluster."))
