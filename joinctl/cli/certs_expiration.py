"""`joinctl certs check-expiration`, with kubeadm's table and JSON, since scripts parse them."""

from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from joinctl.cli import printing
from joinctl.cli.columns import aligned
from joinctl.cli.config_options import CertDir, Config
from joinctl.engine import files
from joinctl.engine.wants import Json

if TYPE_CHECKING:
    from joinctl.pki.renewal import Held


def command(
    cert_dir: CertDir = None,
    config: Config = None,
    kubeconfig: Annotated[Path | None, typer.Option(help="Read the configuration from this cluster.")] = None,
    format: printing.Output = "text",
    missing_keys: printing.MissingKeys = True,
    _managed_fields: printing.ManagedFields = False,
) -> None:
    """Show when this control plane's certificates expire. It needs no API server, and exits 0 for expired ones too."""
    from joinctl.inputs.config_file import read_config
    from joinctl.inputs.installed import read_installed
    from joinctl.node.layout import Layout
    from joinctl.phases.certs.settings import files_of, settings_of
    from joinctl.phases.common import live
    from joinctl.pki import renewal

    installed, now = read_installed(Layout()), datetime.now(timezone.utc)
    api = live.reachable(installed, kubeconfig) if kubeconfig else None
    cp = files_of(settings_of(read_config(config), installed, api, cert_dir), Layout())
    leaves, authorities = renewal.leaves(cp, files.read), renewal.authorities(cp, files.read)
    value = {
        "kind": "CertificateExpirationInfo",
        "apiVersion": "output.kubeadm.k8s.io/v1alpha3",
        "certificates": [_entry(each, now) for each in leaves],
        "certificateAuthorities": [_entry(each, now) for each in authorities],
    }
    printing.show(format, [value], f"{_table(leaves, now)}\n\n{_table(authorities, now)}", missing_keys=missing_keys)


def _entry(held: "Held", now: datetime) -> Json:
    end = held.certificate.not_valid_after_utc if held.certificate else None
    return {
        "name": held.name,
        "expirationDate": end and f"{end:%Y-%m-%dT%H:%M:%SZ}",
        "residualTime": int((end - now).total_seconds()) if end else 0,
        "externallyManaged": held.external,
        **({"caName": held.ca} if end and held.ca else {}),
        "missing": end is None,
    }


def _table(entries: Sequence["Held"], now: datetime) -> str:
    from joinctl.cli.token_table import short_duration

    def row(held: "Held") -> list[str]:
        if held.certificate is None:
            return [f"!MISSING! {held.name}", "", "", "", ""]
        end = held.certificate.not_valid_after_utc
        left = short_duration(int((end - now).total_seconds()))
        return [held.name, f"{end:%b %d, %Y %H:%M} UTC", left, held.ca, "yes" if held.external else "no"]

    rows = [["CERTIFICATE", "EXPIRES", "RESIDUAL TIME", "CERTIFICATE AUTHORITY", "EXTERNALLY MANAGED"]]
    rows += map(row, entries)
    if not entries[0].ca:
        rows = [[rows[0][3], *rows[0][1:3], rows[0][4]], *([*cells[:3], cells[4]] for cells in rows[1:])]
    return aligned(rows)
