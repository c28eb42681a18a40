"""Phases and the graph that they form. Nothing here knows of Kubernetes."""

import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Generic, TypeVar

from joinctl.errors import InputError, Problem, Source

C = TypeVar("C")
C_contra = TypeVar("C_contra", contravariant=True)


@dataclass(frozen=True)
class Condition(Generic[C_contra]):
    text: str  # Completes "applies ...", such as "on a control plane".
    holds: Callable[[C_contra], bool]


@dataclass(frozen=True, kw_only=True)
class Phase(Generic[C]):
    """One step. `name` may be `group/step`, and `after` names earlier phases or whole groups."""

    name: str
    help: str
    run: Callable[[C], object]
    after: tuple[str, ...] = ()
    when: Condition[C] | None = None

    def applies(self, context: C) -> bool:
        return self.when is None or self.when.holds(context)


def in_turn(*phases: Phase[C]) -> tuple[Phase[C], ...]:
    """Each after the one before it."""
    return (phases[0], *(replace(phase, after=(last.name,)) for last, phase in pairwise(phases)))


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The phases of one run. `whole` is false when they were asked for by name."""

    chosen: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()
    whole: bool = True


@dataclass(frozen=True, kw_only=True)
class Workflow(Generic[C]):
    """Phases in an order that could be run one by one, and other names for them."""

    name: str
    phases: tuple[Phase[C], ...]
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        earlier: set[str] = set()
        for phase in self.phases:
            if phase.name in earlier or not self.needs(phase) <= earlier:
                raise ValueError(f"{self.name}: phase {phase.name} is repeated or comes before one that it needs")
            earlier.add(phase.name)

    def needs(self, phase: Phase[C]) -> frozenset[str]:
        return self.resolve(phase.after)

    def names(self) -> list[str]:
        """Everything that selects phases: their names, their groups and the aliases."""
        own = [*(phase.name for phase in self.phases), *self.aliases]
        return list(dict.fromkeys(name for full in own for name in (full.partition("/")[0], full)))

    def resolve(self, names: Iterable[str], source: Source | None = None) -> frozenset[str]:
        """The phases that `names` stand for. Every unknown name is reported, before anything runs."""
        found = {name: self._matching(name.removesuffix("/all")) for name in names}
        unknown = [self._unknown(name, source) for name, phases in found.items() if not phases]
        if unknown:
            raise InputError(*unknown)
        return frozenset().union(*found.values())

    def _matching(self, name: str) -> set[str]:
        meanings = {**{phase.name: (phase.name,) for phase in self.phases}, **self.aliases}
        return {real for known, reals in meanings.items() if name in (known, known.partition("/")[0]) for real in reals}

    def _unknown(self, name: str, source: Source | None) -> Problem:
        nearest = difflib.get_close_matches(name, self.names(), n=1)
        fix = f"did you mean {nearest[0]}?" if nearest else f"`joinctl {self.name} --help` lists the phases"
        return Problem(code="UnknownPhase", cause=f"{self.name} has no phase {name!r}", fix=fix, source=source)
