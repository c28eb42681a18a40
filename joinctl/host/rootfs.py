"""`--rootfs`: working inside another root file system, as from a container that has the host's mounted.

kubeadm is one static file and can simply change its root. joinctl imports most of itself late, from a Python that the
new root need not have, so an importing thread steps back out to the old root for just that long.
"""

import ctypes
import io
import os
import sys
import threading
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from joinctl.errors import InputError, Problem, Source

_CLONE_FS = 0x200


def enter(path: Path) -> None:
    """From now on every path, also a relative one, starts at `path`."""
    sys.path[:] = [str(Path(entry).absolute()) for entry in sys.path]
    try:
        roots = _Roots(path)
        os.chroot(path)
        os.chdir("/")
    except OSError as error:
        fix = "run as root" if isinstance(error, PermissionError) else "give a folder that exists"
        cause = f"cannot make {path} the root: {error.strerror}"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source("--rootfs"))) from None
    # No other finder stays: it would look in the new root, and run what it found there.
    sys.meta_path[:] = [_Finder(roots, list(sys.meta_path))]
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "joinctl" and module.__spec__:
            module.__spec__.loader = _Loader(roots, module.__spec__)  # type: ignore[assignment]


class _Roots:
    def __init__(self, inner: Path) -> None:
        self._inner, self._outer = (os.open(root, os.O_RDONLY | os.O_DIRECTORY) for root in (inner, "/"))
        self._unshare = ctypes.CDLL(None, use_errno=True).unshare
        self._thread = threading.local()

    def is_outside(self) -> bool:
        return bool(getattr(self._thread, "outside", False))

    @contextmanager
    def outside(self) -> Iterator[None]:
        """Only the calling thread leaves: it first stops sharing its root with the others."""
        if self.is_outside():
            yield
            return
        if self._unshare(_CLONE_FS) and threading.active_count() > 1:
            raise OSError(ctypes.get_errno(), "--rootfs needs the unshare system call")
        try:
            self._move(self._outer)
            yield
        finally:
            self._move(self._inner)

    def _move(self, root: int) -> None:
        os.fchdir(root)
        os.chroot(".")
        self._thread.outside = root == self._outer


class _Finder:
    def __init__(self, roots: _Roots, finders: list[Any]) -> None:
        self._roots, self._finders = roots, finders

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        with self._roots.outside():
            spec: ModuleSpec | None = next(
                filter(None, (finder.find_spec(name, path, target) for finder in self._finders)), None
            )
        if spec and spec.loader:
            spec.loader = _Loader(self._roots, spec)  # type: ignore[assignment]
        return spec

    def find_distributions(self, *arguments: Any, **options: Any) -> list[Any]:
        """For `importlib.metadata`, which some libraries ask for their own version."""
        able = [finder for finder in self._finders if hasattr(finder, "find_distributions")]
        with self._roots.outside():
            return [found for finder in able for found in finder.find_distributions(*arguments, **options)]


class _Loader:
    def __init__(self, roots: _Roots, spec: ModuleSpec) -> None:
        self._roots, self._spec = roots, spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        with self._roots.outside():
            return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        with self._roots.outside():
            self._loader.exec_module(module)

    def get_resource_reader(self, name: str) -> Any:
        """For package data that is read after the import, `importlib.resources` gets a copy in memory."""
        if self._roots.is_outside():
            return self._loader.get_resource_reader(name)
        folder = Path(self._spec.origin or "").parent
        archive = zipfile.ZipFile(io.BytesIO(), "w")
        with self._roots.outside():
            for file in folder.rglob("*"):
                if file.is_file() and file.suffix not in (".py", ".pyc", ".so"):
                    archive.writestr(str(file.relative_to(folder)), file.read_bytes())
        return SimpleNamespace(files=lambda: zipfile.Path(archive))
