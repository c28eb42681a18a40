"""A node's copy of each rotation, with the stage that it has taken. A control plane's holds both keys, and so keeps
the retired one."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from joinctl.engine import stored
from joinctl.engine.journal_record import JournalRecord
from joinctl.engine.wants import File, Reader
from joinctl.errors import PreflightError, Problem
from joinctl.objects.core import SYSTEM
from joinctl.objects.endpoint import CONFIG_MAP
from joinctl.objects.rotation import AUTHORITIES, KEY, Rotation
from joinctl.pki import checks, keys, sealing
from joinctl.pki.certificates import CATALOG

FOLDER = "rotations"  # In the certificates' folder.


@dataclass(frozen=True)
class Copy:
    """The keys are private ones in PEM; for encryption, the earlier configuration and the new provider."""

    rotation: Rotation
    old: bytes = field(default=b"", repr=False)
    new: bytes = field(default=b"", repr=False)

    @classmethod
    def read(cls, path: Path, read: Reader) -> "Copy | None":
        if (data := read(path)) is None:
            return None
        with stored.opened(data, path, "copy of a rotation", "use the joinctl that wrote it, or move it away") as value:
            return cls(Rotation.parse(value["rotation"]), value["old"].encode(), value["new"].encode())

    @property
    def going(self) -> bytes:
        return self.new if self.rotation.back else self.old

    @property
    def staying(self) -> bytes:
        return self.old if self.rotation.back else self.new

    def file(self, pki: Path) -> File:
        value = {"rotation": vars(self.rotation), "old": self.old.decode(), "new": self.new.decode()}
        return stored.file(path_of(self.rotation, pki), value)

    def sealed(self, pki: Path, read: Reader) -> str:
        content = json.dumps([self.old.decode(), self.new.decode()]).encode()
        return sealing.seal(content, _openers(self.rotation, pki, read), _public(self.rotation))


def path_of(rotation: Rotation, pki: Path) -> Path:
    return pki / FOLDER / f"{rotation.id}.json"


def opened(rotation: Rotation, pki: Path, read: Reader) -> Copy:
    """From this control plane's disk, or at its first stage from the cluster's record."""
    if rotation.is_renewal:
        if not _renews_own(rotation, pki, read):
            cause = (
                f"the certificate in the record is not signed by this control plane's {rotation.subject}, for its key"
            )
            fix = f"if it is forged, remove the key `{KEY}` from the ConfigMap {SYSTEM}/{CONFIG_MAP}"
            raise PreflightError(Problem(code="RotationSealed", cause=cause, fix=fix))
        return Copy(rotation)
    if (own := Copy.read(path_of(rotation, pki), read)) and _public(own.rotation) == _public(rotation):
        return Copy(rotation, own.old, own.new)
    if (content := sealing.unseal(rotation.sealed, _openers(rotation, pki, read), _public(rotation))) is None:
        cause = (
            f"this control plane's {', '.join(rotation.sealed_with)} do not open the new key, or its record is forged"
        )
        fix = f"if another control plane has {path_of(rotation, pki)}, copy it here; or take it back with --abort"
        raise PreflightError(Problem(code="RotationSealed", cause=cause, fix=fix))
    old, new = json.loads(content)
    return Copy(rotation, old.encode(), new.encode())


def among(paths: Iterable[Path], read: Reader) -> list[Copy]:
    """The latest first."""
    own = sorted((path for path in paths if path.parent.name == FOLDER and path.suffix == ".json"), reverse=True)
    return list(filter(None, (Copy.read(path, read) for path in own)))


def in_journal(journal: JournalRecord, read: Reader) -> Copy | None:
    """If that change was a stage of a rotation. The copy is the first file that a stage writes."""
    return next(iter(among((want.path for want in journal.before), read)), None)


def is_a_stage(journal: JournalRecord) -> bool:
    """Also one that was cut short before it had written the copy."""
    return any(want.path.parent.name == FOLDER for want in journal.before)


def pins(found: Iterable[Copy], subjects: Iterable[str] = AUTHORITIES) -> set[str]:
    """Of each CA that the cluster has had in these rotations."""
    own = (each.rotation for each in found if each.rotation.subject in subjects)
    return {
        keys.pin(each) for rotation in own for each in keys.certificates_in(f"{rotation.old}{rotation.new}".encode())
    }


def _renews_own(rotation: Rotation, pki: Path, read: Reader) -> bool:
    """A renewal has no seal. It is vouched for by the CA that it renews."""
    file = pki / f"{CATALOG[rotation.subject].stem}.crt" if rotation.subject in AUTHORITIES else None
    own = keys.certificates_in(read(file) if file else None)[:1]
    named = keys.certificates_in(f"{rotation.old}{rotation.new}".encode())
    return bool(named) and all(checks.descends([each], own) and keys.pin(each) == keys.pin(own[0]) for each in named)


def _openers(rotation: Rotation, pki: Path, read: Reader) -> list[bytes]:
    return [read(pki / name) or b"" for name in rotation.sealed_with]


def _public(rotation: Rotation) -> bytes:
    return json.dumps([rotation.id, rotation.old, rotation.new, rotation.cross_signed]).encode()
