"""Runs the chosen phases of a workflow, each as soon as those before it are done."""

import time
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from typing import TypeVar

from joinctl.engine import events, waiting
from joinctl.engine.graph import Phase, Workflow
from joinctl.errors import JoinctlError

C = TypeVar("C")


class AlreadyDone(Exception):
    """A phase found the whole job done, so the rest must not run."""


def run(workflow: Workflow[C], chosen: Collection[str], context: C, *, overlap: bool = True) -> None:
    """After a failure or a signal no phase starts, and those under way end before this raises.

    A phase that is not chosen still orders its neighbours, so skipping one never lets two others race.
    """
    if not overlap:
        for phase in workflow.phases:
            copy_context().run(_run_one, phase, phase.name in chosen, context)
        return
    pending = list(workflow.phases)
    done: set[str] = set()
    running: dict[Future[None], str] = {}
    try:
        with ThreadPoolExecutor(len(pending)) as pool:
            try:
                while pending or running:
                    for phase in [phase for phase in pending if workflow.needs(phase) <= done]:
                        pending.remove(phase)
                        running[pool.submit(_run_one, phase, phase.name in chosen, context)] = phase.name
                    for future in waiting.first_done(running):
                        future.result()
                        done.add(running.pop(future))
            except BaseException:
                waiting.cancelled.set()
                while not all(future.done() for future in running):
                    with suppress(KeyboardInterrupt):  # A signal adds nothing to a run that is ending.
                        wait(running)
                raise
    finally:
        waiting.cancelled.clear()


def _run_one(phase: Phase[C], chosen: bool, context: C) -> None:
    events.current_phase.set(phase.name)
    started = time.monotonic()
    outcome: events.Kind | None = None
    try:
        if chosen and phase.applies(context):
            outcome = "failed"
            events.emit("started", phase.help)
            phase.run(context)
            outcome = "finished"
    except AlreadyDone:
        outcome = "finished"
        raise
    except JoinctlError as error:
        error.phase = error.phase or phase.name
        raise
    finally:
        if outcome:
            events.emit(outcome, seconds=time.monotonic() - started)
