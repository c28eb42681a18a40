"""What is asked of a running node, and the change that follows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from joinctl.change.deltas import Delta
from joinctl.change.observed import Observed
from joinctl.change.pending import Pending
from joinctl.config.control_plane import PODS
from joinctl.config.load import Configuration
from joinctl.config.model import Timeouts
from joinctl.engine.journal_record import Notes
from joinctl.engine.wants import Json, Want
from joinctl.errors import JoinctlError, Problem
from joinctl.kubelet.flags import Flag
from joinctl.node.plan import KUBELET
from joinctl.node.spec import Workflow
from joinctl.patching import PatchSet
from joinctl.validation.review import Review

ORDER = (*PODS, KUBELET)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The flags, --config and --patches."""

    given: Configuration = field(default_factory=Configuration)
    workflow: Workflow = "join"  # Which of the file's documents is about this node.
    kubelet_flags: tuple[Flag, ...] = ()
    patches: PatchSet = field(default_factory=PatchSet)
    ignored: tuple[str, ...] = ()
    overwrite: bool = False


@dataclass(frozen=True)
class Step:
    """One component's new files."""

    component: str
    wants: tuple[Want, ...] = ()
    restart: bool = False


@dataclass(frozen=True, kw_only=True)
class Change:
    pending: tuple[Pending, ...] = ()  # What the operator is shown.
    steps: tuple[Step, ...] = ()
    objects: tuple[Delta, ...] = ()
    timeouts: Timeouts
    result: Json = field(default_factory=dict)  # Its part of the command's JSON result.

    def step(self, component: str) -> Step | None:
        return next((step for step in self.steps if step.component == component), None)

    @property
    def restarts(self) -> list[str]:
        return [step.component for step in self.steps if step.restart]


R = TypeVar("R", bound=Request)
C = TypeVar("C", bound=Change)


@dataclass(frozen=True)
class Decision(Generic[C]):
    """With any refusal the change may not be made. It is None if it could not even be worked out."""

    change: C | None
    remarks: tuple[str | Problem, ...]
    refusals: tuple[JoinctlError, ...]

    def allowed(self) -> C:
        if self.refusals or self.change is None:
            raise self.refusals[0]
        return self.change


def decision(work: Callable[[Observed, R, Review], C]) -> Callable[[Observed, R], Decision[C]]:
    """Makes a function that neither raises nor prints: all that `work` finds is in its value."""

    def decide(observed: Observed, request: R) -> Decision[C]:
        review, change = Review(request.ignored), None
        try:
            change = work(observed, request, review)
        except JoinctlError as error:
            review.refusals.append(error)
        return Decision(change, tuple(review.remarks), tuple(review.refusals))

    return decide


def steps_of(pending: Iterable[Pending], notes: Notes) -> tuple[Step, ...]:
    """In the order of restarting, extra pods last. One that a killed run had begun is there too, with its rest."""
    listed = list(pending)
    names = (*ORDER, *(each.part for each in listed), *(step.component for step in notes.steps or ()))
    own = {name: [each for each in listed if each.part == name] for name in names}
    return tuple(
        Step(name, tuple(want for each in found for want in each.wants), any(each.restarts for each in found))
        for name, found in own.items()
        if found or notes.begun(name)
    )
