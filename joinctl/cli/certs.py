"""`joinctl certs`: certificates, and secrets that are made offline."""

from pathlib import Path
from typing import Annotated

import typer

from joinctl.cli import certs_approve, certs_expiration, certs_renew, rotating
from joinctl.cli.config_options import CertDir, Config
from joinctl.cli.output import Format, Output, print_json, say
from joinctl.errors import InputError, PreflightError, Problem, Source

app = typer.Typer(rich_markup_mode=None)
app.command("check-expiration", short_help="Show when the certificates expire.")(certs_expiration.command)
app.command("renew", short_help="Renew certificates, and restart what needs it.")(certs_renew.command)
app.command("rotate", short_help="Replace a CA or the service-account key, in stages.")(rotating.command)
app.command("approve", short_help="Approve the kubelets' requests for serving certificates.")(certs_approve.command)


@app.command("generate-csr", short_help="Write keys and signing requests for an external CA.")
def generate_csr(
    cert_dir: CertDir = None,
    config: Config = None,
    kubeconfig_dir: Annotated[Path, typer.Option(help="Where the kubeconfigs go.")] = Path("/etc/kubernetes"),
) -> None:
    """Write a key and a signing request for each of a control plane's certificates and kubeconfigs.

    If any of the files exists, nothing is written.
    """
    from dataclasses import replace

    from joinctl.config.layout import Layout
    from joinctl.engine.changes import Changes
    from joinctl.inputs.config_file import read_config
    from joinctl.phases.certs.settings import control_plane
    from joinctl.pki import requests

    cp, changes = control_plane(read_config(config), cert_dir), Changes()
    wanted = requests.for_control_plane(replace(cp, layout=Layout(kubernetes=kubeconfig_dir.absolute())))
    if taken := [Source(str(file.path)) for file in wanted if changes.read(file.path) is not None]:
        cause, fix = "it exists, and would be lost", "give other folders with --cert-dir and --kubeconfig-dir"
        raise PreflightError(*(Problem(code="KeyExists", cause=cause, fix=fix, source=source) for source in taken))
    changes.apply(*wanted)


@app.command("certificate-key")
def certificate_key() -> None:
    """Print a new key for --certificate-key."""
    from joinctl.pki.shared import new_certificate_key

    print(new_certificate_key())


@app.command("new-cluster", short_help="Make a cluster's CA, pin, token and certificate key.")
def new_cluster(
    folder: Annotated[Path, typer.Argument(help="Where to keep them.", show_default=False)],
    encryption_algorithm: Annotated[
        str, typer.Option(help="The CA's key, as in a ClusterConfiguration's encryptionAlgorithm.")
    ] = "RSA-2048",
    ca_validity: Annotated[str, typer.Option(metavar="DURATION", help="How long the CA is valid.")] = "87600h",
    output: Output = Format.text,
) -> None:
    """Make a cluster's CA, its pin, a bootstrap token and a certificate key, before any machine exists.

    Give the folder to `joinctl cloud-init --secrets`. What it already holds is kept, so a second run changes nothing.
    With -o json, stdout has the pin, the token and the certificate key.
    """
    from joinctl.cloud import local_files, secrets
    from joinctl.engine import files

    seconds = _checked_validity(encryption_algorithm, ca_validity)
    held = local_files.read_folder(folder)
    wanted = secrets.complete(held, folder, encryption_algorithm, seconds)
    files.make_directory(folder, 0o700)
    for name, content in wanted.items():
        if held.get(name) != content:
            files.write(folder / name, content, 0o644 if name in secrets.PUBLIC else 0o600)
        say(f"{'kept' if held.get(name) == content else 'wrote'} {folder / name}")
    made = secrets.parse(wanted, folder)
    if output is Format.json:
        # Flat, and all text, which is what Terraform's external data source takes.
        public = {"directory": str(folder.resolve()), "caCert": made.ca_certificate.decode(), "caCertHash": made.pin}
        print_json({**public, "token": made.token, "certificateKey": made.certificate_key})
    else:
        print(made.pin)


def _checked_validity(algorithm: str, validity: str) -> float:
    from joinctl.documents.durations import parse_duration
    from joinctl.pki.keys import ALGORITHMS

    problems = []
    if algorithm not in ALGORITHMS:
        cause, fix = f"unknown algorithm {algorithm!r}", f"use one of {', '.join(ALGORITHMS)}"
        problems.append(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source("--encryption-algorithm")))
    try:
        seconds = parse_duration(validity)
    except ValueError:
        seconds = 0
    if seconds < 60:
        cause, fix = f"{validity!r} is not a duration of a minute or more", "write hours, such as 87600h for ten years"
        problems.append(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source("--ca-validity")))
    if problems:
        raise InputError(*problems)
    return seconds
