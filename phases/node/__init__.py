"""The phases of `joinctl node remove`."""

from functools import partial

from joinctl.cluster.api import path
from joinctl.engine import events
from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.etcd import removal as etcd_removal
from joinctl.inputs.cluster import connect_etcd
from joinctl.objects import cordon
from joinctl.phases.node.drain import drain
from joinctl.phases.node.run import RemovalRun

_HAS_NODE = Condition[RemovalRun]("if there is a Node", lambda run: bool(run.removal.uid))


def _cordon(run: RemovalRun) -> None:
    name = run.removal.name
    if not cordon.is_cordoned(run.roster.nodes[name]):
        run.changes.act(f"cordon {name}", partial(run.api.patch, path("Node", name), cordon.patch(cordoned=True)))
    if not run.changes.dry_run:
        run.changes.on_failure(lambda: events.note(f"{name} stays cordoned; `kubectl uncordon {name}` undoes that"))


def _drain(run: RemovalRun) -> None:
    name, or_else = run.removal.name, "; or add --skip-phases=drain to delete them with the Node"
    run.changes.act(f"drain {name}", partial(drain, run.api, [name], run.request.timeout, or_else=or_else))


def _remove_members(run: RemovalRun) -> None:
    etcd = connect_etcd(run.machine, run.installed)
    for member in run.removal.members:
        run.lease.check()
        run.changes.act(f"remove {member} from etcd", partial(etcd_removal.remove, etcd, member, run.machine.clock))


def _delete_node(run: RemovalRun) -> None:
    name, uid = run.removal.name, run.removal.uid
    run.changes.act(f"delete the Node {name}", partial(run.api.delete, path("Node", name), uid=uid))


REMOVE = Workflow[RemovalRun](
    name="node remove",
    phases=(
        Phase(name="cordon", help="Keep new pods off the Node", run=_cordon, when=_HAS_NODE),
        Phase(
            name="drain",
            help="Evict its pods as their budgets allow, and wait for their end",
            run=_drain,
            after=("cordon",),
            when=_HAS_NODE,
        ),
        Phase(
            name="lease",
            help="Wait until no other control plane is changing, and check again",
            run=lambda run: run.changes.unless_dry_run(run.take_lease),
            after=("drain",),
            when=Condition("to a control plane", lambda run: run.removal.is_control_plane),
        ),
        Phase(
            name="remove-etcd-member",
            help="Take its member out of etcd, if the others keep their quorum",
            run=_remove_members,
            after=("lease",),
            when=Condition("if it has one", lambda run: bool(run.removal.members)),
        ),
        Phase(
            name="delete-node", help="Delete the Node", run=_delete_node, after=("remove-etcd-member",), when=_HAS_NODE
        ),
    ),
)
