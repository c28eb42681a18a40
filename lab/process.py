"""Runs programs, and reports a failure with all that the program printed. Deadlines grow on a slow host."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from joinctl.engine.pace import slowness

Argument = str | os.PathLike[str]
T = TypeVar("T")


class LabError(Exception):
    """The lab could not do what it was asked. The message is meant for a person."""


@contextmanager
def exit_on_failure(program: str) -> Iterator[None]:
    """Ends a command with a LabError's message, or after Ctrl-C with status 130, and without a traceback."""
    try:
        yield
    except LabError as error:
        sys.exit(f"{program}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


@dataclass(frozen=True, kw_only=True)
class Result:
    command: str
    returncode: int
    stdout: str
    stderr: str
    seconds: float

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def __str__(self) -> str:
        return f"`{self.command}` exited with {self.returncode} after {self.seconds:.1f} s\n{self.output}"


def run(
    *command: Argument,
    through: Sequence[Argument] = (),
    input: str | bytes = "",
    env: Mapping[str, str] | None = None,
    check: bool = True,
    timeout: float = 600,
) -> Result:
    """Runs `command`. `through` is a wrapper, such as nsenter, that messages leave out."""
    shown, started = shlex.join(map(str, command)), time.monotonic()
    timeout *= slowness()
    data = input.encode() if isinstance(input, str) else input
    try:
        done = subprocess.run([*through, *command], input=data, env=env, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired as late:
        printed = ((late.stdout or b"") + (late.stderr or b"")).decode(errors="replace")
        raise LabError(f"`{shown}` was still running after {timeout:g} s\n{printed}") from None
    result = Result(
        command=shown,
        returncode=done.returncode,
        stdout=done.stdout.decode(errors="replace"),
        stderr=done.stderr.decode(errors="replace"),
        seconds=time.monotonic() - started,
    )
    if check and result.returncode:
        raise LabError(str(result))
    return result


def wait_for(what: str, probe: Callable[[], T | None], *, timeout: float = 90, every: float = 0.2) -> T:
    """Returns the probe's first true value. A LabError from the probe counts as "not yet"."""
    started = time.monotonic()
    while True:
        reason = ""
        try:
            if value := probe():
                return value
        except LabError as error:
            reason = f": {error}"
        if (waited := time.monotonic() - started) > timeout * slowness():
            raise LabError(f"waited {waited:.0f} s for {what}{reason}")
        time.sleep(every * slowness())


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)
