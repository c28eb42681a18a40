"""`joinctl encryption`: encryption at rest."""

from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Annotated

import typer

from joinctl.change import guards, key_reports
from joinctl.change.api_server import ENCRYPTION as FLAG
from joinctl.change.rotation import progress
from joinctl.cli import output
from joinctl.cli.arguments import command_of
from joinctl.cli.changing import Kubeconfig
from joinctl.cli.columns import aligned
from joinctl.cli.output import Format, Output
from joinctl.cli.rotating import GOES_ON, StagedFlags
from joinctl.engine.wants import Json
from joinctl.errors import PreflightError, Problem
from joinctl.inputs import observe
from joinctl.machine import Machine
from joinctl.node.conflicts import NOT_A_CONTROL_PLANE
from joinctl.objects.rotation import ENCRYPTION
from joinctl.validation.review import Review

FORMAT_VERSION = 1
app = typer.Typer(rich_markup_mode=None)


class Provider(str, Enum):
    secretbox = "secretbox"
    aesgcm = "aesgcm"
    aescbc = "aescbc"


@dataclass(frozen=True, kw_only=True)
class EncryptionFlags(StagedFlags):
    provider: Annotated[
        Provider | None, typer.Option(help="Of the new key. Default: the present key's, or secretbox.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class StatusFlags:
    kubeconfig: Kubeconfig = None
    output: Output = Format.text


def _change(job: str, flags: EncryptionFlags, machine: Machine) -> None:
    provider = flags.provider.value if flags.provider else ""
    flags.run(f"encryption {job}", machine, subject=ENCRYPTION, job=job, provider=provider)


def _status(flags: StatusFlags, machine: Machine) -> None:
    observed = observe.live(machine, flags.kubeconfig)
    guards.check_node(observed, Review())
    if not observed.installed.is_control_plane:
        raise PreflightError(NOT_A_CONTROL_PLANE)
    if error := observed.ask.unreachable():
        raise error
    server = observed.running_server
    reports = {observed.installed.name: key_reports.of(server.encryption)}
    reports |= {peer.name: peer.keys for peer in observed.ask.peers()}
    own, rotation = reports[observed.installed.name] or {}, progress.stored(observed)
    standing = progress.standing(observed, rotation) if rotation and rotation.subject == ENCRYPTION else None
    counts = {resource: observed.ask.writers(resource) for resource in {"secrets": [], **own}}
    result = {
        "formatVersion": FORMAT_VERSION,
        "ok": True,
        **(standing.as_json() if standing else progress.FINISHED),
        "file": next(map(str, reversed(server.files(FLAG))), None),
        "enabled": key_reports.keys_for(own, "secrets")[0] != key_reports.PLAIN,
        "controlPlanes": {
            name: None if report is None else list(map(key_reports.named, key_reports.keys_for(report, "secrets")))
            for name, report in sorted(reports.items())
        },
        "stored": counts,
    }
    if flags.output is Format.json:
        output.print_json(result)
    else:
        print(_text(result, standing.problem() if standing else None))


def _text(result: Json, unfinished: Problem | None) -> str:
    lead = f"Secrets are encrypted, by {result['file']}." if result["enabled"] else "Secrets are written in the clear."
    planes = [
        (name, keys[0] if keys else "unknown", ", ".join(keys[1:]) if keys else "")
        for name, keys in result["controlPlanes"].items()
    ]
    stored = [
        (resource, key, f"{count:,}" if counts else "")
        for resource, counts in result["stored"].items()
        for key, count in sorted((counts or {"none" if counts is not None else "etcd does not answer": 0}).items())
    ]
    tables = [[("CONTROL PLANE", "WRITES WITH", "ALSO READS"), *planes], [("IN ETCD", "UNDER", "COUNT"), *stored]]
    return "\n\n".join(
        [lead, *map(aligned, tables), *([f"Now {unfinished.cause}.\nNext: {unfinished.fix}."] if unfinished else [])]
    )


for _job, _summary in {
    "enable": "Encrypt the cluster's Secrets in etcd, in stages.",
    "rotate": "Replace the encryption key, in stages.",
}.items():
    app.command(_job, short_help=_summary)(
        command_of(EncryptionFlags, partial(_change, _job), f"{_summary}\n\n{GOES_ON}")
    )
app.command("status")(
    command_of(StatusFlags, _status, "Show each control plane's keys, and what etcd holds under each.")
)
