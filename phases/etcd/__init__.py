"""The phases of `joinctl etcd restore` and `joinctl etcd recover`. None can be run alone or left out."""

from dataclasses import replace
from typing import Any

from joinctl.engine.graph import Condition, Phase, Workflow, in_turn
from joinctl.phases.etcd.rebuild import RebuildRun
from joinctl.phases.etcd.recover import RecoverRun
from joinctl.phases.etcd.restore import RestoreRun
from joinctl.phases.etcd.run import RECOVER, RESTORE, SoleMemberRun
from joinctl.phases.init import INIT
from joinctl.phases.init.run import InitRun

_FIRST_TRY = Condition[SoleMemberRun](
    "unless a run that was cut short has made the data", lambda run: not run.is_resumed
)
_TO_MOVE = Condition[SoleMemberRun]("unless the new data is in place", lambda run: not run.swap.is_exchanged)
_CAN_START = Condition[SoleMemberRun]("unless the address has changed", lambda run: not run.installed.lost_address)
_STARTING = ("certs", "kubeconfig", "etcd", "control-plane", "kubelet-config", "register", "wait-control-plane")
_REGISTERING = ("complete-node", "mark-control-plane", "kubelet-wait-bootstrap", "kubelet-finalize", "wait-static-pods")


def _of_init(chosen: tuple[str, ...], *, after: Phase[Any]) -> tuple[Phase[Any], ...]:
    names = INIT.resolve(chosen)

    def held(phase: Phase[InitRun]) -> Phase[RebuildRun]:
        when = Condition[RebuildRun](phase.when.text, lambda run: phase.applies(run.init)) if phase.when else None
        earlier = (after.name, *sorted(INIT.needs(phase) & names))
        return Phase(name=phase.name, help=phase.help, run=lambda run: phase.run(run.init), after=earlier, when=when)

    return tuple(held(phase) for phase in INIT.phases if phase.name in names)


_BEGIN = Phase[Any](name="begin", help="Pull images and stop the kubelet", run=lambda run: run.begin(), when=_FIRST_TRY)
_STOP = Phase[Any](name="stop", help="Stop the control plane", run=lambda run: run.swap.stop_pods(), when=_TO_MOVE)
_DATA = Phase[Any](name="data", help="Make the new data", run=lambda run: run.make_data(), when=_FIRST_TRY)
_FILES = Phase[Any](name="files", help="Write the archive's files where missing", run=lambda run: run.write_files())
_SWAP = Phase[Any](name="swap", help="Move the old data aside, and the new in", run=lambda run: run.commit())
_START = Phase[Any](name="start", help="Start the control plane", run=lambda run: run.init.kubelet.restart())
_WAIT = Phase[Any](name="wait-control-plane", help="Wait until it serves", run=lambda run: run.wait(), when=_CAN_START)
_OLD_NODE = Phase[Any](
    name="old-node", help="Delete a dead machine's Node of this name", run=RebuildRun.replace_node, after=(_WAIT.name,)
)
_KEYS = Phase[Any](
    name="keys",
    help="Have the cluster's objects agree with this machine's keys",
    run=RestoreRun.reconcile,
    when=_CAN_START,
)

RECOVERY = Workflow[RecoverRun](name=RECOVER, phases=in_turn(_BEGIN, _STOP, _DATA, _SWAP, _START, _WAIT))
RESTORATION = Workflow[RestoreRun](
    name=RESTORE, phases=in_turn(_BEGIN, _DATA, _FILES, _STOP, _SWAP, _START, _WAIT, _KEYS)
)
REBUILDING = Workflow[RebuildRun](
    name=RESTORE,
    phases=(
        *in_turn(_BEGIN, _DATA, _STOP, _SWAP, _FILES),
        *_of_init(_STARTING, after=_FILES),
        replace(_KEYS, after=(_WAIT.name,), when=None),
        _OLD_NODE,
        *_of_init(_REGISTERING, after=_OLD_NODE),
    ),
)
