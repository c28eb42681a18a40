"""Labs for the end-to-end tests. Only one can be open at a time, so tests that share one get their own module."""

import contextlib

import pytest

from lab.lab import Lab
from lab.report import report

_open: list[Lab] = []


@contextlib.contextmanager
def _labs():
    with contextlib.ExitStack() as stack:

        def open_lab(*arguments, **options):
            lab = stack.enter_context(Lab(*arguments, **options))
            _open.append(lab)
            stack.callback(_open.remove, lab)
            return lab

        yield open_lab


@pytest.fixture
def open_lab():
    """Takes Lab's arguments, and returns a lab that closes after the test."""
    with _labs() as opener:
        yield opener


@pytest.fixture
def lab(open_lab):
    return open_lab()


@pytest.fixture(scope="module")
def module_lab():
    with _labs() as opener:
        yield opener()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Adds each node's logs to a failure, while the nodes still exist."""
    outcome = yield
    if outcome.failed:
        outcome.sections += [(f"node {name}", report(node)) for lab in _open for name, node in lab.machines.items()]
    return outcome
