"""Seeded sequences of commands and faults on a simulated cluster. `SimulatedOperator` holds each to the promises.

SEQUENCES in the environment asks for that many from each start, of up to four commands. Otherwise they are short.
"""

import itertools
import os

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from joinctl.change import irreversible
from joinctl.components import kubelet
from joinctl.phases.change.lease import Lease
from joinctl.phases.change.objects import Objects
from joinctl.phases.change.run import ChangeRun
from tests.simulation import caching, sequences, strategies
from tests.simulation.commands import SETTINGS, Command
from tests.simulation.sequences import Fault

_EACH = 25
_COUNT, _LONGEST = (int(os.environ["SEQUENCES"]), 4) if "SEQUENCES" in os.environ else (200, 2)
_QUICK, *_OTHERS = itertools.product(("at_rest", "under_way"), range(_COUNT // _EACH))


@pytest.mark.parametrize(
    ("start", "number"), [_QUICK, *(pytest.param(*each, marks=pytest.mark.cluster_wide) for each in _OTHERS)]
)
def test_no_sequence_breaks_a_promise(start, number, tmp_path):
    @seed(number)
    @settings(max_examples=_EACH, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(getattr(strategies, start), st.lists(strategies.steps, min_size=1, max_size=_LONGEST))
    def play(history, sequence):
        operator = sequences.after(history, tmp_path)
        for command, fault in sequence:
            operator.play(command, fault)

    with caching.cached():
        play()


def without_turns(patch):
    """A plan that was made before the Lease is stored as it is."""
    patch(ChangeRun, "take_lease", lambda run: not run.lease.take(run.observed.installed.name))
    patch(Lease, "check", lambda lease: None)
    patch(Objects, "_store_planned", lambda objects, delta, seen: objects.store(delta))


def without_keeping_keys(patch):
    """The way back restores the API server's manifest, whatever it has written since."""
    patch(irreversible, "TABLE", irreversible.TABLE[:-1])


def without_settling(patch):
    """A kubelet counts as running once it has answered."""
    patch(kubelet, "_SETTLES", 0)
    patch(kubelet.Kubelet, "manages_containers", lambda _: True)


FAULTS = {
    without_turns: "no other node's update is lost",
    without_keeping_keys: "no key that data needs is gone",
    without_settling: "exit 0 means that it runs",
}
_SHOWN_BY = {
    without_turns: [(Command("cp1", "setting", value=1), Fault("lost-lease", 3, Command("cp2", "setting", value=1)))],
    without_keeping_keys: [
        *((Command(node, "encrypt", "kube-apiserver", ("identity", "k1")), None) for node in SETTINGS),
        (Command("cp1", "encrypt", "kube-apiserver", ("k1", "identity")), None),
        (Command("cp2", "rollback"), None),
    ],
    without_settling: [(Command("cp1", "break", "kubelet"), None)],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_an_earlier_release_is_caught(cluster, monkeypatch, fault):
    fault(monkeypatch.setattr)
    *earlier, last = _SHOWN_BY[fault]
    for step in earlier:
        cluster.play(*step)
    with pytest.raises(AssertionError, match=f"BROKEN: {FAULTS[fault]}"):
        cluster.play(*last)
