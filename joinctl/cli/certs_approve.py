"""`joinctl certs approve`."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from joinctl.cli import output
from joinctl.cli.arguments import command_of
from joinctl.cli.output import Format, Output
from joinctl.errors import PreflightError
from joinctl.machine import Machine
from joinctl.node.conflicts import NOT_A_CONTROL_PLANE

FORMAT_VERSION = 1
_APPROVED = {
    "type": "Approved",
    "status": "True",
    "reason": "JoinctlApproved",
    "message": "The names are the node's own.",
}


@dataclass(frozen=True, kw_only=True)
class ApproveFlags:
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be approved, and change nothing.")] = False
    kubeconfig: Annotated[Path | None, typer.Option(help="Other credentials than this node's own.")] = None
    output: Output = Format.text


def _approve(flags: ApproveFlags, machine: Machine) -> None:
    """It takes no lock, since the kubelet that an apply waits for may be waiting for it."""
    from joinctl.change import approval
    from joinctl.cluster.api import Conflict, path
    from joinctl.engine import events
    from joinctl.inputs import kubelet_certificates
    from joinctl.inputs.cluster import connect_soon
    from joinctl.inputs.installed import read_installed

    if not (installed := read_installed(machine)).is_control_plane:
        raise PreflightError(NOT_A_CONTROL_PLANE)
    api = connect_soon(machine, flags.kubeconfig)
    approved, left = list[str](), list[dict[str, str]]()
    for request, objection in kubelet_certificates.pending(machine, installed, api):
        name = request["metadata"]["name"]
        if objection:
            left.append({"name": name, "reason": objection})
            events.warn([approval.refusal(request, objection)])
            continue
        target = f"{path('CertificateSigningRequest', name)}/approval{'?dryRun=All' * flags.dry_run}"
        with suppress(Conflict):  # Another control plane came first. The resourceVersion binds it to what was checked.
            body = request | {"status": {"conditions": [_APPROVED]}}
            machine.clock.until(partial(api.once, "PUT", target, body), timeout=api.timeout)
            approved.append(name)
            output.say(f"{'would approve' if flags.dry_run else 'approved'} {name}, of {request['spec']['username']}")
    if flags.output is Format.json:
        result = {"ok": True, "dryRun": flags.dry_run, "approved": approved, "pending": left}
        output.print_json({"formatVersion": FORMAT_VERSION, **result})


command = command_of(
    ApproveFlags,
    _approve,
    "Approve each kubelet's request for a serving certificate, if it is for that node's own names alone.\n\n"
    "With serverTLSBootstrap, a timer on every control plane runs this.",
)
