"""Folders that are built once and then shared, also between processes that start together."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
# Not below /root, so that the tests which drop privileges can run what root fetched.
SYSTEM = Path("/var/cache/joinctl-lab")


def folder() -> Path:
    if chosen := os.environ.get("JOINCTL_LAB_CACHE"):
        return Path(chosen).resolve()
    if os.geteuid() == 0:
        return SYSTEM
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "joinctl-lab"


def cached(name: str, build: Callable[[Path], None], *, private: bool = False) -> Path:
    """The cache's entry `name`. `build` fills a draft, which gets the name only once it is whole."""
    entry = folder() / name
    for ready in (entry,) if "JOINCTL_LAB_CACHE" in os.environ else (entry, SYSTEM / name):
        if os.access(ready, os.X_OK):
            return ready
    if not entry.parent.is_dir():
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.parent.chmod(0o755)
    with entry.with_name(f".{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.is_dir():
            draft = entry.with_name(f".{name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            draft.chmod(0o700 if private else 0o755)
            build(draft)
            draft.rename(entry)
    return entry


def digest(*parts: object) -> str:
    """A short name for a recipe, so that changing the recipe builds a new entry."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]
