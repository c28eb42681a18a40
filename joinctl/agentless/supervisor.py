"""Keeps a control plane's processes running where there is no systemd. It is a program: `supervisor.py FOLDER`.

It lives as long as the cluster, so it imports only the standard library. With `--attached` it also stops when its
standard input closes, which is how it notices the end of `init --foreground`, however that came.
"""

import ctypes
import fcntl
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
PLAN, STATUS = "processes.json", "status.json"
PID = "supervisor.pid"  # Locked by the supervisor, so the kernel can say which process that is.
ALIVE = "processes.lock"  # Locked until the last component has gone too.
STOP_SECONDS = 20

_PR_SET_PDEATHSIG = 1
_LOG_BYTES = 20 << 20
_FIRST_DELAY, _LONGEST_DELAY, _SETTLED_AFTER = 0.5, 30.0, 60.0
_TICK = 1.0


class _Child:
    def __init__(self, wanted: dict[str, Any], alive: int) -> None:
        self.name: str = wanted["name"]
        self.process: subprocess.Popen[bytes] | None = None
        self.exits = 0
        self.due = 0.0
        self._wanted, self._alive, self._log = wanted, alive, Path(wanted["log"])
        self._delay, self._since = _FIRST_DELAY, 0.0

    def tend(self) -> None:
        if self.process and (status := self.process.poll()) is not None:
            self._ended(f"was ended by signal {-status}" if status < 0 else f"exited with status {status}")
        if not self.process and time.monotonic() >= self.due:
            self._start()
        with suppress(OSError):
            if self._log.stat().st_size > _LOG_BYTES:  # The component keeps the file open, so it is cut in place.
                with suppress(OSError):
                    shutil.copyfile(self._log, f"{self._log}.1")
                os.truncate(self._log, 0)

    def stop(self) -> None:
        for kind in (signal.SIGTERM, signal.SIGKILL):
            if self.process and self.process.poll() is None:  # Until it is reaped, its ID cannot be another's.
                os.killpg(self.process.pid, kind)
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(STOP_SECONDS)
        _say(f"stopped {self.name}")

    def _start(self) -> None:
        self._since, parent, prctl = time.monotonic(), os.getpid(), ctypes.CDLL(None).prctl

        def die_with_parent() -> None:
            """So that there is never a component left whose ID someone would have to remember."""
            prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
            if os.getppid() != parent:
                os._exit(1)

        try:
            with os.fdopen(os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as log:
                self.process = subprocess.Popen(
                    self._wanted["argv"],
                    env={"PATH": os.environ.get("PATH", os.defpath), **self._wanted["environment"]},
                    cwd=self._wanted["directory"],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=(self._alive,),
                    start_new_session=True,
                    preexec_fn=die_with_parent,
                )
        except (OSError, ValueError) as error:
            with suppress(OSError), self._log.open("a") as text:
                text.write(f"error: cannot start {self.name}: {error}\n")
            self._ended(f"could not start: {error}")
        else:
            _say(f"started {self.name} as process {self.process.pid}")

    def _ended(self, how: str) -> None:
        if time.monotonic() - self._since > _SETTLED_AFTER:
            self._delay = _FIRST_DELAY
        _say(f"{self.name} {how}; starting it again in {self._delay:g} s")
        self.process, self.exits, self.due = None, self.exits + 1, time.monotonic() + self._delay
        self._delay = min(self._delay * 2, _LONGEST_DELAY)


def supervise(folder: Path, *, attached: bool) -> None:
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake)
    for kind in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(kind, lambda *_: None)
    own, alive = (os.open(folder / name, os.O_RDWR | os.O_CREAT, 0o600) for name in (PID, ALIVE))
    fcntl.lockf(own, fcntl.LOCK_EX | fcntl.LOCK_NB)
    fcntl.flock(alive, fcntl.LOCK_EX)
    os.ftruncate(own, 0)
    os.write(own, f"{os.getpid()}\n".encode())
    children = [_Child(wanted, alive) for wanted in json.loads((folder / PLAN).read_bytes())["processes"]]
    reported = None
    try:
        while True:
            for child in children:
                child.tend()
            status = {each.name: {"pid": each.process and each.process.pid, "exits": each.exits} for each in children}
            if status != reported and _report(folder, status):
                reported = status
            pause = min([_TICK, *(max(0, child.due - time.monotonic()) for child in children if not child.process)])
            ready = select.select([woken, 0] if attached else [woken], [], [], pause)[0]
            if 0 in ready or (ready and set(os.read(woken, 512)) & {signal.SIGTERM, signal.SIGINT}):
                return
            if not os.fstat(own).st_nlink:
                _say("the data directory is gone")  # Nothing could find these processes any more.
                return
    finally:
        for child in reversed(children):
            child.stop()
        os.ftruncate(own, 0)


def _report(folder: Path, status: dict[str, Any]) -> bool:
    """A full disk must not stop the supervising."""
    with suppress(OSError):
        draft = folder / f".{STATUS}.joinctl"
        draft.write_text(json.dumps({"formatVersion": FORMAT_VERSION, "pid": os.getpid(), "processes": status}))
        draft.replace(folder / STATUS)
        return True
    return False


def _say(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {text}\n".encode(errors="replace"))


if __name__ == "__main__":
    supervise(Path(sys.argv[1]), attached="--attached" in sys.argv[2:])
