"""The one place that runs other programs. Arguments never pass through a shell."""

import subprocess
from concurrent.futures import Future, ThreadPoolExecutor

from joinctl.errors import JoinctlError, Problem
from joinctl.host import deadlines

_SECONDS = 60
_ahead: dict[tuple[tuple[str, ...], float, bool], Future[subprocess.CompletedProcess[str]]] = {}


def start_ahead(*command: str) -> None:
    """For a program that only reads. The next plain `run` of the same words gives this one's result."""
    call = (command, _SECONDS, True)
    _ahead[call] = ThreadPoolExecutor(1).submit(_run, *call)


def run(*command: str, timeout: float = _SECONDS, check: bool = True) -> subprocess.CompletedProcess[str]:
    """Raises if the program is missing or hangs, and with `check` also if it fails."""
    call = (command, timeout, check)
    return started.result() if (started := _ahead.pop(call, None)) else _run(*call)


def _run(command: tuple[str, ...], timeout: float, check: bool) -> subprocess.CompletedProcess[str]:
    timeout = deadlines.kubelet(timeout)
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=timeout
        )
    except OSError as error:
        cause = f"cannot run {command[0]}: {error.strerror}"
        raise JoinctlError(Problem(code="ProgramMissing", cause=cause, fix="install it, or put it on PATH")) from None
    except subprocess.TimeoutExpired:
        cause = f"`{' '.join(command)}` did not end within {timeout:g} s"
        raise JoinctlError(Problem(code="ProgramFailed", cause=cause)) from None
    if check and result.returncode:
        cause = f"`{' '.join(command)}` failed with status {result.returncode}"
        raise JoinctlError(Problem(code="ProgramFailed", cause=cause, detail=tuple(result.stderr.splitlines()[-10:])))
    return result
