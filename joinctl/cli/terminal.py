"""Colour and line breaks for a terminal. A pipe or a file gets text as it is, one message a line."""

import os
import re
from contextlib import suppress
from typing import TextIO

import typer

# What one would copy stays whole: a command in backticks, a command that ends the line, and any word.
_PROGRAMS = "joinctl|kubeadm|kubectl|systemctl|journalctl|crictl|etcdctl|export"
_WHOLE = re.compile(rf"(\s*)((?<=: )(?:{_PROGRAMS}) (?!(?:is|has|cannot|does)\b).*|# \S+$|(?:`[^`]*`|\S)+)")
_SIGNS = {"+": "green", "-": "red", "~": "yellow", "@": "cyan"}


def width(stream: TextIO | None) -> int:
    """0 if it is no terminal."""
    with suppress(OSError, ValueError):
        return (os.get_terminal_size(stream.fileno()).columns or 80) if stream else 0
    return 0


def paint(text: str, stream: TextIO, colour: str | None = None, *, bold: bool = False) -> str:
    if not (colour or bold) or not width(stream) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return typer.style(text, fg=colour, bold=bold or None)


def wrap(line: str, columns: int, indent: str = "    ") -> list[str]:
    """What is wider than the terminal gets a line of its own. The terminal folds that, and still copies it as one."""
    if not columns or len(line) <= columns:
        return [line]
    lines = [""]
    for space, word in _WHOLE.findall(line):
        follows_sign = len(lines[-1].strip()) == 1 and len(word) > columns
        if not lines[-1] or follows_sign or len(lines[-1] + space + word) <= columns:
            lines[-1] += space + word
        else:
            lines.append(word if len(word) <= columns < len(indent + word) else indent + word)
    return lines


def wrapped(text: str, stream: TextIO, indent: str = "    ") -> str:
    return "\n".join(part for line in text.split("\n") for part in wrap(line, width(stream), indent))


def prose(text: str, stream: TextIO) -> str:
    """Wraps only the sentences of a result. Its commands, keys and YAML keep their lines."""
    return re.sub(
        r"(?m)^([A-Z].*|[^\s#]\S* .*[.:]$)", lambda found: wrapped(found[0], stream, "  " * (found[0][0] == "-")), text
    )


def diff(text: str, stream: TextIO) -> str:
    """A unified diff. Its lines are a file's, so none is wrapped."""
    return "\n".join(paint(line, stream, _SIGNS.get(line[:1])) for line in text.split("\n"))


def changes(text: str, stream: TextIO) -> str:
    """Subjects, each with indented lines that begin with +, - or ~."""
    lines = text.split("\n")
    return "\n".join(
        paint(wrapped(line, stream, " " * 6), stream, _SIGNS.get(line.lstrip()[:1]), bold=line[:1] != " ")
        for line in lines
    )
