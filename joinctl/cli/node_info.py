"""`joinctl node info`."""

from dataclasses import dataclass

from joinctl.change import adoption
from joinctl.change.node_reports import job_of
from joinctl.cli import output
from joinctl.cli.arguments import command_of
from joinctl.cli.columns import aligned
from joinctl.cli.output import Format, Output
from joinctl.config.control_plane import API_SERVER
from joinctl.engine import lock
from joinctl.engine.journal_record import JournalRecord
from joinctl.engine.wants import Json
from joinctl.errors import PreflightError
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.manifests import reading
from joinctl.node.installed import Installed

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class InfoFlags:
    output: Output = Format.text


def _info(flags: InfoFlags, machine: Machine) -> None:
    if problems := machine.check_root():  # Any other user would see an empty machine.
        raise PreflightError(*problems)
    is_busy, installed, kubelet = _is_busy(machine), read_installed(machine), machine.kubelet_version()
    is_member = bool(
        installed.is_control_plane or installed.name or installed.kubelet_user or installed.kubelet_has_run
    )
    facts: Json = {
        "name": installed.name or installed.issued_name or None,
        "role": "control-plane" if installed.is_control_plane else "worker" if is_member else None,
        "madeBy": adoption.workflow_of(installed) if is_member else None,
        "remembers": installed.remembered is not None,
        "caCertHashes": sorted(installed.pins | installed.retired_pins),
        "version": installed.version and str(installed.version),
        "kubelet": kubelet and str(kubelet),
        "encrypts": reading.encrypts(installed.pods.get(API_SERVER, {})),
        "busy": is_busy,
        **_unfinished(machine, installed),
    }
    if flags.output is Format.json:
        output.print_json({"formatVersion": FORMAT_VERSION, "ok": True, **facts})
    else:
        print(aligned([[name, _as_text(value)] for name, value in facts.items()]))


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (", ".join(value) if isinstance(value, list) else str(value or "")) or "-"


def _is_busy(machine: Machine) -> bool:
    try:
        if machine.disk.exists(machine.layout.run):
            with machine.disk.lock(machine.layout.run):
                pass
    except lock.Busy:
        return True
    return False


def _unfinished(machine: Machine, installed: Installed) -> Json:
    job, target, journal = "reset" if installed.is_half_reset else installed.unfinished, "", machine.layout.journal
    if not job and installed.changing:
        job, target = job_of(JournalRecord.parse(machine.disk.read(journal), journal).notes)
    return {"unfinished": job or ("join" if installed.is_bootstrapping else None), "upgradingTo": target or None}


command = command_of(
    InfoFlags, _info, "Say what this machine is, by its own files: its role, its versions and what it has not finished."
)
