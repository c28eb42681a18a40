"""`init --foreground`: stays after init, passes on the components' logs, and stops them in order on a signal."""

import os
import signal
import sys
import time
from contextlib import suppress

from joinctl.agentless.home import Home
from joinctl.agentless.supervised import Supervised
from joinctl.errors import JoinctlError, Problem


class Foreground:
    """Made before init runs, so no signal is lost in between: a container's first process has no default action."""

    def __init__(self) -> None:
        self._asked_to_stop = False
        self._supervised: Supervised | None = None
        for kind in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if kind != signal.SIGHUP or signal.getsignal(kind) != signal.SIG_IGN:
                signal.signal(kind, self._stop)

    def stay(self, home: Home, supervised: Supervised) -> None:
        if not (child := supervised.child):
            return
        self._supervised = supervised
        if self._asked_to_stop:
            self._stop()
        sys.stdout.flush()
        while True:
            status = child.poll()
            for name, offset in supervised.offsets.items():
                supervised.offsets[name] = _pass_on(home, name, offset)
            if status is not None:
                break
            time.sleep(0.1)
        if status:
            cause = f"the supervisor ended with status {status}, and the components with it"
            raise JoinctlError(Problem(code="NotRunning", cause=cause, fix="run the same command again"))

    def _stop(self, *_: object) -> None:
        """Done in the handler, so that it works even while a reader of the logs has stopped reading."""
        self._asked_to_stop = True
        if self._supervised and self._supervised.child:
            self._supervised.child.terminate()


def _pass_on(home: Home, name: str, offset: int) -> int:
    """Copies a log's new whole lines to stderr, and gives the offset after them."""
    with suppress(OSError), home.log(name).open("rb") as file:
        offset = offset if offset <= os.fstat(file.fileno()).st_size else 0  # It was rotated.
        file.seek(offset)
        lines = [line for line in file if line.endswith(b"\n")]
        offset += sum(map(len, lines))
        sys.stderr.buffer.writelines(f"[{name}] ".encode() + line for line in lines)
        sys.stderr.buffer.flush()
    return offset
