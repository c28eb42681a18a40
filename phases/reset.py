"""The reset workflow."""

from joinctl.graph import Condition, Phase, Workflow
from joinctl.host import checks
from joinctl.phases import agentless_reset, reset_cleanup, reset_etcd, reset_node
from joinctl.phases.reset_run import ResetRun

NODE = Condition[ResetRun]("on a node", lambda run: run.has_node)
AGENTLESS = Condition[ResetRun]("to a control plane made with --disable-agent", lambda run: run.ledger is not None)


def preflight(run: ResetRun) -> None:
    """Finds out whether the later phases can finish, so that a refusal leaves the node working."""

    def is_planned(phase: str) -> bool:
        return phase in run.chosen or not run.whole

    if run.ledger and is_planned("remove-data"):
        agentless_reset.check_removing(run.ledger)
    if not run.has_node:
        return
    run.require(checks.check_root())
    run.result["node"] = {"name": run.node_name} if run.node_name else None
    leaves = is_planned("remove-etcd-member")
    emptied = [run.member.data_dir] if leaves and run.member else []
    emptied += reset_cleanup.folders(run) if is_planned("cleanup-node") else []
    reset_cleanup.refuse_unsafe(*emptied)
    _ = run.runtime  # Several runtimes are a reason to stop.
    if run.delete_node and is_planned("delete-node"):
        reset_node.check_deleting(run)
    if leaves:
        reset_etcd.check_leaving(run)


RESET = Workflow[ResetRun](
    name="reset",
    phases=(
        Phase(name="preflight", help="Check that the reset can finish.", run=preflight),
        Phase(
            name="stop-processes",
            help="Stop a control plane made with --disable-agent. Run alone, this keeps its data.",
            run=agentless_reset.stop_processes,
            after=("preflight",),
            when=AGENTLESS,
        ),
        Phase(
            name="remove-data",
            help="Remove what init made for such a control plane.",
            run=agentless_reset.remove_data,
            after=("stop-processes",),
            when=AGENTLESS,
        ),
        Phase(
            name="delete-node",
            help="With --delete-node, remove the Node from the cluster.",
            run=reset_node.delete_node,
            after=("remove-data",),
            when=Condition("with --delete-node", lambda run: run.delete_node and run.has_node),
        ),
        Phase(
            name="remove-etcd-member",
            help="Leave etcd, then delete the member's data.",
            run=reset_etcd.remove_etcd_member,
            after=("delete-node",),
            when=NODE,
        ),
        Phase(
            name="cleanup-node",
            help="Stop the kubelet and its pods, and delete the node's files.",
            run=reset_cleanup.cleanup_node,
            after=("remove-etcd-member",),
            when=NODE,
        ),
    ),
)
