"""The phases of `joinctl reset`."""

from collections.abc import Callable

from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.host import checks
from joinctl.phases.agentless import reset as agentless
from joinctl.phases.reset import cleanup, etcd, node
from joinctl.phases.reset.run import ResetRun

NODE = Condition[ResetRun]("on a node", lambda run: run.has_node)
AGENTLESS = Condition[ResetRun]("to a control plane made with --disable-agent", lambda run: run.inventory is not None)


def _preflight(run: ResetRun) -> None:
    """Asks each later phase whether it can finish, so that a refusal leaves the node working."""
    planned = {phase.name for phase in RESET.phases if phase.applies(run)}
    planned &= run.selection.chosen if run.selection.whole else planned
    if run.has_node:
        run.report.require(checks.check_root())
    for name, check in _CHECKS.items():
        if name in planned:
            check(run)


_CHECKS: dict[str, Callable[[ResetRun], None]] = {
    "remove-data": lambda run: agentless.check_removing(run.agentless),
    "cleanup-node": lambda run: cleanup.check(run.cleanup),
    "delete-node": lambda run: node.check_deleting(run.own_node),
    "remove-etcd-member": lambda run: etcd.check_leaving(run.leaver),
}

RESET = Workflow[ResetRun](
    name="reset",
    phases=(
        Phase(name="preflight", help="Check that the reset can finish.", run=_preflight),
        Phase(
            name="stop-processes",
            help="Stop a control plane made with --disable-agent. Run alone, this keeps its data.",
            run=lambda run: agentless.stop_processes(run.agentless, run.changes),
            after=("preflight",),
            when=AGENTLESS,
        ),
        Phase(
            name="remove-data",
            help="Remove what init made for such a control plane.",
            run=lambda run: agentless.remove_data(run.agentless, run.changes),
            after=("stop-processes",),
            when=AGENTLESS,
        ),
        Phase(
            name="delete-node",
            help="With --delete-node, remove the Node from the cluster.",
            run=lambda run: node.delete_node(run.own_node, run.machine, run.changes),
            after=("remove-data",),
            when=Condition("with --delete-node", lambda run: run.delete_node and run.has_node),
        ),
        Phase(
            name="remove-etcd-member",
            help="Leave etcd, then delete the member's data.",
            run=lambda run: etcd.remove_etcd_member(run.leaver, run.cleanup.runtime),
            after=("delete-node",),
            when=NODE,
        ),
        Phase(
            name="cleanup-node",
            help="Stop the kubelet and its pods, and delete the node's files.",
            run=lambda run: cleanup.cleanup_node(run.cleanup, leaves_etcd="remove-etcd-member" in run.selection.chosen),
            after=("remove-etcd-member",),
            when=NODE,
        ),
    ),
)
