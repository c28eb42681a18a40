"""`joinctl upgrade`."""

from functools import partial

import typer

from joinctl.change.decide.upgrade import Upgrade, UpgradeRequest
from joinctl.cli import upgrade_preview, workflow
from joinctl.cli.arguments import command_of
from joinctl.cli.upgrade_flags import UpgradeApplyFlags, UpgradeNodeFlags, no_version
from joinctl.machine import Machine
from joinctl.phases.change.run import ChangeWorkflow
from joinctl.phases.upgrade import UPGRADE_APPLY, UPGRADE_NODE
from joinctl.phases.upgrade.preflight import UpgradeRun

app = typer.Typer(rich_markup_mode=None)

_APPLY = (
    "Take this control plane, and with it the cluster, to VERSION. The node keeps its patches, taints, labels and "
    "kubelet settings. If a component does not come up, all of them go back."
)
_NODE = (
    "Take this control plane or worker to the cluster's version, in the same way. With --dry-run it takes a VERSION "
    "that the cluster does not have yet."
)


def _upgrade(phases: ChangeWorkflow[UpgradeRequest, Upgrade], flags: UpgradeNodeFlags, machine: Machine) -> None:
    def prepare() -> UpgradeRun:
        is_first, (phase, words) = phases is UPGRADE_APPLY, workflow.split_words(phases, flags.words)
        workflow.refuse_extra(phases, words[is_first or flags.dry_run :])
        target = flags.target(words)
        if is_first and not (target or phase):
            raise no_version()
        return flags.upgrade(phases, workflow.select(phases, flags, flags.asked.skip_phases), machine, target)

    workflow.execute(phases, flags, machine, prepare)


app.command("plan")(upgrade_preview.plan)
app.command("diff")(upgrade_preview.diff)
app.command("apply")(
    command_of(UpgradeApplyFlags, partial(_upgrade, UPGRADE_APPLY), workflow.describe(UPGRADE_APPLY, _APPLY))
)
app.command("node")(
    command_of(UpgradeNodeFlags, partial(_upgrade, UPGRADE_NODE), workflow.describe(UPGRADE_NODE, _NODE))
)
