"""`--help`. typer's own layout breaks flags and paths at their hyphens, and lets tables of phases run over."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from joinctl.cli import terminal, topics

_WIDEST_PAGE = 120


def text(context: Any) -> str:
    command, columns = context.command, min(terminal.width(sys.stdout) or _WIDEST_PAGE, _WIDEST_PAGE)
    usage = " ".join(["Usage:", context.command_path, *command.collect_usage_pieces(context)])
    parts = ["\n".join(terminal.wrap(usage, columns))]
    for paragraph in filter(None, inspect.cleandoc(command.help or "").split("\n\n")):
        if paragraph.startswith("\b"):
            _, title, *lines = paragraph.split("\n")
            parts.append(_table(title, [line.strip().partition("  ")[::2] for line in lines], columns))
        else:
            parts.append("\n".join(terminal.wrap(" ".join(paragraph.split()), columns, "")))
    for title, kind in (("Arguments:", "argument"), ("Options:", "option")):
        records = (
            each.get_help_record(context) for each in command.get_params(context) if each.param_type_name == kind
        )
        if rows := [record for record in records if record and (record[1] or kind == "option")]:
            parts.append(_table(title, rows, columns))
    name = context.command_path.partition(" ")[2]
    below = {word: each.get_short_help_str(200) for word, each in getattr(command, "commands", {}).items()}
    for title, summaries in ({"Commands": below} if name else topics.TASKS).items():
        parts += [_table(f"{title}:", list(summaries.items()), columns)] if summaries else []
    if examples := topics.examples(name):
        parts.append("\n  ".join(["Examples:" if examples[1:] else "Example:", *examples]))
    return "\n\n".join([*parts, "\n".join(terminal.wrap(topics.manual_line(name), columns, "  "))])


def _table(title: str, rows: Sequence[tuple[str, str]], columns: int) -> str:
    widest = max((len(term) for term, _ in rows if len(term) <= columns * 3 // 8), default=0)
    indent = " " * (widest + 4)

    def lines(term: str, meaning: str) -> Iterator[str]:
        first, *others = terminal.wrap(indent + meaning.strip(), columns, indent)
        if len(term) > widest:
            yield f"  {term}"
        yield from (first if len(term) > widest else f"  {term}{first[len(term) + 2 :]}", *others)

    body = (line.rstrip() for row in rows for line in lines(*row) if line.strip())
    return "\n".join([*terminal.wrap(title, columns, ""), *body])
