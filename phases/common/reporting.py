"""Puts this node's report on its Node. A run's success does not depend on that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from joinctl.change import node_reports
from joinctl.change.node_reports import NodeReport
from joinctl.cluster.api import Api, path
from joinctl.engine import events
from joinctl.engine.waiting import NotYet
from joinctl.errors import JoinctlError
from joinctl.inputs import own_report
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.node.installed import Installed

_REFRESH_SECONDS = 12 * 3600  # A run that changes nothing writes nothing, unless it is the next day's.


def publish(machine: Machine, installed: Installed, connect: Callable[[], Api]) -> None:
    """For a node that has just been set up. It takes one request."""
    with _noted():
        _write(connect(), installed.name, own_report.read(machine, installed))


def refresh(machine: Machine, connect: Callable[[], Api], begun: tuple[str, str] | None = None) -> None:
    """`begun` is the job and the target of a change that is about to take its first step."""
    with suppress(JoinctlError, NotYet) if begun else _noted():  # The report at the change's end may well get through.
        if not (installed := read_installed(machine)).name:
            return
        api, report = connect(), own_report.read(machine, installed)
        report = replace(report, unfinished=begun[0], target=begun[1]) if begun else report
        if node := api.once("GET", path("Node", installed.name)):
            old = node_reports.on_node(node)
            if not old or replace(old, at=report.at) != report or abs(report.at - old.at) > _REFRESH_SECONDS:
                _write(api, installed.name, report)


def _write(api: Api, name: str, report: NodeReport) -> None:
    patch = {"metadata": {"annotations": {node_reports.ANNOTATION: report.annotation}}}
    api.once("PATCH", path("Node", name), patch, "application/merge-patch+json")


@contextmanager
def _noted() -> Iterator[None]:
    try:
        yield
    except (JoinctlError, NotYet) as reason:
        events.note(f"`joinctl status` elsewhere will not know of this until the next `joinctl apply` here: {reason}")
