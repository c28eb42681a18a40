"""Runs inside a node: takes its static pods away and brings them back in an upgrade's order, each as soon as it can.

There is no check, no snapshot, no new certificate, no wait to see a component stay up, and no kubelet restart.
"""

import socket
import time

from joinctl.components.replacement import Replacement
from joinctl.config.layout import Layout
from joinctl.host.cri import KNOWN_SOCKETS, Runtime
from joinctl.machine import Machine


def replace(*groups: tuple[str, ...]) -> None:
    """They go and come back a group at a time. An API server that outlasts its etcd would hold the kubelet up."""
    layout, names = Layout(), [name for group in groups for name in group]
    old = {name: Replacement(Machine(), Runtime(KNOWN_SOCKETS[0]), name, socket.gethostname()) for name in names}
    for group in reversed(groups):
        for name in group:
            layout.manifest(name).rename(layout.kubernetes / name)
        for name in group:
            old[name].wait_until_ended(60)
    for name in reversed(names):
        old[name].wait_until_released()
    for group in groups:
        for name in group:
            (layout.kubernetes / name).rename(layout.manifest(name))
        while not all(old[name].is_serving() for name in group):
            time.sleep(0.1)


if __name__ == "__main__":
    replace(("etcd",), ("kube-apiserver",))
    replace(("kube-controller-manager", "kube-scheduler"))
