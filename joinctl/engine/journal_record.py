"""What a journal holds: the files as they were before a change, and how far that change has got."""

import base64
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from joinctl.engine import stored
from joinctl.engine.compare import Entry
from joinctl.engine.ownership import Owner
from joinctl.engine.wants import Absent, File, Json, Link, Want


@dataclass(frozen=True, kw_only=True)
class NotedStep:
    """The change of one component. It is noted before it begins."""

    component: str
    paths: tuple[Path, ...] = ()
    named: tuple[Path, ...] = ()  # Those that a flag names, and that the operator has edited.
    restart: bool = False
    dependants: tuple[str, ...] = ()  # The components and probes that have to work again afterwards.
    pod: str = ""  # The UID of the pod that it replaces.
    done: bool = False


class NotedUpgrade(NamedTuple):
    origin: str
    target: str
    first: bool  # Whether it is `upgrade apply`.


@dataclass(frozen=True, kw_only=True)
class Notes:
    """What a command needs, besides the files, to finish or to go back."""

    job: str = ""
    steps: tuple[NotedStep, ...] | None = None  # None for a lone phase, whose journal no other command takes up.
    objects: tuple[tuple[Json, Json], ...] = ()  # Each API object's old and new fields.
    marks: tuple[Json, Json] | None = None  # The same for the Node's annotations of what it has applied.
    after: Mapping[Path, str] = field(default_factory=dict)  # Once it is done, a digest of each file.
    upgrade: NotedUpgrade | None = None
    addresses: tuple[str, ...] = ()  # Of a move: those that it leaves, and last the new one.
    restart: tuple[str, ...] = ()  # Of a renewal without an agent: the processes.

    @property
    def is_change(self) -> bool:
        return self.steps is not None

    def begun(self, component: str) -> NotedStep | None:
        return next((step for step in self.steps or () if step.component == component and not step.done), None)

    def dump(self) -> Json:
        steps = [
            asdict(step) | {key: [*map(str, getattr(step, key))] for key in ("paths", "named")}
            for step in self.steps or ()
        ]
        upgrade = self.upgrade and dict(zip(("from", "to", "first"), self.upgrade, strict=True))
        value = vars(self) | {"after": {str(path): digest for path, digest in self.after.items()}, "upgrade": upgrade}
        return {key: item for key, item in value.items() if item} | ({"steps": steps} if self.is_change else {})

    @classmethod
    def parse(cls, value: Json) -> "Notes":
        marks, upgrade = value.get("marks"), value.get("upgrade")
        return cls(
            job=str(value.get("job", "")),
            steps=tuple(map(_step, value["steps"])) if "steps" in value else None,
            objects=tuple((dict(old), dict(new)) for old, new in value.get("objects", ())),
            marks=marks and (dict(marks[0]), dict(marks[1])),
            after={Path(path): digest for path, digest in value.get("after", {}).items()},
            upgrade=upgrade and NotedUpgrade(upgrade["from"], upgrade["to"], upgrade["first"]),
            addresses=tuple(value.get("addresses", ())),
            restart=tuple(value.get("restart", ())),
        )


@dataclass(frozen=True, kw_only=True)
class JournalRecord:
    before: tuple[Want, ...] = ()  # What puts every file back, the latest change first.
    notes: Notes = field(default_factory=Notes)
    stored: Json = field(default_factory=lambda: {"files": []}, repr=False)  # All that was read, also unknown fields.

    @classmethod
    def parse(cls, data: bytes | None, path: Path) -> "JournalRecord":
        if data is None:
            return cls()
        with stored.opened(data, path, "journal", "use the joinctl that wrote it, or move it away") as value:
            return cls(
                before=tuple(map(_want, reversed(value["files"]))), notes=Notes.parse(value["notes"]), stored=value
            )

    def with_file(self, path: Path, found: Entry, *, is_written: bool) -> "JournalRecord":
        """A file is written through a link, so then it is the target's content that has to come back."""
        link = None if is_written else found.link
        content = None if link or found.content is None else _text(found.content)
        entry: Json = {"path": str(path), "content": content, "mode": found.mode, "link": link and str(link)}
        if owner := found.owner:
            attributes = {name: _text(value) for name, value in owner.attributes.items()}
            entry |= {
                "owner": {"uid": owner.uid, "gid": owner.gid, "attributes": attributes},
                "removed": not is_written,
            }
        value = self.stored | {"files": [*self.stored["files"], entry]}
        return JournalRecord(before=(_want(entry), *self.before), notes=self.notes, stored=value)

    def file(self, path: Path) -> File:
        unknown = {key: item for key, item in self.stored.get("notes", {}).items() if key not in vars(self.notes)}
        return stored.file(path, self.stored | {"notes": unknown | self.notes.dump()})


def _step(value: Json) -> NotedStep:
    return NotedStep(
        component=value["component"],
        paths=tuple(map(Path, value["paths"])),
        named=tuple(map(Path, value.get("named", ()))),
        restart=value["restart"],
        dependants=tuple(value.get("dependants", ())),
        pod=value.get("pod", ""),
        done=value["done"],
    )


def _want(entry: Json) -> Want:
    path = Path(entry["path"])
    if entry["link"]:
        return Link(path=path, target=Path(entry["link"]))
    if entry["content"] is None:
        return Absent(path=path)
    owner, content = _owner(entry["owner"]) if "owner" in entry else None, _bytes(entry["content"])
    # A file that was written kept its owner and mode, so another that it has now is an admin's doing, and stays.
    # An entry without an owner is from a release that did change modes.
    exact = owner is None or entry["removed"]
    return File(path=path, content=content, mode=entry["mode"], owner=owner, exact=exact, opaque=True)


def _owner(value: Json) -> Owner:
    attributes = {name: _bytes(text) for name, text in value["attributes"].items()}
    return Owner(uid=int(value["uid"]), gid=int(value["gid"]), attributes=attributes)


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _bytes(text: str) -> bytes:
    return base64.b64decode(text, validate=True)
