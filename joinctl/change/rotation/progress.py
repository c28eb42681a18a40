"""How far a rotation has got, by the marks on the Nodes, and what is to be run next."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from joinctl.change import stages
from joinctl.change.observed import Observed
from joinctl.change.stages import Stage
from joinctl.config.control_plane import API_SERVER
from joinctl.engine.wants import Json
from joinctl.errors import Problem, TrustError
from joinctl.kubelet.node import is_reporting
from joinctl.objects.endpoint import CONFIG_MAP
from joinctl.objects.rotation import ENCRYPTION, Rotation


@dataclass(frozen=True)
class Standing:
    rotation: Rotation
    pending: tuple[str, ...]  # The nodes that must run `apply`, control planes first.
    away: tuple[str, ...]  # Workers whose kubelet is silent. They hold nothing up.

    @property
    def stage(self) -> Stage:
        """No node has a part in the rewrite, so it is due once all write with the new key."""
        own = stage_of(self.rotation)
        return stages.REWRITE if own is stages.WRITE and not self.pending else own

    @property
    def awaits_finish(self) -> bool:
        """Whether everything signs with the key that stays, and the other is still trusted."""
        table = table_of(self.rotation)
        return self.rotation.subject != ENCRYPTION and not self.pending and table[-2:-1] == (self.stage,)

    @property
    def command(self) -> str:
        """That which takes the rotation further."""
        rotation = self.rotation
        words = f"certs {'renew' if rotation.is_renewal else 'rotate'} {rotation.subject}"
        if rotation.subject == ENCRYPTION:
            words = f"encryption {'rotate' if rotation.old else 'enable'}"
        elif self.awaits_finish or (rotation.stage == stages.DROP.name and not rotation.back):
            return f"joinctl {words} --finish"
        return f"joinctl {words}{' --abort' * rotation.back}"

    def problem(self) -> Problem:
        cause = f"{title(self.rotation)} is at {stages.place(self.stage, table_of(self.rotation))}"
        fix = f"run `{self.command}` on a control plane"
        if self.pending:
            fix = f"{stages.apply_on(self.pending)}; then {fix}"
        elif self.awaits_finish:
            cause += f", and the {'new' if self.rotation.back else 'old'} key is still trusted"
        return Problem(code="RotationUnfinished", cause=cause, fix=fix, warning=True)

    def as_json(self) -> Json:
        return {
            "done": self.awaits_finish,
            "stage": self.stage.name,
            "pending": list(self.pending),
            "away": list(self.away),
            "next": self.command,
        }


FINISHED: Json = {"done": True, "stage": None, "pending": [], "away": [], "next": None}


def title(rotation: Rotation) -> str:
    what = f"the {'renewal' if rotation.is_renewal else 'rotation'} of {rotation.subject}"
    if rotation.subject == ENCRYPTION:
        what = "the rotation of the encryption key" if rotation.old else "the change to encryption at rest"
    return f"the way back from {what}" if rotation.back else what


def table_of(rotation: Rotation) -> tuple[Stage, ...]:
    return stages.of_key(rotation.subject, is_renewal=rotation.is_renewal)


def stage_of(rotation: Rotation) -> Stage:
    return next(stage for stage in table_of(rotation) if stage.name == rotation.stage)


def is_last(rotation: Rotation) -> bool:
    return stage_of(rotation) is table_of(rotation)[-1]


def of(rotation: Rotation, nodes: Sequence[Json], control_planes: Collection[str]) -> Standing:
    late = {node["metadata"]["name"]: node for node in nodes if not rotation.is_reached_by(node)}
    is_for_workers = rotation.subject == "ca" and stage_of(rotation) is not stages.SIGN
    workers = sorted(late.keys() - control_planes) if is_for_workers else []
    pending = (*sorted(late.keys() & control_planes), *(name for name in workers if is_reporting(late[name])))
    return Standing(rotation, pending, tuple(name for name in workers if not is_reporting(late[name])))


def standing(observed: Observed, rotation: Rotation) -> Standing:
    return of(rotation, observed.ask.nodes(), observed.ask.running_versions(False)[API_SERVER].keys())


def stored(observed: Observed) -> Rotation | None:
    """Until there has been one, no role lets a kubelet ask."""
    with suppress(TrustError):
        return Rotation.of(observed.config_map(CONFIG_MAP))
    return None


def in_the_way(rotation: Rotation | None, of_what: str) -> list[Problem]:
    """For a job that would copy or remake a control plane's keys. A renewal changes none."""
    if not rotation or rotation.is_renewal:
        return []
    cause = f"{of_what} has to wait until {title(rotation)} is over"
    return [
        Problem(code="RotationUnfinished", cause=cause, fix="`joinctl status` on a control plane says what is next")
    ]
