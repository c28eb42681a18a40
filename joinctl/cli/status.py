"""`joinctl status`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from joinctl.cli import output, status_json, status_text
from joinctl.cli.arguments import command_of
from joinctl.cli.node_flags import duration
from joinctl.cli.output import Format, Output
from joinctl.doctor import kubeconfigs
from joinctl.doctor.overview import Overview, look
from joinctl.engine.waiting import NotYet
from joinctl.errors import DeadlineError, InputError, JoinctlError, Problem
from joinctl.machine import Machine

_KUBECONFIG = "Default: the first that can be read of $KUBECONFIG, admin.conf and ~/.kube/config."
_WAIT = "Wait this long until the next node may be changed. Exits with 5 if it still may not."


@dataclass(frozen=True, kw_only=True)
class StatusFlags:
    kubeconfig: Annotated[Path | None, typer.Option(help=_KUBECONFIG)] = None
    wait: Annotated[str | None, typer.Option(metavar="DURATION", help=_WAIT)] = None
    output: Output = Format.text


def _status(flags: StatusFlags, machine: Machine) -> None:
    patience, seen = duration("0" if flags.wait is None else flags.wait, "--wait"), list[Overview]()
    if not (file := kubeconfigs.chosen(machine, flags.kubeconfig)):
        cause, fix = "there is no kubeconfig to look with", "run it as root on a control plane, or give --kubeconfig"
        raise InputError(Problem(code="InvalidKubeconfig", cause=cause, fix=fix))
    is_own = not flags.kubeconfig and file == machine.layout.kubeconfig("admin")

    def probe() -> None:
        seen.clear()
        started = machine.clock.monotonic()
        try:
            seen.append(look(machine, None if is_own else file))
        except InputError:
            raise
        except JoinctlError as error:  # A server that has just started knows no token and no role yet.
            raise _not_yet(error.problems[0], type(error)) from None
        if flags.wait is not None and (blocking := seen[0].blocking):
            reason = _not_yet(blocking[0].problem, DeadlineError)
            reason.retry_after = machine.clock.monotonic() - started  # A large cluster is asked less often.
            raise reason

    try:
        machine.clock.until(probe, timeout=patience, interval=1)
    except JoinctlError as error:
        if not seen:
            raise
        _show(seen[0], flags.output, error)
        raise output.Reported(error, unchanged=False) from None
    _show(seen[0], flags.output, None)


def _not_yet(problem: Problem, failure: type[JoinctlError]) -> NotYet:
    reason = NotYet(problem.cause)
    reason.problem, reason.failure = replace(problem, warning=False), failure
    return reason


def _show(overview: Overview, format: Format, error: JoinctlError | None) -> None:
    if format is Format.json:
        output.print_json(status_json.result(overview, error))
    else:
        print(status_text.screen(overview), flush=True)


command = command_of(
    StatusFlags,
    _status,
    "Show every node, etcd's members, and the next command to run. Changes nothing. With --wait, it is the gate "
    "between the nodes of a rolling change.",
)
