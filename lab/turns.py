"""One lab at a time, in the order of asking.

Each asker locks a ticket file and then waits for every earlier ticket. The kernel frees a dead process's lock.
"""

import contextlib
import fcntl
import os
import shlex
import sys
from pathlib import Path
from typing import IO

from lab.process import LabError, say


def take(queue: Path) -> IO[str]:
    """Blocks until it is the caller's turn, which lasts until every copy of the returned file is closed."""
    queue.mkdir(parents=True, exist_ok=True)
    me = f"process {os.getpid()} "
    with (queue / "door").open("w") as door:
        fcntl.flock(door, fcntl.LOCK_EX)
        tickets = sorted(queue.glob("*.ticket"))
        ahead = {ticket: holder for ticket in tickets if (holder := _holder(ticket))}
        if any(holder.startswith(me) for holder in ahead.values()):
            raise LabError("this process has a lab already, and would wait for itself: close that one first")
        mine = (queue / f"{int(tickets[-1].stem) + 1 if tickets else 0:012}.ticket").open("w")
        fcntl.flock(mine, fcntl.LOCK_EX)
        mine.write(f"{me}({shlex.join(sys.argv)[-120:]})")
        mine.flush()
    try:
        for done, (ticket, holder) in enumerate(ahead.items()):
            say(f"waiting for {holder}; {len(ahead) - done} ahead in the queue")
            with contextlib.suppress(FileNotFoundError), ticket.open() as earlier:
                fcntl.flock(earlier, fcntl.LOCK_SH)
    except BaseException:
        mine.close()
        raise
    return mine


def _holder(ticket: Path) -> str | None:
    """Who holds a ticket. A spent one is thrown away."""
    with ticket.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read()
    ticket.unlink()
    return None
