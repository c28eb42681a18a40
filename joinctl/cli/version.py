"""`joinctl version`."""

import sys
from enum import Enum
from typing import Annotated, Any

import typer

from joinctl import __version__
from joinctl.cli import printing
from joinctl.host import called
from joinctl.releases.table import NEWEST, OLDEST, RELEASES


class VersionStyle(str, Enum):
    text = "text"
    short = "short"
    json = "json"
    yaml = "yaml"


def command(
    style: Annotated[VersionStyle, typer.Option("--output", "-o", help="How to print it.")] = VersionStyle.text,
) -> None:
    """Print joinctl's version, and the Kubernetes releases that it is tested with. `joinctl --version` does the same.

    Under the name kubeadm, and as clientVersion, the version is Kubernetes': the kubelet's, or the newest tested.
    """
    oldest, newest = OLDEST.series_name, NEWEST.series_name
    python = ".".join(map(str, sys.version_info[:3]))
    if style in (VersionStyle.json, VersionStyle.yaml):
        known = {"oldest": oldest, "newest": newest, "releases": [str(entry.basis) for entry in RELEASES]}
        facts = {"version": __version__, "python": python, "kubernetes": known}
        printing.show(style.value, [facts | {"clientVersion": _client()}], "")
    elif style is VersionStyle.short:
        print(_client()["gitVersion"] if called.as_kubeadm() else f"v{__version__}")
    elif called.as_kubeadm():
        fields = ", ".join(f'{name[0].upper()}{name[1:]}:"{value}"' for name, value in _client().items())
        print(f"kubeadm version: &version.Info{{{fields}}}")
    else:
        print(f"joinctl v{__version__} on Python {python}, tested with Kubernetes {oldest} to {newest}")


def _client() -> dict[str, Any]:
    """kubeadm's callers take its version for the release that init would install."""
    from joinctl.host import facts

    version = facts.kubelet_version() or NEWEST
    major, minor = version.series_name.split(".")
    return {
        "major": major,
        "minor": minor,
        "gitVersion": str(version),
        "compiler": f"joinctl-{__version__}",
        "platform": f"linux/{facts.architecture()}",
    }
