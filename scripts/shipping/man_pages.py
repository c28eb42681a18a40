"""A man page for joinctl and one for each of its commands, from the program's own help."""

from collections.abc import Iterator
from typing import Any

import typer

from joinctl import __version__
from joinctl.cli import topics
from joinctl.cli.app import build


def pages() -> dict[str, str]:
    root: Any = typer.main.get_command(build())
    top = root.context_class(root, info_name="joinctl")
    commands = {f"joinctl-{word}": context for word, context in _below(top)}
    listing = [line for name, context in commands.items() for line in (".TP", f".BR {name} (1)", _summary(context))]
    return {
        "joinctl.1": _page("joinctl", top, [".SH COMMANDS", *listing]),
        **{
            f"{name}.1": _page(name, context, [*_subcommands(context), ".SH SEE ALSO", ".BR joinctl (1)"])
            for name, context in commands.items()
        },
    }


def _page(name: str, context: Any, rest: list[str]) -> str:
    head = [f'.TH {name.upper()} 1 "" "joinctl {__version__}"', ".ad l", ".nh", ".SH NAME"]
    head += [f"{name} \\- {_summary(context)}", ".SH SYNOPSIS", _usage(context), ".SH DESCRIPTION"]
    return "\n".join([*head, *_body(context), *rest, ""])


def _subcommands(context: Any) -> Iterator[str]:
    for _, child in _below(context):
        yield from (f".SS {_escaped(child.command_path)}", _usage(child), ".PP", *_body(child), *_subcommands(child))


def _below(context: Any) -> Iterator[tuple[str, Any]]:
    for word, command in getattr(context.command, "commands", {}).items():
        if not command.hidden:
            yield word, command.context_class(command, parent=context, info_name=word)


def _body(context: Any) -> Iterator[str]:
    for index, paragraph in enumerate((context.command.help or context.command.short_help or "").split("\n\n")):
        if index:
            yield ".PP"
        lines = [_escaped(line) for line in paragraph.strip("\n").splitlines() if line != "\b"]
        yield from (".nf", *lines, ".fi") if "\b" in paragraph else map(str.strip, lines)
    for flag, meaning in filter(None, (parameter.get_help_record(context) for parameter in context.command.params)):
        yield from (".TP", f"\\fB{_escaped(flag)}\\fR", _escaped(" ".join(meaning.split())))
    name = context.command_path.partition(" ")[2]
    if not hasattr(context.command, "commands"):
        yield from (".PP", "Example:", ".nf", *map(_escaped, topics.examples(name)), ".fi")
    yield from (".PP", _escaped(topics.manual_line(name)))


def _usage(context: Any) -> str:
    return (
        f"\\fB{_escaped(context.command_path)}\\fR {_escaped(' '.join(context.command.collect_usage_pieces(context)))}"
    )


def _summary(context: Any) -> str:
    return _escaped(context.command.get_short_help_str(200))


def _escaped(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq").replace("`", "\\(ga")
