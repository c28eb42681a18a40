"""Writes the parts of the manual that follow from the code: the commands, the phases, and the identifiers.

Usage: python scripts/generate_docs.py
"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import typer

from joinctl.cli import explain, topics
from joinctl.cli.app import build
from joinctl.engine.graph import Workflow
from joinctl.phases.apply import APPLY
from joinctl.phases.apply.adopt import ADOPT
from joinctl.phases.apply.restart import RESTART
from joinctl.phases.apply.rollback import ROLLBACK
from joinctl.phases.init import INIT
from joinctl.phases.join import JOIN
from joinctl.phases.node import REMOVE
from joinctl.phases.node.maintenance import DRAIN
from joinctl.phases.reset import RESET
from joinctl.phases.upgrade import UPGRADE_APPLY

DOCS = Path(__file__).parent.parent / "docs/reference"
MARKER = "<!-- What follows is written by scripts/generate_docs.py. -->\n"


def pages() -> dict[Path, str]:
    """Each page as it should be. The text above the marker is written by hand, and stays."""
    generated = {
        "commands.md": _commands(typer.main.get_command(build()), "joinctl"),
        "errors.md": _identifiers(),
        "phases.md": (
            part
            for workflow in (JOIN, INIT, APPLY, ROLLBACK, RESTART, ADOPT, UPGRADE_APPLY, RESET, DRAIN, REMOVE)
            for part in _workflow(workflow)
        ),
    }
    return {
        DOCS / name: (DOCS / name).read_text().partition(MARKER)[0] + MARKER + "".join(f"\n{part}\n" for part in parts)
        for name, parts in generated.items()
    }


def _commands(command: Any, name: str) -> Iterator[str]:
    shown = [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]
    arguments = [parameter.metavar or parameter.name.upper() for parameter in shown if parameter.opts[0][0] != "-"]
    yield f"## `{' '.join([name, *arguments])}`"
    yield " ".join((command.help or command.short_help or "").partition("\b")[0].split())
    if not hasattr(command, "commands"):
        (example,), (page,) = topics.examples(words := name.partition(" ")[2]), topics.pages(words)
        yield f"Example: `{example}`. See {_link(page)}."
    if options := [parameter for parameter in shown if parameter.opts[0][0] == "-"]:
        yield _table(("Flag", "Meaning"), [_option(option) for option in options])
    below = getattr(command, "commands", {})
    for word in topics.COMMANDS if name == "joinctl" else below:
        yield from _commands(below[word], f"{name} {word}")


def _identifiers() -> Iterator[str]:
    for group, entries in groupby(explain.entries(), lambda entry: entry.group):
        rows = [(f"`{each.identifier}`", each.exit, each.means, each.do, _link(each.page)) for each in entries]
        yield from (f"## {group}", _table(("Identifier", "Exit code", "Meaning", "What to do", "Page"), rows))


def _link(page: str) -> str:
    return f"[{Path(page).stem}](../{page})"


def _option(option: Any) -> tuple[str, str]:
    choices = "|".join(str(getattr(choice, "value", choice)) for choice in getattr(option.type, "choices", ()))
    value = "" if option.is_flag else f" {option.metavar or choices or 'VALUE'}"
    default = getattr(option.default, "value", option.default)
    meaning = f"{option.help or ''} Default: `{default}`." if default else option.help or ""
    return f"`{', '.join(option.opts)}{value}`", meaning


def _workflow(workflow: Workflow[Any]) -> Iterator[str]:
    yield f"## {workflow.name}"
    yield _picture(workflow)
    rows = [(f"`{phase.name}`", phase.help, phase.when.text if phase.when else "always") for phase in workflow.phases]
    yield _table(("Phase", "What it does", "Applies"), rows)
    if workflow.aliases:
        aliases = [(f"`{name}`", ", ".join(f"`{real}`" for real in reals)) for name, reals in workflow.aliases.items()]
        yield _table(("kubeadm's name", "Stands for"), aliases)


def _picture(workflow: Workflow[Any]) -> str:
    """Groups are drawn as one box unless other phases come between, and an arrow that others imply is left out."""
    groups = {phase.name: phase.name.partition("/")[0] for phase in workflow.phases}
    stretches = Counter(group for group, _ in groupby(groups.values()))
    groups = {name: group if stretches[group] == 1 else name for name, group in groups.items()}
    needs: dict[str, set[str]] = {}
    for phase in workflow.phases:
        group = groups[phase.name]
        needs.setdefault(group, set()).update({groups[name] for name in workflow.needs(phase)} - {group})

    def before(group: str) -> set[str]:
        return needs[group].union(*map(before, needs[group]))

    box = {group: f'p{number}["{group}"]' for number, group in enumerate(needs)}
    arrows = [
        f"  {box[earlier]} --> {box[group]}"
        for group, direct in needs.items()
        for earlier in sorted(direct - set().union(*map(before, direct)))
    ]
    return "\n".join(["```mermaid", "flowchart TD", *arrows, "```"])


def _table(header: tuple[str, ...], rows: list[Any]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
