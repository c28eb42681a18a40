"""`joinctl kubeconfig`."""

from dataclasses import replace
from typing import Annotated

import typer

from joinctl import documents
from joinctl.cli.arguments import listed
from joinctl.cli.config_options import Config
from joinctl.config.kinds import CLUSTER
from joinctl.config.kubeconfig import Access
from joinctl.config.model import Seconds
from joinctl.documents.durations import parse_duration
from joinctl.engine import events, files
from joinctl.errors import InputError, Problem, Source
from joinctl.inputs.config_file import read_config
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.phases.certs.settings import control_plane
from joinctl.pki import certificates, keys, kubeconfigs

app = typer.Typer(rich_markup_mode=None)


@app.command(short_help="Print a kubeconfig for another user.")
def user(
    client_name: Annotated[str, typer.Option(help="The user's name.", show_default=False)],
    org: Annotated[list[str] | None, typer.Option(help="The user's groups.")] = None,
    token: Annotated[str, typer.Option(help="A token to use in place of a certificate.")] = "",
    validity_period: Annotated[str, typer.Option(metavar="DURATION", help="The certificate's life.")] = "8760h",
    config: Config = None,
) -> None:
    """Print a kubeconfig for another user, with a certificate from the cluster's CA, which cannot be revoked.

    Without --config, the server is the one in this control plane's admin.conf.
    """
    events.keep_secret(token)
    if not client_name.strip():
        cause, source = "the name is empty", Source("--client-name")
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix="give the user's name", source=source))
    given, installed = read_config(config), read_installed(Machine())
    cp = control_plane(given)
    cp = replace(cp, cluster=replace(cp.cluster, certificate_validity_period=_seconds(validity_period)))
    admin = None if CLUSTER in given.kinds else installed.kubeconfigs.get("admin")
    server = admin.server if admin else cp.shared_url
    if token:
        ca = b"".join(map(keys.certificate_pem, certificates.trusted("ca", cp, files.read)))
        access = Access(server=server, ca=ca, token=token)
    else:
        authority = certificates.signer("ca", cp, files.read, needed_for=f"a certificate for {client_name}")
        access = kubeconfigs.issued(server, keys.subject(client_name, *listed(org)), authority, cp.cluster)
    print(documents.dump(kubeconfigs.document(access, client_name, cp.cluster)), end="")


def _seconds(text: str) -> Seconds:
    try:
        if (seconds := parse_duration(text)) > 0:
            return Seconds(seconds)
        cause = "the certificate would never be valid"
    except ValueError as error:
        cause = str(error)
    fix, source = "write hours, such as 720h for 30 days", Source("--validity-period")
    raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=source))
