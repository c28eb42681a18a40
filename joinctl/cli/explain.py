"""`joinctl explain`: the manual's entry for an error's identifier, on a node that has no manual."""

import difflib
import re
import sys
from dataclasses import dataclass
from importlib import resources
from typing import Annotated

import typer

from joinctl import documents
from joinctl.cli import output, terminal, topics
from joinctl.cli.output import Format, Output
from joinctl.errors import InputError, Problem
from joinctl.validation.ignoring import Ignored

_EXIT_CODES = {
    "1": "a failure",
    "2": "the machine or the cluster is not fit",
    "3": "invalid input",
    "4": "credentials or trust refused",
    "5": "timed out",
}


@dataclass(frozen=True, kw_only=True)
class Entry:
    identifier: str
    group: str
    exit: str
    means: str
    page: str
    do: str = ""

    @property
    def pattern(self) -> str:
        """`Port-N` stands for `Port-6443`."""
        return re.sub(r"-(N|PATH|PROGRAM)$", "(-.+)?", self.identifier)


def entries() -> list[Entry]:
    groups = documents.load(resources.files(__package__).joinpath("identifiers.yaml").read_bytes(), "identifiers.yaml")
    return [
        Entry(identifier=name, group=group["group"], **{"page": group["page"], **fields})
        for group in groups
        for name, fields in group["identifiers"].items()
    ]


def command(
    identifier: Annotated[str, typer.Argument(metavar="IDENTIFIER", show_default=False)],
    format: Output = Format.text,
) -> None:
    """Say what an identifier means, and what to do. It stands in brackets after each error and warning.

    It needs neither root nor a cluster."""
    entry = _find(identifier.strip("[] "))
    page = f"{topics.MANUAL}/{entry.page}"
    if format is Format.json:
        facts = {"identifier": entry.identifier, "exitCode": entry.exit, "meaning": entry.means, "fix": entry.do}
        output.print_json({"formatVersion": 1, "ok": True, **facts, "page": page})
        return
    outcome = re.sub(r"\b[1-5]\b(?! minutes)", lambda code: f"{code[0]} ({_EXIT_CODES[code[0]]})", entry.exit)
    lines = [f"{entry.identifier}: {entry.means}", "", *([f"What to do: {entry.do}", ""] if entry.do else [])]
    lines += ["It is a warning." if outcome == "warning" else f"Exit code: {outcome}.", *_ignoring(entry.identifier)]
    print(terminal.wrapped("\n".join([*lines, f"Manual: {page}"]), sys.stdout, ""))


def _find(asked: str) -> Entry:
    known = entries()
    if found := next((each for each in known if re.fullmatch(each.pattern, asked, re.IGNORECASE)), None):
        return found
    names = {each.identifier.lower(): each.identifier for each in known}
    near = [names[name] for name in difflib.get_close_matches(asked.lower()[:100], names, 1)]
    fix = f"try `joinctl explain {near[0]}`" if near else "give the word that an error has in brackets"
    raise InputError(Problem(code="InvalidFlag", cause=f"joinctl has no identifier {asked!r}", fix=fix))


def _ignoring(name: str) -> list[str]:
    if name not in Ignored([name]):
        return ["--ignore-preflight-errors does not pass it."]
    return [] if name in Ignored(["all"]) else ["--ignore-preflight-errors=all does not cover it."]
