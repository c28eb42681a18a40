"""`joinctl certs check-expiration`, with kubeadm's table and JSON, since scripts parse them."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from joinctl.cli import printing, terminal
from joinctl.cli.certs_target import DataDir, agentless_home
from joinctl.cli.columns import aligned
from joinctl.cli.config_options import CertDir, Config
from joinctl.engine import events, files
from joinctl.engine.wants import Json
from joinctl.errors import Problem, Source
from joinctl.host import called

if TYPE_CHECKING:
    from joinctl.pki.renewal import Held

_KUBEADM_COLUMNS = 110
_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
_SIZES = {"s": 1, "m": _MINUTE, "h": _HOUR, "d": _DAY, "y": _YEAR}
# The units in which kubeadm gives a time that is shorter than each of these.
_UNITS = {2 * _MINUTE: "s", 10 * _MINUTE: "ms", 3 * _HOUR: "m", 8 * _HOUR: "hm", 2 * _DAY: "h", 8 * _DAY: "dh"}
_UNITS |= {2 * _YEAR: "d", 8 * _YEAR: "yd"}


def command(
    cert_dir: CertDir = None,
    config: Config = None,
    data_dir: DataDir = None,
    kubeconfig: Annotated[Path | None, typer.Option(help="Read the configuration from this cluster.")] = None,
    format: printing.Output = "text",
    missing_keys: printing.MissingKeys = True,
    _managed_fields: printing.ManagedFields = False,
) -> None:
    """Show when this node's certificates expire. It needs no API server, and exits 0 for expired ones too.

    On a worker they are the kubelet's and the CA's.
    """
    from joinctl.change.certificate_settings import files_of, settings_of
    from joinctl.inputs import observe
    from joinctl.inputs.config_file import read_config
    from joinctl.machine import Machine
    from joinctl.phases.common.report import Report
    from joinctl.pki import renewal

    home = agentless_home(data_dir, Machine().disk)
    observed = observe.live(Machine(home), kubeconfig)
    installed, now = observed.installed, observed.now
    folder = cert_dir or (installed.certificates_dir if home and not config else None)
    cp = files_of(
        settings_of(observed, read_config(config), folder, Report(), asks_cluster=bool(kubeconfig)), observed.layout
    )
    leaves, authorities = renewal.leaves(cp, files.read), renewal.authorities(cp, files.read)
    if installed.is_node and not (installed.is_control_plane or cert_dir or config or called.as_kubeadm()):
        own = replace(renewal.held(renewal.KUBELET_CONF, cp, files.read), external=False)
        leaves = [*(each for each in leaves if each.certificate), own]
        authorities = [each for each in authorities if each.certificate or each.name == "ca"]
    renew = home.command("certs renew all") if home else "joinctl certs renew all"
    for each in (each for each in (*leaves, *authorities) if _is_early(each, now)):
        assert each.certificate
        cause = f"it is not valid before {each.certificate.not_valid_before_utc:%Y-%m-%d %H:%M} UTC"
        fix = "check this machine's clock" + (f"; if it is right, run `{renew}`" if each.ca else "")
        events.warn([Problem(code="CertificateDates", cause=cause, fix=fix, source=Source(str(each.path)))])
    value = {
        "kind": "CertificateExpirationInfo",
        "apiVersion": "output.kubeadm.k8s.io/v1alpha3",
        "certificates": [_entry(each, now) for each in leaves],
        "certificateAuthorities": [_entry(each, now) for each in authorities],
    }
    printing.show(format, [value], f"{_table(leaves, now)}\n\n{_table(authorities, now)}", missing_keys=missing_keys)


def residual_time(seconds: int) -> str:
    if seconds < 0:
        return "<invalid>"
    first, *others = list(next((units for limit, units in _UNITS.items() if seconds < limit), "y"))
    whole, rest = divmod(seconds, _SIZES[first])
    return f"{whole}{first}" + "".join(f"{rest // _SIZES[unit]}{unit}" for unit in others if rest >= _SIZES[unit])


def _is_early(held: "Held", now: datetime) -> bool:
    return bool(held.certificate and now < held.certificate.not_valid_before_utc)


def _entry(held: "Held", now: datetime) -> Json:
    end = held.certificate.not_valid_after_utc if held.certificate else None
    return {
        "name": held.name,
        "expirationDate": end and f"{end:%Y-%m-%dT%H:%M:%SZ}",
        "residualTime": int((end - now).total_seconds()) if end and not _is_early(held, now) else 0,
        "externallyManaged": held.external,
        **({"caName": held.ca} if end and held.ca else {}),
        "missing": end is None,
    }


def _table(entries: Sequence["Held"], now: datetime) -> str:
    """Under its own name, joinctl gives shorter words to a terminal that is too narrow for kubeadm's table."""
    is_short = not called.as_kubeadm() and 0 < terminal.width(sys.stdout) < _KUBEADM_COLUMNS

    def row(held: "Held") -> list[str]:
        if held.certificate is None:
            return [f"!MISSING! {held.name}", "", "", "", ""]
        end = held.certificate.not_valid_after_utc
        left = "<invalid>" if _is_early(held, now) else residual_time(int((end - now).total_seconds()))
        ends = f"{end:%Y-%m-%d}" if is_short else f"{end:%b %d, %Y %H:%M} UTC"
        return [held.name, ends, left, held.ca, "yes" if held.external else "no"]

    rows = [["CERTIFICATE", "EXPIRES", "RESIDUAL TIME", "CERTIFICATE AUTHORITY", "EXTERNALLY MANAGED"]]
    rows = [["CERTIFICATE", "EXPIRES", "LEFT", "CA", "EXTERNAL"]] if is_short else rows
    rows += map(row, entries)
    if not entries[0].ca:
        rows = [[rows[0][3], *rows[0][1:3], rows[0][4]], *([*cells[:3], cells[4]] for cells in rows[1:])]
    return aligned(rows, fitted=False)
