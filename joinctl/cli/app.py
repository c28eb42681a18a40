"""The `joinctl` program: its commands, and the one place where a failure becomes text and an exit code."""

import io
import os
import sys
from collections.abc import Callable, Collection
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from joinctl.cli import arguments, output
from joinctl.cli.topics import COMMANDS
from joinctl.engine import events
from joinctl.errors import InputError, JoinctlError, Problem

if TYPE_CHECKING:
    from joinctl.machine import Machine


def _global_flags(
    verbosity: Annotated[int, typer.Option("--v", "-v", help="From 5 on, a failure prints its traceback.")] = 0,
    vmodule: Annotated[str, typer.Option(hidden=True)] = "",
    rootfs: Annotated[Path | None, typer.Option(help="Work inside this root file system.")] = None,
) -> None:
    """Builds, changes, upgrades and repairs Kubernetes clusters, as a drop-in for kubeadm.

    `joinctl COMMAND --help` has a command's flags, an example and its page of the manual."""
    output.verbosity = verbosity
    if rootfs:
        from joinctl.host.rootfs import enter

        enter(rootfs)


def _placeholder() -> None:
    """Stands in the list of commands for one whose module was not loaded."""


def build(loaded: Collection[str] = tuple(COMMANDS)) -> typer.Typer:
    """The program, importing only the `loaded` commands, which is what keeps start-up short."""
    root = typer.Typer(
        name="joinctl",
        callback=_global_flags,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, summary in COMMANDS.items():
        module = import_module(f"joinctl.cli.{name.replace('-', '_')}") if name in loaded else None
        if hasattr(module, "app"):
            root.add_typer(getattr(module, "app"), name=name, help=summary, short_help=summary)  # noqa: B009
        else:
            command: Callable[..., None] = getattr(module, "command", _placeholder)
            root.command(name, short_help=summary, context_settings=getattr(module, "SETTINGS", None))(command)
    return root


def run(argv: list[str], machine: "Machine | None" = None) -> int:
    """Runs one command line and gives its exit code. The commands that change a running node work on `machine`."""
    leading, rest = arguments.split_global(argv)
    output.verbosity = 0
    try:
        rest = _in_own_words(rest)
        program = typer.main.get_command(build(rest[:1]))
        with output.Printer() as printer, events.listening(printer):
            return int(arguments.invoke(program, [*leading, *(rest or ["--help"])], machine) or 0)
    except JoinctlError as error:
        output.print_failure(error, as_json=arguments.asks_for_json(rest))
        return error.exit_code


def _in_own_words(words: list[str]) -> list[str]:
    """For the commands of kubeadm's that are not in the list."""
    if words[:1] == ["alpha"]:
        cause = "joinctl has no `alpha`: it holds kubeadm's experiments, of which there are none"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix="see `joinctl --help`"))
    aliases = {"certificates": ["certs", *words[1:]], "help": [*words[1:], "--help"]}
    return aliases.get(words[0], words) if words else words


def _ignore_locale() -> None:
    """As for kubeadm, arguments, paths and output are UTF-8. Python settles the first two when it starts."""
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream, errors in ((sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)


def main() -> None:
    _ignore_locale()
    if "_JOINCTL_COMPLETE" in os.environ:
        from typer.completion import completion_init  # type: ignore[attr-defined]

        completion_init()
        build()(prog_name="joinctl")
    leading, rest = arguments.split_global(sys.argv[1:])
    if rest[:1] in (["init"], ["join"]) and "--rootfs" not in leading:
        from joinctl.cli import head_start

        head_start.begin(rest)
    sys.exit(run(sys.argv[1:]))
