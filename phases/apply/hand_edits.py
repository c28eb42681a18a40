"""Finds hand edits in files of which joinctl does not know what they were made from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from joinctl.cluster.api import path
from joinctl.drift import hand_edits
from joinctl.drift.pending import Pending
from joinctl.engine.wants import Reader
from joinctl.node.plan import NodePlan
from joinctl.objects import last_change
from joinctl.phases.apply.base import ChangeRun


def caught_up(run: ChangeRun, base: NodePlan) -> Reader:
    """Reads the node's files as they would be with the settings of `base`."""

    def is_outdated(file: Path) -> bool:
        name = "kubelet-config" if file == run.layout.kubelet_config else "kubeadm-config"
        stored = run.api.get(path("ConfigMap", name, "kube-system")) if run.api else None
        return stored is not None and last_change.of(stored) > run.machine.disk.times(file).written

    return hand_edits.caught_up(base, run.installed, run.changes.read, is_outdated)


def told_apart(run: ChangeRun, base: NodePlan, items: Sequence[Pending]) -> Iterator[Pending]:
    """On a node that remembers nothing, a file that only lacks settings of `base` is not edited."""
    for item in items:
        if item.edited and not run.installed.remembered:
            item = replace(item, edited=bool(hand_edits.lost(Path(item.subject), run.plan, base, caught_up(run, base))))
        yield item
