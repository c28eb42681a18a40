"""Starting, finding and stopping the supervisor of one control plane."""

import fcntl
import json
import os
import signal
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from joinctl.agentless import supervisor
from joinctl.agentless.home import Home
from joinctl.agentless.processes import ORDER, Process
from joinctl.engine import files
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, JoinctlError, PreflightError, Problem
from joinctl.host import deadlines

LOGS = (*ORDER, "supervisor")
_FLOCK = struct.Struct("hhqqi4x")
_START_SECONDS = 30


class Supervised:
    kind = "supervisor"

    def __init__(self, home: Home) -> None:
        self._home = home
        self.child: subprocess.Popen[bytes] | None = None  # The supervisor, if this process started it.
        self.offsets = dict.fromkeys(LOGS, 0)  # Where each log ended before that.

    def paths(self) -> list[Path]:
        """All that starting may leave on disk."""
        books = (supervisor.PLAN, supervisor.STATUS, supervisor.PID, supervisor.ALIVE)
        logs = [Path(f"{self._home.log(name)}{suffix}") for name in LOGS for suffix in ("", ".1")]
        return [*(self._home.private / name for name in books), *logs]

    def is_running(self) -> bool:
        return self._holder() is not None

    def is_present(self) -> bool:
        """Whether the supervisor or any component is left."""
        with self._opened(supervisor.ALIVE) as descriptor:
            try:
                if descriptor is not None:
                    fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return self.is_running()

    def start(self, processes: Sequence[Process], *, attached: bool = False) -> None:
        """The supervisor gets none of this process's files: not the run's lock, and not a pipe that a caller reads."""
        home = self._home
        wanted = [asdict(process) | {"log": str(home.log(process.name))} for process in processes]
        plan = {"formatVersion": supervisor.FORMAT_VERSION, "processes": wanted}
        files.write(home.private / supervisor.PLAN, json.dumps(plan, indent=2).encode(), 0o600)
        files.make_directory(home.logs, 0o700)
        self.offsets = {name: home.log(name).stat().st_size if home.log(name).exists() else 0 for name in LOGS}
        # In the single file and the packages, the executable is joinctl itself and no Python.
        how = ["--agentless-supervisor"] if hasattr(sys, "frozen") else ["-I", "-S", supervisor.__file__]
        command = [sys.executable, *how, str(home.private)]
        with files.explained("start a supervisor for", home.root), home.log("supervisor").open("ab") as log:
            (home.private / supervisor.STATUS).unlink(missing_ok=True)
            self.child = child = subprocess.Popen(
                [*command, "--attached"] if attached else command,
                stdin=subprocess.PIPE if attached else subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env={name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
                start_new_session=True,
            )
        _wait(lambda: child.poll() is not None or bool(self._status()), "the supervisor is starting", _START_SECONDS)
        if not self._status():
            child.kill()
            raise self._gone()

    def stop(self) -> None:
        """The ID comes from the kernel's lock table, never from a file, so it cannot be one that was reused."""
        if pid := self._holder():
            self._signal(pid, signal.SIGTERM, lambda: self._holder() == pid)
        seconds = (len(ORDER) + 1) * supervisor.STOP_SECONDS
        _wait(lambda: not self.is_present() or self._holder() == 0, "the control plane is stopping", seconds)
        if self.is_present():
            cause = f"the control plane in {self._home.root} could not be stopped from here"
            fix = "stop it where it was started, such as in its container, then run again"
            raise JoinctlError(Problem(code="StillRunning", cause=cause, fix=fix))
        if self.child:
            self.child.wait()

    def check_reach(self) -> None:
        """Raises unless `restart` can work from here."""
        if not self._holder():
            cause = f"the processes of the control plane in {self._home.root} cannot be restarted from here"
            fix = "run this where it was started, such as in its container, or add --no-restart"
            raise PreflightError(Problem(code="StillRunning", cause=cause, fix=fix))

    def restart(self, name: str) -> None:
        """Ends the component, and returns once the supervisor has seen that. It starts the component again."""
        if not (pid := self._status().get(name, {}).get("pid")):
            return

        def is_gone() -> bool:
            return bool(self._status()[name]["pid"] != pid)

        for kind in (signal.SIGTERM, signal.SIGKILL):
            self._signal(pid, kind, lambda: self._is_child(pid))
            _wait(is_gone, f"{name} is stopping", supervisor.STOP_SECONDS)
            if is_gone():
                return
        cause = f"{name} (process {pid}) does not end"
        raise JoinctlError(Problem(code="StillRunning", cause=cause, fix=f"see {self.where_logs(name)}"))

    def exits(self, name: str) -> int:
        if not self.is_running():
            raise self._gone()
        return int(self._status().get(name, {}).get("exits", 0))

    def log(self, name: str) -> list[str]:
        with suppress(OSError), self._home.log(name).open("rb") as file:
            file.seek(max(self.offsets[name], os.fstat(file.fileno()).st_size - (256 << 10)))
            return file.read().decode(errors="replace").splitlines()
        return []

    def where_logs(self, name: str) -> str:
        return str(self._home.log(name))

    def _gone(self) -> JoinctlError:
        fix, detail = f"run `{self._home.command('init --disable-agent')}`", tuple(self.log("supervisor")[-5:])
        return JoinctlError(Problem(code="NotRunning", cause="the supervisor is not running", fix=fix, detail=detail))

    def _status(self) -> Json:
        return dict(json.loads(files.read(self._home.private / supervisor.STATUS) or b"{}").get("processes", {}))

    def _holder(self) -> int | None:
        """The supervisor's ID; 0 if it is in a PID namespace that cannot be seen from here."""
        with self._opened(supervisor.PID) as descriptor:
            if descriptor is None:
                return None
            answer = fcntl.fcntl(descriptor, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
        kind, *_, pid = _FLOCK.unpack(answer)
        return None if kind == fcntl.F_UNLCK else max(int(pid), 0)

    def _is_child(self, pid: int) -> bool:
        status = (files.read(Path(f"/proc/{pid}/status")) or b"").decode(errors="replace")
        return f"\nPPid:\t{self._holder() or None}\n" in status

    def _signal(self, pid: int, kind: signal.Signals, is_ours: Callable[[], bool]) -> None:
        """`is_ours` is asked while a handle keeps the ID from being reused."""
        with files.explained("stop a process of", self._home.root), suppress(ProcessLookupError):
            try:
                handle = os.pidfd_open(pid)
            except (OSError, AttributeError):  # Linux before 5.3, or a container's system call filter.
                if is_ours():
                    os.kill(pid, kind)
                return
            try:
                if is_ours():
                    signal.pidfd_send_signal(handle, kind)
            finally:
                os.close(handle)

    @contextmanager
    def _opened(self, name: str) -> Iterator[int | None]:
        path = self._home.private / name
        with files.explained("open", path):
            try:
                file = path.open("rb")
            except (FileNotFoundError, NotADirectoryError):
                file = None
        try:
            yield file.fileno() if file else None
        finally:
            if file:
                file.close()


def _wait(is_over: Callable[[], bool], meanwhile: str, seconds: float) -> None:
    """Not even a signal ends it, since that would leave processes behind."""

    def probe() -> None:
        if not is_over():
            raise NotYet(meanwhile)

    with suppress(DeadlineError):
        until(probe, timeout=deadlines.component(seconds), interval=0.01, cancellable=False)
