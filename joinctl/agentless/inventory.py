"""The stored state of a control plane without an agent, with the list of what init made and reset may remove."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from joinctl.agentless.home import Home
from joinctl.agentless.state import SavedControlPlane
from joinctl.engine import files, lock
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Absent, Want
from joinctl.errors import JoinctlError, PreflightError, Problem, Source


class Inventory:
    def __init__(self, home: Home) -> None:
        self.home, self._lock = home, threading.RLock()
        self.dry_run = False  # Then nothing is written.
        data = files.read(home.state)
        self.existed = data is not None
        if self.existed and (owner := home.state.stat().st_uid) != os.geteuid():
            # It names programs to run and files to remove, which must not happen with another user's rights.
            cause, source = f"this control plane belongs to user {owner}", Source(str(home.root))
            raise PreflightError(Problem(code="OtherUser", cause=cause, fix="run joinctl as that user", source=source))
        # Taking the run's lock makes these folders, so this is the last moment at which to see that they are new.
        new = [self._stored(path) for path in _missing(home.private)]
        self.state = SavedControlPlane(made=new) if data is None else SavedControlPlane.parse(data, str(home.state))

    def refresh(self) -> None:
        """Another run may have written it before this one had the lock."""
        if (data := files.read(self.home.state)) is not None:
            self.state, self.existed = SavedControlPlane.parse(data, str(self.home.state)), True

    def update(self, **changed: Any) -> None:
        """On disk before this returns."""
        with self._lock:
            self.state, before = replace(self.state, **changed), self.state
            if not self.dry_run and (self.state != before or not self.home.state.exists()):
                files.make_directory(self.home.private, 0o700)
                files.write(self.home.state, self.state.dump(), 0o600)

    def claim(self, paths: Iterable[Path], *, tree: bool = False) -> None:
        """Called before making them. What exists already is someone else's, and stays so."""
        with self._lock:
            new = [path for path in paths if not os.path.lexists(path)]
            made = {*self.state.made, *(self._stored(each) for path in new for each in _missing(path))}
            trees = {*self.state.trees, *(self._stored(path) for path in new if tree)}
            if new:
                self.update(made=sorted(made), trees=sorted(trees))

    def owns(self, path: Path) -> bool:
        return self._stored(path) in self.state.made

    def made(self) -> list[Path]:
        """The deepest first."""
        paths = (Path(os.path.normpath(self.home.root / path)) for path in self.state.made)
        return sorted(paths, key=lambda path: (-len(path.parts), path))

    def trees(self) -> list[Path]:
        return [self.home.root / path for path in self.state.trees]

    def tidy(self) -> None:
        """With no control plane here, after a reset or a refused init, the run's own lock and result go too."""
        if self.dry_run or self.home.state.exists() or not self.home.private.is_dir():
            return
        with suppress(JoinctlError, OSError):
            if self.home.data_dir:
                with lock.exclusive(self.home.run):
                    for name in ("init.json", "renew.json", "reset.json", "lock"):
                        (self.home.run / name).unlink(missing_ok=True)
            for folder in (self.home.private, *self.home.private.parents):
                if self.owns(folder) or folder == self.home.run:
                    folder.rmdir()

    def _stored(self, path: Path) -> str:
        root = self.home.root
        return os.path.relpath(path, root) if path.is_relative_to(root) or root.is_relative_to(path) else str(path)


class ClaimingChanges(Changes):
    """Enters each new file and folder in the inventory first, whichever phase makes it."""

    def __init__(self, inventory: Inventory, *, dry_run: bool) -> None:
        super().__init__(dry_run=dry_run, command="init")
        self._inventory, inventory.dry_run = inventory, dry_run

    def apply(self, *wants: Want) -> None:
        self._inventory.claim(want.path for want in wants if not isinstance(want, Absent))
        super().apply(*wants)


def _missing(path: Path) -> list[Path]:
    return [each for each in (path, *path.parents) if not os.path.lexists(each)]
