"""The tests of this folder that take `cluster` or `alone` run joinctl's commands on the simulation."""

import pytest

from tests.simulation import caching, world
from tests.simulation.sequences import SimulatedOperator


@pytest.fixture
def simulate(tmp_path):
    """Takes the arguments of `world.new`, and gives an operator."""
    with caching.cached():
        yield lambda *names, **options: SimulatedOperator(world.new(*names, **options), tmp_path)


@pytest.fixture
def cluster(simulate):
    """Three control planes and a worker."""
    return simulate()


@pytest.fixture
def alone(simulate):
    """One control plane."""
    return simulate("cp1")
