"""Runs inside a node: takes its static pods away and brings them back in an upgrade's order, each as soon as it can.

There is no check, no snapshot, no new certificate, no wait to see a component stay up, and no kubelet restart.
"""

import socket
import time

from joinctl.config.layout import Layout
from joinctl.engine.changes import Changes
from joinctl.host.cri import KNOWN_SOCKETS, Runtime
from joinctl.phases.apply.replacing import Replacement
from joinctl.phases.common.health import Health


def replace(*groups: tuple[str, ...]) -> None:
    """All go at once, and they come back a group at a time."""
    layout, names = Layout(), [name for group in groups for name in group]
    health = Health(layout, Changes(), 0)
    probes = {name: health.probe(name, health.pod(name) or {}) for name in names}
    old = {name: Replacement(Runtime(KNOWN_SOCKETS[0]), name, socket.gethostname()) for name in names}
    for name in names:
        layout.manifest(name).rename(layout.kubernetes / name)
    for name in reversed(names):
        old[name].see_off(60, wholly=True)
    for group in groups:
        for name in group:
            (layout.kubernetes / name).rename(layout.manifest(name))
        while not all(probes[name]() for name in group):
            time.sleep(0.1)


if __name__ == "__main__":
    replace(("etcd",), ("kube-apiserver",))
    replace(("kube-controller-manager", "kube-scheduler"))
