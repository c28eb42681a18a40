"""A rotation of a key, as the cluster stores it: the stage that is wanted, and which nodes have reached that."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from joinctl.engine import stored
from joinctl.engine.wants import Json
from joinctl.objects.endpoint import entry

KEY, ANNOTATION = "rotation", "joinctl/rotation"
ENCRYPTION, SERVICE_ACCOUNT = "encryption", "sa"
AUTHORITIES = ("ca", "etcd-ca", "front-proxy-ca")
_FORMAT = "v1:"


@dataclass(frozen=True, kw_only=True)
class Rotation:
    """Any node may read it, so it holds no private key in the clear. To go `back`, old and new change places."""

    subject: str  # A CA's name, `sa` or `encryption`.
    begun: str  # Such as 20270101T120000Z.
    stage: str
    old: str  # A CA's certificate, a public key, or an encryption key's name. Empty if nothing was encrypted.
    new: str
    back: bool = False
    cross_signed: str = ""  # The new CA's key, certified by the old CA.
    since: str = ""  # A pod that is older may know only the key that goes.
    sealed: str = field(default="", repr=False)
    sealed_with: tuple[str, ...] = ()  # The keys, in the certificates' folder, that open it.

    @classmethod
    def of(cls, config_map: Json | None) -> "Rotation | None":
        return entry(config_map, KEY, "record of a rotation", cls.parse)

    @classmethod
    def parse(cls, value: Json) -> "Rotation":
        """The subject and the time name a file, so they are checked."""
        texts = ("subject", "begun", "stage", "old", "new", "cross_signed", "since", "sealed")
        found = cls(
            **{name: str(value[name]) for name in texts},
            back=bool(value["back"]),
            sealed_with=tuple(map(str, value["sealed_with"])),
        )
        if found.subject not in (*AUTHORITIES, SERVICE_ACCOUNT, ENCRYPTION) or not re.fullmatch(r"\w+", found.begun):
            raise ValueError(found.subject)
        return found

    @property
    def text(self) -> str:
        return stored.file(Path(), vars(self)).content.decode()

    @property
    def id(self) -> str:
        return f"{self.begun}-{self.subject}"

    @property
    def is_renewal(self) -> bool:
        """A CA gets a new end date, and keeps its key."""
        return not self.sealed

    @property
    def going(self) -> str:
        return self.new if self.back else self.old

    @property
    def staying(self) -> str:
        return self.old if self.back else self.new

    @property
    def mark(self) -> dict[str, str]:
        """For a Node that has reached this stage."""
        return {ANNOTATION: f"{_FORMAT}{self.id}:{self.stage}{':back' * self.back}"}

    def is_reached_by(self, node: Json) -> bool:
        return self.mark.items() <= (node["metadata"].get("annotations") or {}).items()
