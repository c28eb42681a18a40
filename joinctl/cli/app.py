"""The `joinctl` program: its commands, and the one place where a failure becomes text and an exit code."""

import os
import sys
from collections.abc import Callable, Collection
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from joinctl import events
from joinctl.cli import arguments, output
from joinctl.errors import JoinctlError

# A command's module has the same name, and holds either a `command` function or an `app` of subcommands.
COMMANDS = {
    "init": "Make this machine the first control plane of a new cluster.",
    "join": "Join this machine to a cluster, as a worker or a control plane.",
    "reset": "Take this machine out of its cluster.",
    "token": "Manage bootstrap tokens.",
    "certs": "Make keys and secrets for a cluster.",
    "config": "Print, validate and migrate configuration; list and pull images.",
    "patches": "Preview a patch folder.",
    "cloud-init": "Print user data that runs init or join at first boot.",
    "doctor": "Look for faults on this node and in its cluster.",
    "etcd": "List and remove the members of stacked etcd.",
    "completion": "Print a shell completion script.",
    "version": "Print joinctl's version.",
}


def _global_flags(
    verbosity: Annotated[int, typer.Option("--v", "-v", help="From 5 on, a failure prints its traceback.")] = 0,
    vmodule: Annotated[str, typer.Option(hidden=True)] = "",
    rootfs: Annotated[Path | None, typer.Option(help="Work inside this root file system.")] = None,
) -> None:
    """Puts a machine into a Kubernetes cluster, as kubeadm does, with its taints, labels and provider ID from the
    first moment."""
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
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    for name, summary in COMMANDS.items():
        module = import_module(f"joinctl.cli.{name.replace('-', '_')}") if name in loaded else None
        if hasattr(module, "app"):
            root.add_typer(getattr(module, "app"), name=name, help=summary, short_help=summary)  # noqa: B009
        else:
            command: Callable[..., None] = getattr(module, "command", _placeholder)
            root.command(name, short_help=summary, context_settings=getattr(module, "SETTINGS", None))(command)
    return root


def run(argv: list[str]) -> int:
    """Runs one command line and gives its exit code."""
    leading, rest = arguments.split_global(argv)
    output.verbosity = 0
    try:
        program = typer.main.get_command(build(rest[:1]))
        with output.Printer() as printer, events.listening(printer):
            return int(arguments.invoke(program, [*leading, *(rest or ["--help"])]) or 0)
    except JoinctlError as error:
        output.print_failure(error, as_json=arguments.asks_for_json(rest))
        return error.exit_code


def main() -> None:
    if "_JOINCTL_COMPLETE" in os.environ:
        from typer.completion import completion_init  # type: ignore[attr-defined]

        completion_init()
        build()(prog_name="joinctl")
    sys.exit(run(sys.argv[1:]))
