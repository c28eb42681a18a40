"""The frame of every file of joinctl's own: one JSON object with a format version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from joinctl.engine.wants import File, Json
from joinctl.errors import JoinctlError, Problem, Source

FORMAT_VERSION = 1


def file(path: Path, value: Json) -> File:
    content = json.dumps({**value, "formatVersion": FORMAT_VERSION}, indent=1, sort_keys=True).encode() + b"\n"
    return File(path=path, content=content, exact=True, parent_mode=0o700, opaque=True)


@contextmanager
def opened(data: bytes, path: Path, what: str, fix: str) -> Iterator[Json]:
    """A field that the block finds missing or of the wrong type counts as damage too."""
    try:
        value = json.loads(data)
        if value["formatVersion"] != FORMAT_VERSION:
            raise ValueError
        yield value
    except (ValueError, TypeError, LookupError, AttributeError):
        cause = f"this {what} is damaged, or comes from a newer joinctl"
        raise JoinctlError(Problem(code="UnreadableRecord", cause=cause, fix=fix, source=Source(str(path)))) from None
