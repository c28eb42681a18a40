"""Remembers the answers of joinctl's slowest pure functions, since a sequence asks the same thousands of times."""

import contextlib
import functools
import marshal
from unittest import mock

from joinctl import documents

_load, _dump = documents.load, documents.dump


@functools.lru_cache(maxsize=4096)
def _loaded(data, name):
    return marshal.dumps(_load(data, name))


@functools.lru_cache(maxsize=4096)
def _dumped(frozen):
    return _dump(marshal.loads(frozen))


def _dump_once(value):
    try:
        return _dumped(marshal.dumps(value, 2))
    except ValueError:  # It holds more than plain values.
        return _dump(value)


@contextlib.contextmanager
def cached():
    with mock.patch.multiple(documents, load=lambda data, name: marshal.loads(_loaded(data, name)), dump=_dump_once):
        yield
