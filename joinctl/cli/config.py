"""`joinctl config`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from joinctl.cli import config_images, config_print, output
from joinctl.cli.arguments import listed
from joinctl.cli.config_options import Experimental, Kubeconfig, parse_version
from joinctl.cli.output import Format, Output
from joinctl.engine import events
from joinctl.errors import InputError, abridged, errors_in

app = typer.Typer(rich_markup_mode=None)
app.add_typer(config_print.app, name="print", help="Print the cluster's settings, or a configuration's defaults.")
app.add_typer(config_images.app, name="images", help="List and pull the images that a cluster runs.")


@app.callback()
def _group(_kubeconfig: Kubeconfig = "") -> None:
    pass


@app.command()
def validate(
    config: Annotated[str, typer.Option(help="The configuration, or - for standard input.", metavar="FILE")],
    patches: Annotated[str, typer.Option(help="The patch folder. Default: the configuration's.", metavar="DIR")] = "",
    kubernetes_version: Annotated[
        str, typer.Option(help="Default: the configuration's, the kubelet's, or the newest tested.", metavar="VERSION")
    ] = "",
    ignore_preflight_errors: Annotated[
        list[str] | None, typer.Option(help="Errors to show as warnings, or all.", metavar="NAMES")
    ] = None,
    format_: Output = Format.text,
    _experimental: Experimental = False,
    _kubeconfig: Kubeconfig = "",
) -> None:
    """Check a configuration and its patches, as init and join do. Needs neither root nor a cluster."""
    from joinctl.inputs.config_check import check_file

    verdict = check_file(config, patches, parse_version(kubernetes_version), listed(ignore_preflight_errors))
    failure = InputError(*verdict.errors) if verdict.errors else None
    events.warn(verdict.warnings)
    if format_ is Format.json:
        result = {
            "ok": not failure,
            "kubernetesVersion": str(verdict.version),
            "warnings": [output.problem_json(problem) for problem in abridged(verdict.warnings)],
        }
        output.print_json(result | ({"error": output.error_json(failure)} if failure else {}))
    elif not failure:
        print("ok")
    if failure:
        raise output.Reported(failure, unchanged=False)


@app.command()
def migrate(
    old_config: Annotated[str, typer.Option(help="The configuration, or - for standard input.", metavar="FILE")],
    new_config: Annotated[str, typer.Option(help="Where to write. Default: standard output.", metavar="FILE")] = "",
    _experimental: Experimental = False,
    _kubeconfig: Kubeconfig = "",
) -> None:
    """Convert a configuration to v1beta4. Comments are lost; this machine's name and address stay out of it."""
    from joinctl.config.migrate import migrated
    from joinctl.documents import dump_all
    from joinctl.inputs.config_file import read_config, write_config

    configuration = read_config(old_config)
    # A map of extra arguments is what migrating mends.
    problems = [problem for problem in configuration.problems if problem.code != "ExtraArgsMap"]
    events.warn(problem for problem in problems if problem.warning)
    if errors := errors_in(problems):
        raise InputError(*errors)
    text = dump_all(migrated(configuration))
    if new_config:
        write_config(Path(new_config), text)
    else:
        sys.stdout.buffer.write(text.encode())  # YAML is UTF-8, whatever the locale.
