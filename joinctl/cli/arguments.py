"""Makes typer read a command line as kubeadm does."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, TypeVar, get_type_hints

import typer

from joinctl.errors import InputError, JoinctlError, Problem

F = TypeVar("F")

_GLOBAL = ("-v", "--v", "--vmodule", "--rootfs")
_TRUE, _FALSE = ("1", "t", "true"), ("0", "f", "false")
# typer does not export the class of its usage errors, only this subclass of it.
_UsageError: Any = next(base for base in typer.BadParameter.__mro__ if base.__name__ == "UsageError")


def split_global(argv: Iterable[str]) -> tuple[list[str], list[str]]:
    """kubeadm's global flags may stand anywhere; typer wants them first."""
    leading: list[str] = []
    rest: list[str] = []
    words = iter(argv)
    for word in words:
        name, equals, value = word.partition("=")
        if name in _GLOBAL:
            leading += [name, value if equals else next(words, "")]
        elif word.startswith("-v") and word[2:].isdigit():
            leading.append(word)
        else:
            rest.append(word)
    return leading, rest


def asks_for_json(argv: list[str]) -> bool:
    joined = [*argv, *map("=".join, pairwise(argv))]
    return any(word in ("-ojson", "-o=json", "--output=json") for word in joined)


def invoke(program: Any, argv: list[str]) -> Any:
    """Runs a command that typer built. A mistake in the flags becomes an InputError."""
    try:
        return program.main(list(_go_style(argv, set(_switches(program)))), "joinctl", standalone_mode=False)
    except _UsageError as error:
        fix = f"see `{error.ctx.command_path if error.ctx else 'joinctl'} --help`"
        raise InputError(Problem(code="InvalidFlag", cause=error.format_message(), fix=fix)) from None
    except typer.Abort:
        raise JoinctlError(Problem(code="Interrupted", cause="stopped at the operator's request")) from None


def command_of(flags: type[F], handler: Callable[[F], Any], help: str = "") -> Callable[..., Any]:
    """A typer command whose options are the fields of a dataclass, so that commands can share and inherit them."""

    def command(**values: Any) -> Any:
        return handler(flags(**values))

    command.__signature__ = inspect.signature(flags)  # type: ignore[attr-defined]
    command.__annotations__ = get_type_hints(flags, include_extras=True)
    command.__doc__ = help
    return command


def parse(flags: type[F], argv: list[str]) -> F:
    """Reads another command's arguments without running it."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(add_help_option=False)(command_of(flags, lambda parsed: parsed))
    parsed: F = invoke(typer.main.get_command(app), argv)
    return parsed


def listed(values: Iterable[str] | None) -> list[str]:
    """kubeadm's list flags may be repeated, or hold several items between commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


def _switches(command: Any) -> Iterator[str]:
    for parameter in command.params:
        if getattr(parameter, "is_flag", False):
            yield from parameter.opts
    for subcommand in getattr(command, "commands", {}).values():
        yield from _switches(subcommand)


def _go_style(argv: list[str], switches: set[str]) -> Iterator[str]:
    """Go programs also take `--switch=true` and `-o=json`."""
    for word in argv:
        name, equals, value = word.partition("=")
        if name in switches and value.lower() in _TRUE + _FALSE:
            yield from [name] if value.lower() in _TRUE else []
        elif equals and len(name) == 2 and name[0] == "-" and name not in switches:
            yield from (name, value)
        else:
            yield word
