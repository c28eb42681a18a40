import signal
import threading

import pytest

from joinctl.cli import signals
from joinctl.engine import runner, waiting
from joinctl.engine.graph import Phase, Workflow
from joinctl.errors import JoinctlError, Problem


def test_a_signal_that_a_phases_thread_takes_ends_the_phase():
    """The kernel gives a process's signal to any of its threads, and then the main one sleeps on."""
    seen = []

    def waits(_):
        threading.Event().wait(0.05)
        signal.raise_signal(signal.SIGTERM)
        seen.append(waiting.cancelled.wait(5))

    with pytest.raises(JoinctlError) as caught, signals.interruptible():
        runner.run(Workflow(name="w", phases=(Phase(name="waits", help="", run=waits),)), {"waits"}, None)
    assert (caught.value.code, seen) == ("Interrupted", [True])


def test_a_signal_after_a_failure_does_not_end_the_cancellation_while_a_phase_runs():
    seen, running = [], threading.Event()

    def fail(_):
        running.wait()
        raise JoinctlError(Problem(code="First", cause=""))

    def slow(_):
        running.set()
        waiting.cancelled.wait()
        threading.Event().wait(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
        threading.Event().wait(0.2)
        seen.append(waiting.cancelled.is_set())

    phases = (Phase(name="fail", help="", run=fail), Phase(name="slow", help="", run=slow))
    with pytest.raises(JoinctlError) as caught, signals.interruptible():
        runner.run(Workflow(name="w", phases=phases), {"fail", "slow"}, None)
    assert (caught.value.code, seen) == ("First", [True])
