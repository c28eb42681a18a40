"""On a terminal, a line for each running phase: for how long it has run, and what it is doing or waiting for."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from joinctl.cli import terminal

_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Display:
    """A terminal that has gone away must not stop a run."""

    def __init__(self, lines: Callable[[], list[str]]) -> None:
        def draw() -> Text:
            frame, columns = _FRAMES[int(time.monotonic() * 10) % len(_FRAMES)], terminal.width(sys.stderr)
            return Text("\n".join(part for line in lines() for part in terminal.wrap(f"{frame} {line}", columns)))

        self._live = Live(
            console=Console(stderr=True),
            get_renderable=draw,
            refresh_per_second=10,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()

    def above(self, text: str) -> None:
        self._live.console.print(Text.from_ansi(text), soft_wrap=True)

    def refresh(self) -> None:
        with suppress(OSError):
            self._live.refresh()

    def close(self) -> None:
        with suppress(OSError):
            self._live.stop()
