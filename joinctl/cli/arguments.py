"""Makes typer read a command line as kubeadm does."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, Any, TypeVar, get_type_hints

import typer

from joinctl.errors import InputError, JoinctlError, Problem
from joinctl.host import called

if TYPE_CHECKING:
    from joinctl.machine import Machine

F = TypeVar("F")

_GLOBAL = ("-v", "--v", "--vmodule", "--rootfs")
# kubeadm had these until 1.33. They only shaped its own log, so they are dropped, with the words that each takes.
_LOGGING = {"--log-file": 1, "--log-file-max-size": 1}
_LOGGING |= dict.fromkeys(("--add-dir-header", "--one-output", "--skip-headers", "--skip-log-headers"), 0)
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
        elif name in _LOGGING:
            if _LOGGING[name] and not equals:
                next(words, "")
        elif name == "--experimental-output":  # kubeadm 1.31 still takes this older name.
            rest.append(f"--output{equals}{value}")
        elif word.startswith("-v") and word[2:].isdigit():
            leading.append(word)
        else:
            rest.append(word)
    return leading, _command_first(["version", *rest[1:]] if rest[:1] == ["--version"] else rest)


def _command_first(words: list[str]) -> list[str]:
    """kubeadm also takes a command's own flags before its name, as in `--kubeconfig FILE token create`.

    There, a flag without `=` owns the next word.
    """
    end = 0
    while end < len(words) and words[end].startswith("-") and words[end] not in ("-h", "--help"):
        end += 1 if "=" in words[end] else 2
    names = list(takewhile(lambda word: not word.startswith("-"), words[end:]))
    return [*names, *words[:end], *words[end + len(names) :]]


def asks_for_json(argv: list[str]) -> bool:
    joined = [*argv, *map("=".join, pairwise(argv))]
    return any(word in ("-ojson", "-o=json", "--output=json") for word in joined)


def invoke(program: Any, argv: list[str], machine: "Machine | None" = None) -> Any:
    """Runs a command that typer built. A mistake in the flags becomes an InputError."""
    opposites: dict[str, list[str]] = {}
    for command in _commands(program):
        command.get_help = _help
        for switch in (each for each in command.params if getattr(each, "is_flag", False)):
            opposites |= dict.fromkeys(switch.opts, switch.secondary_opts[:1])
            opposites |= dict.fromkeys(switch.secondary_opts, switch.opts[:1])
    try:
        words = _subcommands_first(program, list(_go_style(argv, opposites)), opposites)
        return program.main(words, called.name(), standalone_mode=False, obj=machine)
    except _UsageError as error:
        fix = f"see `{error.ctx.command_path if error.ctx else called.name()} --help`"
        raise InputError(Problem(code="InvalidFlag", cause=error.format_message(), fix=fix)) from None
    except typer.Abort:
        raise JoinctlError(Problem(code="Interrupted", cause="stopped at the operator's request")) from None


def command_of(
    flags: type[F], handler: Callable[[F], Any] | Callable[[F, "Machine"], Any], help: str = ""
) -> Callable[..., Any]:
    """A typer command whose options are the fields of a dataclass, so that commands can share and inherit them.

    A handler with a second parameter also gets the machine to work on.
    """
    call: Callable[..., Any] = handler

    def command(context: typer.Context, **values: Any) -> Any:
        if len(inspect.signature(handler).parameters) == 1:
            return call(flags(**values))
        from joinctl.machine import Machine

        return call(flags(**values), context.obj or Machine())

    parameters = (inspect.signature(command).parameters["context"], *inspect.signature(flags).parameters.values())
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = get_type_hints(flags, include_extras=True) | {"context": typer.Context}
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


def _commands(command: Any) -> Iterator[Any]:
    yield command
    for subcommand in getattr(command, "commands", {}).values():
        yield from _commands(subcommand)


def _help(context: Any) -> str:
    from joinctl.cli import help

    return help.text(context)


def _subcommands_first(program: Any, words: list[str], switches: Collection[str]) -> list[str]:
    """A subcommand's flags may also stand before its name, as in `config images --config FILE list`."""
    front: list[str] = []
    flags: list[str] = []
    command = program
    while words and hasattr(command, "commands") and words[0] not in ("-h", "--help", "--"):
        word, *words = words
        if word in command.commands:
            front.append(word)
            command = command.commands[word]
        elif word.startswith("-"):
            values = 0 if "=" in word or word in switches or (word[1:2] != "-" and len(word) > 2) else 1
            (front if command is program else flags).extend([word, *words[:values]])
            words = words[values:]
        else:
            return [*front, word, *flags, *words]
    return [*front, *flags, *words]


def _go_style(argv: list[str], switches: Mapping[str, list[str]]) -> Iterator[str]:
    """Go programs also take `--switch=false` and `-o=json`. `switches` has the opposite of each, if there is one."""
    for word in argv:
        name, equals, value = word.partition("=")
        if name in switches and value.lower() in _TRUE + _FALSE:
            yield from [name] if value.lower() in _TRUE else switches[name]
        elif equals and len(name) == 2 and name[0] == "-" and name not in switches:
            yield from (name, value)
        else:
            yield word
