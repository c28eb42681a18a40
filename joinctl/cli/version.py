"""`joinctl version`."""

import sys
from enum import Enum
from typing import Annotated

import typer

from joinctl import __version__
from joinctl.cli.output import print_json
from joinctl.versions import NEWEST, OLDEST


class Style(str, Enum):
    text = "text"
    short = "short"
    json = "json"
    yaml = "yaml"


def command(style: Annotated[Style, typer.Option("--output", "-o", help="How to print it.")] = Style.text) -> None:
    """Print joinctl's version, and the Kubernetes releases that it is tested with."""
    oldest, newest = (f"{version.major}.{version.minor}" for version in (OLDEST, NEWEST))
    python = ".".join(map(str, sys.version_info[:3]))
    facts = {"version": __version__, "python": python, "kubernetes": {"oldest": oldest, "newest": newest}}
    if style is Style.json:
        print_json(facts)
    elif style is Style.yaml:
        from joinctl import documents

        print(documents.dump(facts), end="")
    elif style is Style.short:
        print(f"v{__version__}")
    else:
        print(f"joinctl v{__version__} on Python {python}, tested with Kubernetes {oldest} to {newest}")
