"""Reads `--config` from a file or from standard input, and writes a migrated one."""

import sys
from collections.abc import Sequence
from pathlib import Path

from joinctl.config.load import Configuration, Override, load
from joinctl.documents.limits import MAX_BYTES
from joinctl.engine import files
from joinctl.engine.disk import Disk
from joinctl.engine.wants import File
from joinctl.errors import InputError, Problem, Source
from joinctl.host import deadlines

STDIN = "-"


def read_config(path: str | None, overrides: Sequence[Override] = ()) -> Configuration:
    """With no path, the defaults and the overrides alone."""
    return in_force(load(*config_text(path), overrides))


def in_force(given: Configuration) -> Configuration:
    """From here on, every wait heeds its timeouts."""
    deadlines.allow(given.init.timeouts, given.join.timeouts, given.reset.timeouts, given.upgrade.timeouts)
    return given


def config_text(path: str | None) -> tuple[bytes | None, str]:
    """The file's content, and its name for errors."""
    if path is None:
        return None, ""
    name = "<stdin>" if path == STDIN else path
    try:
        return _read(path), name
    except OSError as error:
        cause = f"cannot read the configuration: {error.strerror or error}"
        fix = "give --config the path of a YAML file that you may read, or - and the text on standard input"
        source = Source(name or "--config")
        raise InputError(Problem(code="ConfigUnreadable", cause=cause, fix=fix, source=source)) from None


def write_config(path: Path, text: str) -> None:
    """A new file is private, since it may hold a token. One that exists keeps its owner, group and mode."""
    with files.explained("write", path):
        if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
            path.write_text(text, encoding="utf-8")
        else:
            path.parent.stat()  # A mistyped folder is an error, and is not made.
            Disk().make(File(path=path, content=text.encode()))


def _read(path: str) -> bytes:
    """One byte past the limit is enough for the parser to refuse it."""
    if not path:
        raise OSError("the path is empty")
    if path != STDIN:
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    if sys.stdin is None:
        raise OSError("standard input is closed")
    return sys.stdin.buffer.read(MAX_BYTES + 1)
