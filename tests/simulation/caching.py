"""Remembers the answers of joinctl's slowest pure functions, since a sequence asks the same thousands of times."""

import contextlib
import functools
import io
import marshal
import pickle
import types
from unittest import mock

from joinctl import documents
from joinctl.manifests import named, parts, program, reading
from joinctl.node import compare, plan, settings
from joinctl.node.remembered import Remembered
from joinctl.objects import components, coredns, kube_proxy, kubelet_config
from joinctl.patching import engine
from joinctl.pki import keys
from joinctl.units.service import Service

_MOST = 2000


def _remembering(function, freeze, *, copied=False):
    """`freeze` makes a key of the arguments. A result that its caller may change is `copied`."""
    known = {}

    @functools.wraps(function)
    def answer(*arguments, **others):
        try:
            key = freeze((arguments, others))
        except ValueError:  # They hold more than it can take.
            return function(*arguments, **others)
        if key not in known:
            if len(known) > _MOST:
                known.clear()
            result = function(*arguments, **others)
            known[key] = marshal.dumps(result) if copied else result
        return marshal.loads(known[key]) if copied else known[key]

    return answer


def _plain(value):
    return marshal.dumps(value, 2)


class _Keys(pickle.Pickler):
    def reducer_override(self, value):
        """A local function is its name and what it has closed over."""
        if isinstance(value, types.FunctionType) and "<" in value.__qualname__:
            return tuple, ([value.__qualname__, *(cell.cell_contents for cell in value.__closure__ or ())],)
        return NotImplemented


def _pickled(value):
    """Without pickle's references, which differ between equal values."""
    pickler = _Keys(file := io.BytesIO())
    pickler.fast = True
    pickler.dump(value)
    return file.getvalue()


_PATCHES = [mock.patch.object(keys, "make_ahead", return_value=None)]  # Its keys are of a kind that no node here uses.
_values = _remembering(
    lambda found, values=named._values: [*values(found)], lambda given: _plain(given[0][0].container)
)
_PATCHES += [mock.patch.object(named, "_values", _values)]
_PATCHES += [
    mock.patch.object(module, name, _remembering(getattr(module, name), freeze, copied=copied))
    for module, name, freeze, copied in (
        (documents, "load", _plain, True),
        (documents, "dump", _plain, False),
        (reading, "flag", _plain, False),
        (reading, "mounts", _plain, False),
        (reading, "on_host", _plain, False),
        (program.Program, "of", _plain, False),
        *((module, "retype", _pickled, True) for module in (compare, components, coredns, engine, parts)),
        *((module, "completed", _pickled, True) for module in (kube_proxy, kubelet_config)),
        (plan, "_plan", _pickled, False),
        (settings, "stored_cluster", _pickled, False),
        (Remembered, "parse", _pickled, False),
        (Service, "parse", _pickled, False),
        (documents, "parse", _plain, False),
    )
]


@contextlib.contextmanager
def cached():
    with contextlib.ExitStack() as stack:
        for patch in _PATCHES:
            stack.enter_context(patch)
        yield
