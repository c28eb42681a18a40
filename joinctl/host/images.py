"""Pulling the images that a node lacks."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context

from joinctl import events, logs, waiting
from joinctl.errors import Problem
from joinctl.host.changes import Changes
from joinctl.host.cri import CriError, Runtime

_PAUSES = (0.5, 2)  # Between tries: at first boot the network may be a moment late.
_AT_ONCE = 8


def pull_missing(
    socket: str, images: Iterable[str], *, policy: str = "IfNotPresent", serial: bool = False, changes: Changes
) -> list[Problem]:
    """A pull only fills a cache, so it is no change to the host and is not counted as one."""
    if policy == "Never":
        return []
    runtime = Runtime(socket)
    try:
        wanted = [image for image in dict.fromkeys(images) if policy == "Always" or not _has(runtime, image)]
    except CriError as error:
        cause = f"cannot look for images: {error}"
        return [Problem(code="ImagePull", cause=cause, fix=error.problems[0].fix)]
    if changes.dry_run:
        for image in wanted:
            events.emit("proposal", f"would pull {image}")
        return []
    with ThreadPoolExecutor(1 if serial else _AT_ONCE) as pool:
        pulls = {pool.submit(copy_context().run, _pull, runtime, image): image for image in wanted}
        left = set(pulls)
        try:
            while left:
                names = ", ".join(image.rpartition("/")[2] for pull, image in pulls.items() if pull in left)
                events.progress(f"pulling images, {len(pulls) - len(left)} of {len(pulls)} done: {names}")
                left = wait(left, return_when="FIRST_COMPLETED").not_done
        except BaseException:  # A signal, when no runner is there to end the pulls.
            waiting.cancelled.set()
            raise
    return [problem for pull in pulls if (problem := pull.result())]


def _has(runtime: Runtime, image: str) -> bool:
    try:
        return runtime.has_image(image)
    except CriError as error:
        if error.status in ("UNAVAILABLE", "UNIMPLEMENTED", "DEADLINE_EXCEEDED"):
            raise
        return False  # It is about this image, and the pull will say what.


def _pull(runtime: Runtime, image: str) -> Problem | None:
    started = time.monotonic()
    for pause in (0, *_PAUSES):
        waiting.pause(pause)
        try:
            runtime.pull(image)
        except CriError as error:
            reason = error.reason
            if error.status in ("NOT_FOUND", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED") or logs.NO_SPACE in reason:
                break
        else:
            events.note(f"pulled {image} in {time.monotonic() - started:.1f} s")
            return None
    if logs.NO_SPACE in reason:
        return Problem(code="DiskFull", cause=f"no room for the image {image}", fix=logs.FREE_SPACE, detail=(reason,))
    return Problem(code="ImagePull", cause=f"cannot pull {image}", fix=logs.pull_fix(reason), detail=(reason,))
