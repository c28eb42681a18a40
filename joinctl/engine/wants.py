"""What a phase can ask to have on disk. `compare` sets these against what is there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joinctl import documents
from joinctl.engine.ownership import Owner
from joinctl.errors import InputError

Json = dict[str, Any]
# Gives a file's content, or None if there is none. In a dry run it also sees what earlier phases would have written.
Reader = Callable[[Path], bytes | None]


def parsed(content: bytes) -> object:
    """The meaning of a YAML file. One that cannot be read means only its bytes."""
    try:
        return documents.load(content, "")
    except InputError:
        return content


@dataclass(frozen=True, kw_only=True)
class File:
    """A file's content. `mode` and `owner` are for a new file: one that is replaced keeps its own, unless `exact`."""

    path: Path
    content: bytes = field(repr=False)
    mode: int = 0o600
    owner: Owner | None = None  # Otherwise this user.
    exact: bool = False
    parent_mode: int = 0o755  # For folders that have to be made.
    opaque: bool = False  # Keys, certificates and kubeconfigs: a dry run names the file but does not show it.
    # Contents of one meaning are the same file, however another tool has laid them out.
    meaning: Callable[[bytes], object] = field(default=bytes, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Directory:
    path: Path
    mode: int = 0o755


@dataclass(frozen=True, kw_only=True)
class Link:
    path: Path
    target: Path


@dataclass(frozen=True, kw_only=True)
class Absent:
    path: Path


Want = File | Directory | Link | Absent
