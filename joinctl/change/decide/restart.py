"""`joinctl restart`: the node's present files, and a restart of each component that was named."""

from dataclasses import dataclass

from joinctl.change import drift, guards
from joinctl.change.model import ORDER, Change, Request, Step, decision
from joinctl.change.observed import Observed
from joinctl.change.pending import Pending
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.node import conflicts
from joinctl.node.installed import Installed
from joinctl.node.plan import KUBELET
from joinctl.objects import versions
from joinctl.releases import skew
from joinctl.validation.review import Review


@dataclass(frozen=True, kw_only=True)
class RestartRequest(Request):
    components: tuple[str, ...] = ()  # If there is none, all.


@dataclass(frozen=True, kw_only=True)
class Restart(Change):
    loads_edits: bool  # Whether a file that a flag names was edited, and so may have to be put back.
    is_new_kubelet: bool  # Whether it is of another series than the one that runs, and so replaces the static pods.


def restartable(installed: Installed) -> list[str]:
    """This node's components, in the order of restarting."""
    return [*(name for name in ORDER if name in installed.pods or name == KUBELET), *installed.extra_pods]


@decision
def decide(observed: Observed, request: RestartRequest, review: Review) -> Restart:
    guards.check_node(observed, review)
    notes, known = observed.journal.notes, restartable(observed.installed)
    if notes.is_change and notes.job != "restart":
        raise PreflightError(conflicts.UNFINISHED_CHANGE)
    if unknown := [name for name in request.components if name not in known]:
        cause, fix = f"this node has no component {unknown[0]!r}", f"choose from {', '.join(known)}"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix))
    chosen = [name for name in known if name in (request.components or known) or notes.begun(name)]
    if KUBELET in chosen and observed.ask.stopped_kubelet():  # No pod comes back without it.
        chosen.sort(key=lambda name: name != KUBELET)
    pods = {name: observed.pod(name) for name in chosen if name != KUBELET}
    review.refuse(_broken(observed, name) for name, pod in pods.items() if not pod)
    guards.check_restarts(observed, chosen, pods, review)
    edits = {name: list(drift.not_loaded(observed, name, manifest=False)) for name in chosen}
    has, gets = (
        (versions.of_kubelet(observed.node), observed.ask.kubelet_version()) if KUBELET in chosen else (None, None)
    )
    return Restart(
        is_new_kubelet=bool(has and gets and not skew.same_series(has, gets)),
        steps=tuple(Step(name, restart=True) for name in chosen),
        pending=tuple(each for name in chosen for each in edits[name] or [Pending.of(name, (), name, restarts=True)]),
        loads_edits=notes.is_change or any(edits.values()),
        timeouts=observed.earlier.timeouts,
    )


def _broken(observed: Observed, component: str) -> Problem:
    cause, fix = f"it is no pod, so {component} would not come back", "repair it, or run `joinctl apply --overwrite`"
    return Problem(code="HandEdit", cause=cause, fix=fix, source=Source(str(observed.layout.manifest(component))))
