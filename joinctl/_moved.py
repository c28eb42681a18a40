"""Keeps public modules importable at the paths where an earlier release had them."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "joinctl.events": "joinctl.engine.events",
    "joinctl.graph": "joinctl.engine.graph",
    "joinctl.runner": "joinctl.engine.runner",
    "joinctl.waiting": "joinctl.engine.waiting",
    "joinctl.wants": "joinctl.engine.wants",
    "joinctl.host.changes": "joinctl.engine.changes",
    "joinctl.phases.join_run": "joinctl.phases.join.run",
    "joinctl.phases.run": "joinctl.phases.common.run",
}


class Finder:
    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
