"""Renders a set of files, and the script among them to run, as `#cloud-config` or as one shell script."""

import base64
import gzip
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from shlex import quote

from joinctl import documents
from joinctl.errors import Problem

HOME = PurePosixPath("/etc/joinctl")
SECRETS = HOME / "secrets"
SCRIPT = HOME / "bootstrap.sh"
AWS_LIMIT = 16 * 1024

# Anything else goes as base64: consoles, APIs and cloud-init itself all change line ends or encodings somewhere.
_PLAIN = re.compile(rb"[\t\n -~]*")
_BANNER = "# Written by `joinctl cloud-init`, format 1."


@dataclass(frozen=True)
class CarriedFile:
    """Only root may read it on the node."""

    path: PurePosixPath
    content: bytes = field(repr=False)

    @property
    def is_secret(self) -> bool:
        return self.path.is_relative_to(SECRETS)


def cloud_config(files: Sequence[CarriedFile]) -> str:
    entries = [{"path": str(file.path), "permissions": "0600", **_content(file.content)} for file in files]
    # cloud-init sees only the last command's status, and merged user data may add commands after this one.
    run = {"runcmd": [f"sh {SCRIPT} || exit"]}
    return f"#cloud-config\n{_BANNER}\n{documents.dump({'write_files': entries})}{documents.dump(run)}"


def _content(content: bytes) -> dict[str, str]:
    if _PLAIN.fullmatch(content):
        return {"content": content.decode()}
    return {"encoding": "b64", "content": base64.b64encode(content).decode()}


def shell_script(files: Sequence[CarriedFile]) -> str:
    """printf is built into the shell, so no secret is ever on a process's command line."""
    folders = " ".join(quote(str(folder)) for folder in sorted({file.path.parent for file in files}))
    lines = ["#!/bin/sh", _BANNER, "set -eu", "(", "umask 077", f"mkdir -p {folders}"]
    for file in files:
        path = quote(str(file.path))
        if _PLAIN.fullmatch(file.content):
            lines.append(f"printf %s {quote(file.content.decode())} >{path}")
        else:
            lines.append(f"printf %s {quote(base64.b64encode(file.content).decode())} | base64 -d >{path}")
    return "\n".join([*lines, ")", f"exec sh {SCRIPT}", ""])


def check_secrets(files: Sequence[CarriedFile]) -> list[Problem]:
    names = ", ".join(file.path.name for file in files if file.is_secret)
    cause = (
        f"the user data holds secrets ({names}). The node removes its copies, but user data itself stays readable "
        "under /var/lib/cloud, from the metadata service and through the cloud's API"
    )
    fix = "to keep them out, use --token-command, --certificate-key-command and --ca-key-command"
    return [Problem(code="SecretsInUserData", cause=cause, fix=fix, warning=True)] if names else []


def check_size(text: str) -> list[Problem]:
    data = text.encode()
    if len(data) <= AWS_LIMIT:
        return []
    packed = len(gzip.compress(data))
    cause = f"the user data has {len(data):,} bytes, and AWS allows 16 KiB ({AWS_LIMIT:,})"
    fix = f"pipe it through gzip, which cloud-init undoes: that gives {packed:,} bytes"
    if packed > AWS_LIMIT:
        fix = f"even gzip leaves {packed:,} bytes; put the patches on the image, and name them in patches.directory"
    return [Problem(code="UserDataTooLarge", cause=cause, fix=fix, warning=True)]
