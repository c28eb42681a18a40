"""Keeps two runs on one host apart. The kernel drops the lock when its holder dies, however it dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from joinctl.engine import files
from joinctl.errors import DeadlineError, Problem


class Busy(DeadlineError):
    """Another run holds the lock."""


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    path = folder / "lock"
    files.make_directory(folder, 0o700)
    with files.explained("open", path):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.read(descriptor, 32).decode(errors="replace").strip() or "unknown"
            cause = f"another joinctl (process {holder}) is changing this machine"
            raise Busy(Problem(code="AlreadyRunning", cause=cause, fix="wait for it to end")) from None
        with files.explained("write", path):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, f"{os.getpid()}\n".encode())
        yield
    finally:
        os.close(descriptor)
