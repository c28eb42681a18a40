"""`joinctl cloud-init`."""

import re
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from joinctl.engine import events
from joinctl.errors import InputError, Problem, Source

if TYPE_CHECKING:
    from joinctl.cloud.boot_script import Download

SETTINGS = {"ignore_unknown_options": True}
Command = Annotated[str | None, typer.Option(metavar="COMMAND", help="A shell command that prints it on the node.")]


class UserDataStyle(str, Enum):
    cloud_config = "cloud-config"
    sh = "sh"


def command(
    words: Annotated[list[str] | None, typer.Argument(metavar="JOIN-ARGUMENTS", show_default=False)] = None,
    init: Annotated[bool, typer.Option("--init", help="For a first node: the arguments are init's.")] = False,
    style: Annotated[
        UserDataStyle, typer.Option("--format", help="The kind of user data.")
    ] = UserDataStyle.cloud_config,
    secrets: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="What `joinctl certs new-cluster FOLDER` made.")
    ] = None,
    file: Annotated[
        list[str] | None, typer.Option(metavar="PATH=FILE", help="Put this machine's FILE at PATH on the node.")
    ] = None,
    token_command: Command = None,
    certificate_key_command: Command = None,
    ca_key_command: Command = None,
    install_from: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the node gets joinctl's single file.")
    ] = None,
    install_sha256: Annotated[str | None, typer.Option(metavar="HEX", help="That file's checksum.")] = None,
) -> None:
    """Print user data that runs `joinctl join` with these arguments at first boot, or with --init, `joinctl init`.

    The files that --config, --patches, --token-file, --certificate-key-file and --discovery-file name are read here
    and carried along. Templates such as {instance_id} are filled on the node. Give files that the control plane's flags
    name with --file. For a join, --kubernetes-version names
    the release to check against.

    User data stays readable on the machine and through the cloud's API. The --*-command flags keep secrets out of it.
    """
    from joinctl.cli.first_boot import assemble
    from joinctl.cloud import user_data

    given = {"token": token_command, "certificate-key": certificate_key_command, "ca.key": ca_key_command}
    commands = {name: text for name, text in given.items() if text is not None}
    download = _download(install_from, install_sha256)
    files = assemble("init" if init else "join", words or [], secrets, commands, download, file or [])
    text = user_data.shell_script(files) if style is UserDataStyle.sh else user_data.cloud_config(files)
    events.warn([*user_data.check_secrets(files), *user_data.check_size(text)])
    print(text, end="")


def _download(url: str | None, sha256: str | None) -> "Download | None":
    from joinctl.cloud.boot_script import Download

    if url is None and sha256 is None:
        return None
    problems = []
    if not _is_web_address(url or ""):
        cause, fix = "it needs an http or https URL, without a user name", "for a private file, use a signed URL"
        problems.append(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source("--install-from")))
    digest = (sha256 or "").lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", digest):
        cause, fix = "a download needs its SHA-256, 64 hexadecimal digits", "give what `sha256sum FILE` prints"
        problems.append(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source("--install-sha256")))
    if problems:
        raise InputError(*problems)
    return Download(url=url or "", sha256=digest)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.port != 0 and parts.username is None
    except ValueError:
        return False
    return usable and bool(parts.hostname) and re.fullmatch("[!-~]+", url) is not None
