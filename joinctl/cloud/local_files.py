"""Reads, on the operator's machine, the files and secrets that user data carries to a node."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from joinctl import documents
from joinctl.cloud import secrets
from joinctl.cloud.redaction import without_secrets
from joinctl.cloud.user_data import HOME, SECRETS, CarriedFile
from joinctl.cloud.words import Words
from joinctl.documents.limits import MAX_BYTES
from joinctl.documents.text import decode
from joinctl.engine import events, files
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem, Source
from joinctl.objects import tokens

_FORMS = {
    "token": (tokens.is_token, "InvalidToken", "a bootstrap token", "joinctl token generate"),
    "certificate-key": (
        secrets.is_certificate_key,
        "InvalidCertificateKey",
        "a certificate key",
        "joinctl certs certificate-key",
    ),
}


def read(path: str, flag: str) -> bytes:
    """`-` is standard input. One byte past the limit is enough for a parser to refuse it."""
    try:
        if path == "-":
            return sys.stdin.buffer.read(MAX_BYTES + 1)
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        fix = "the file is read here and carried in the user data, so give a path on this machine"
        if flag in ("--token-file", "--certificate-key-file"):
            fix += f"; for one on the node, use {flag.removesuffix('file')}command 'cat FILE'"
        code = "ConfigUnreadable" if flag == "--config" else "FileAccess"
        cause = f"cannot read {path}: {error.strerror or error}"
        raise InputError(Problem(code=code, cause=cause, fix=fix, source=Source(flag))) from None


def read_folder(folder: Path) -> dict[str, bytes]:
    """What `certs new-cluster` has written there so far."""
    return {name: content for name in secrets.FILES if (content := files.read(folder / name)) is not None}


def take_secret(name: str, words: Words, *, by_command: bool, from_folder: str, wanted: bool) -> str | None:
    """The token or the certificate key, if the user data is to hold it. Flags outrank the folder, then the environment.

    The last two are only asked if the node `wanted` the secret, so that a worker never gets the certificate key.
    """
    variable = f"JOINCTL_{name.upper().replace('-', '_')}"
    value, path = words.take(f"--{name}"), words.take(f"--{name}-file")
    ways = {f"--{name}": value is not None, f"--{name}-file": path is not None, f"--{name}-command": by_command}
    given = [flag for flag, is_given in ways.items() if is_given]
    if len(given) > 1:
        raise InputError(Problem(code="InvalidFlag", cause=f"{' and '.join(given)} conflict", fix="keep one of them"))
    if path is not None:
        value = decode(read(path, given[0])).strip()
    if not given and wanted:
        value = from_folder or os.environ.get(variable, "").strip() or None
    is_valid, code, what, maker = _FORMS[name]
    if value is not None:
        events.keep_secret(value)
        if not is_valid(value):
            source, fix = Source(path or (given or [variable])[0]), f"copy all of it, or make one with `{maker}`"
            raise InputError(Problem(code=code, cause=f"this is not {what}", fix=fix, source=source))
    return value


def with_redacted_copy(name: str, content: bytes, values: Sequence[Json]) -> list[CarriedFile]:
    """The file as it is. If it has secrets, it goes with the other secrets, and a copy without them stays."""
    public = without_secrets(values)
    if public == list(values):
        return [CarriedFile(HOME / name, content)]
    return [CarriedFile(SECRETS / name, content), CarriedFile(HOME / name, documents.dump_all(public).encode())]
