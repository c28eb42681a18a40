"""The kubeconfig with which `doctor` and `status` look at a cluster."""

import os
from contextlib import suppress
from pathlib import Path

from joinctl.errors import InputError, JoinctlError, Problem, Source
from joinctl.machine import Machine


def chosen(machine: Machine, given: Path | None, *last: Path) -> Path | None:
    """Unless one is given, the first that can be read of $KUBECONFIG, admin.conf, ~/.kube/config and `last`."""
    if given:
        if not _can_read(machine, given):
            cause, fix = f"cannot read {given}", "check the path, and that this user may read it"
            raise InputError(Problem(code="InvalidKubeconfig", cause=cause, fix=fix, source=Source("--kubeconfig")))
        return given
    named = [Path(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    own = [Path(home, ".kube/config")] if (home := os.environ.get("HOME")) else []
    usual = (*named, machine.layout.kubeconfig("admin"), *own, *last)
    return next((file for file in usual if _can_read(machine, file)), None)


def _can_read(machine: Machine, file: Path) -> bool:
    with suppress(JoinctlError):
        return machine.disk.read(file) is not None
    return False
