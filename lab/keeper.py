"""The process that outlives a lab's owner in order to clean up, even after kill -9.

It holds the lab's turn and the switch's network namespace. It sweeps when its stdin closes, unless the lab is
to be kept; then it waits for SIGTERM.
"""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import IO

from lab import cache, cgroups
from lab.process import run, wait_for

_MODULE = "lab.keeper"


def state() -> Path:
    """The folder of the lab that is running."""
    return cache.folder() / "running"


def start(turn: IO[str]) -> subprocess.Popen[str]:
    keeper = subprocess.Popen(
        ["unshare", "--net", sys.executable, "-m", _MODULE],
        cwd=cache.CHECKOUT,
        env={**os.environ, "JOINCTL_LAB_CACHE": str(cache.folder())},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[turn.fileno()],
        start_new_session=True,  # Out of the reach of Ctrl-C.
        text=True,
    )
    (state() / "keeper").write_text(str(keeper.pid))
    return keeper


def running() -> int | None:
    """The keeper's process id. The file alone is not trusted, since ids are used again."""
    with contextlib.suppress(OSError, ValueError):
        pid = int((state() / "keeper").read_text())
        if Path(f"/proc/{pid}/cmdline").read_text().endswith(f"\0{_MODULE}\0"):
            return pid
    return None


def keep() -> None:
    (state() / "kept").touch()


def is_kept() -> bool:
    return (state() / "kept").exists()


def dismiss(pid: int) -> None:
    os.kill(pid, signal.SIGTERM)
    wait_for("the lab to go down", lambda: running() != pid)


def sweep() -> None:
    """Removes what a lab left. Only for whoever has the turn."""
    with contextlib.suppress(FileNotFoundError):
        cgroups.remove([Path(line) for line in (state() / "cgroups").read_text().splitlines()])
    run("rm", "-rf", "--one-file-system", state())


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        print("ready", flush=True)
        sys.stdin.read()
        if is_kept():
            signal.pause()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sweep()


if __name__ == "__main__":
    main()
