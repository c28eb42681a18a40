"""Options that the `config` and `certs` commands share."""

from pathlib import Path
from typing import Annotated

import typer

from joinctl.errors import InputError, Problem, Source
from joinctl.versions import Version

Config = Annotated[str | None, typer.Option(help="A kubeadm configuration file, or - for stdin.")]
CertDir = Annotated[Path | None, typer.Option(help="Where the certificates are. Default: as configured.")]
# kubeadm takes these two and, in the commands that joinctl has, does nothing with them.
Kubeconfig = Annotated[str, typer.Option("--kubeconfig", hidden=True)]
Experimental = Annotated[bool, typer.Option("--allow-experimental-api", hidden=True)]


def parse_version(text: str) -> Version | None:
    try:
        return Version.parse(text) if text else None
    except ValueError as error:
        source = Source("--kubernetes-version")
        raise InputError(Problem(code="InvalidVersion", cause=str(error), source=source)) from None
