"""`joinctl completion`."""

from enum import Enum
from typing import Annotated

import typer

from joinctl.host import called


class Shell(str, Enum):
    bash = "bash"
    zsh = "zsh"
    fish = "fish"


def command(shell: Annotated[Shell, typer.Argument(help="The shell to complete for.")]) -> None:
    """Print a completion script. To use it: source <(joinctl completion bash)"""
    from typer.completion import get_completion_script  # type: ignore[attr-defined]

    print(get_completion_script(prog_name=called.name(), complete_var="_JOINCTL_COMPLETE", shell=shell.value))
