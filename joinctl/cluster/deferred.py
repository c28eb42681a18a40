"""Imports part of a package without running the package's `__init__`, until something asks for a name in it."""

import sys
from importlib.util import find_spec, module_from_spec
from typing import Any


def defer(name: str) -> None:
    """`import kubernetes` loads OAuth, WebSocket and model code: 0.18 s, against 0.05 s for its REST layer alone."""
    spec = None if name in sys.modules else find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        return
    package = module_from_spec(spec)

    def load(attribute: str) -> Any:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load
    sys.modules.setdefault(name, package)
