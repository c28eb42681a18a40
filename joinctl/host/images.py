"""Pulling the images that a node lacks."""

import math
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from joinctl.engine import events, waiting
from joinctl.engine.changes import Changes
from joinctl.errors import JoinctlError, Problem
from joinctl.host import logs
from joinctl.host.cri import CriError, Runtime

_TRIES = 3  # At first boot the network may be a moment late.
_AT_ONCE = 8
_KUBELETS_OWN = (
    ". The kubelet's credentials serve only its own pulls: init, join and upgrade leave the images to it "
    "with --ignore-preflight-errors=ImagePull"
)


def pull_missing(
    runtime: Runtime, images: Iterable[str], *, policy: str = "IfNotPresent", serial: bool = False, changes: Changes
) -> list[Problem]:
    """A pull only fills a cache, so it is no change to the host and is not counted as one."""
    if policy == "Never":
        return []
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
                left -= waiting.first_done(left)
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
    def attempt() -> None:
        waiting.pause(0)
        try:
            runtime.pull(image)
        except CriError as error:
            cause, fix, detail = f"cannot pull {image}", logs.pull_fix(error.reason), (error.reason,)
            if fix == logs.NEEDS_CREDENTIALS:
                fix += _KUBELETS_OWN
            if logs.NO_SPACE in error.reason:
                cause = f"no room for the image {image}"
                raise JoinctlError(Problem(code="DiskFull", cause=cause, fix=logs.FREE_SPACE, detail=detail)) from None
            if error.status in ("NOT_FOUND", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED"):
                raise JoinctlError(Problem(code="ImagePull", cause=cause, fix=fix, detail=detail)) from None
            raise waiting.NotYet(cause, code="ImagePull", fix=fix, detail=detail) from None

    started = time.monotonic()
    try:
        waiting.until(attempt, timeout=math.inf, interval=1.25, tries=_TRIES)
    except JoinctlError as error:
        return error.problems[0]
    events.note(f"pulled {image} in {time.monotonic() - started:.1f} s")
    return None
