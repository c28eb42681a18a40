"""Seeded sequences of commands and faults."""

from hypothesis import strategies as st

from tests.simulation.api import ENDPOINT, FOREIGN, OTHER_ENDPOINT, SILENT
from tests.simulation.commands import FLAGS, SETTINGS, Command
from tests.simulation.sequences import FAULTS, MOVING, UPGRADING, Fault

# The stages of turning encryption on, rotating the key and turning it off, here in any order.
_KEYS = [
    ("identity", "k1"),
    ("k1", "identity"),
    ("k1", "k2", "identity"),
    ("k2", "k1", "identity"),
    ("k2", "identity"),
    (),
]
_planes, _nodes, _values = st.sampled_from([*SETTINGS]), st.sampled_from([*SETTINGS, "w1"]), st.integers(1, 5)


def _command(nodes, what, components=("",), values=None):
    return st.builds(
        Command, nodes, st.just(what), st.sampled_from(components), st.none() if values is None else values
    )


_setting = _command(_planes, "setting", values=_values)
_encrypt = _command(_planes, "encrypt", ["kube-apiserver"], st.sampled_from(_KEYS))
_patch = _command(_planes, "patch", [*FLAGS], _values)
commands = st.one_of(
    _patch,
    _setting,
    _encrypt,
    _command(_planes, "endpoint", values=st.sampled_from([OTHER_ENDPOINT, ENDPOINT, FOREIGN, SILENT])),
    _command(_planes, "break", [*FLAGS, "kubelet"]),
    _command(_nodes, "patch", ["kubelet"], _values),
    _command(_nodes, "label", values=_values),
    *(_command(_nodes, what) for what in ("follow", "rollback", "adopt", "renew", "upgrade")),
)
_steps = st.sampled_from([*range(1, 20), *range(2, 14), *range(20, 80, 4)])
faults = st.one_of(
    st.none(),
    st.builds(Fault, st.sampled_from(["outage", "crash"]), st.just(0)),
    st.builds(Fault, st.sampled_from([kind for kind in FAULTS if kind != "lost-lease"]), _steps),
    st.builds(Fault, st.just("lost-lease"), _steps, st.one_of(_setting, _patch, _encrypt)),
)
steps = st.tuples(commands, faults)


def _begun(runs):
    return st.integers(0, len(runs)).map(lambda count: runs[:count])


# The cluster that a sequence starts on: the keys that its control planes were given, and whether joinctl made it.
at_rest = st.tuples(st.sampled_from([0, 0, 1, 3]).map(lambda stages: tuple(_KEYS[:stages])), st.booleans())
# Then also the runs of a change that spans nodes which are done, and the options that it was made with.
under_way = st.one_of(
    st.tuples(st.just(()), st.booleans(), _begun(MOVING)),
    st.tuples(st.just(()), st.booleans(), _begun(UPGRADING), st.just((("etcd_tag", ""),))),
)
