"""`joinctl patches`."""

from pathlib import Path
from typing import Annotated

import typer

from joinctl.cli import output
from joinctl.cli.arguments import listed
from joinctl.cli.output import Format, Output
from joinctl.engine import events
from joinctl.errors import InputError, Problem, Source, abridged
from joinctl.versions import Version

app = typer.Typer(rich_markup_mode=None)

_ON_EVERY_NODE = ("kubeletconfiguration", "node")


@app.command()
def diff(
    patches: Annotated[str, typer.Option(help="The patch folder. Default: the configuration's.", metavar="DIR")] = "",
    config: Annotated[str | None, typer.Option(help="An init or join configuration, or -.", metavar="FILE")] = None,
    control_plane: Annotated[bool, typer.Option("--control-plane", help="Show a control plane, not a worker.")] = False,
    kubernetes_version: Annotated[
        str, typer.Option(help="Default: the configuration's, the kubelet's, or the newest tested.", metavar="VERSION")
    ] = "",
    ignore_preflight_errors: Annotated[
        list[str] | None, typer.Option(help="Errors to show as warnings, or all.", metavar="NAMES")
    ] = None,
    format: Output = Format.text,
) -> None:
    """Show what a patch folder changes, and which file sets each field. Needs neither root nor a cluster."""
    from joinctl.cli import patch_preview
    from joinctl.inputs.config_file import read_config
    from joinctl.inputs.patch_folder import read_patches
    from joinctl.inputs.preview import preview
    from joinctl.node import extra_pods
    from joinctl.node.plan import ADD_ONS
    from joinctl.validation.ignoring import Ignored

    version = _version(kubernetes_version)
    configuration = read_config(config)
    only_join = configuration.kinds & {"InitConfiguration", "JoinConfiguration"} == {"JoinConfiguration"}
    settings = configuration.join if only_join else configuration.init
    folder = patches or settings.patches.directory
    if not folder:
        fix = "give --patches DIR, or a --config that sets patches.directory"
        raise InputError(Problem(code="InvalidFlag", cause="there is no patch folder to show", fix=fix))
    if only_join:
        control_plane = control_plane or configuration.join.control_plane is not None
    elif configuration.kinds & {"InitConfiguration", "ClusterConfiguration"}:
        control_plane = True

    patch_set = read_patches(Path(folder))
    planned = preview(configuration, patch_set, control_plane, version=version)
    # Every node has these two, also when a mistake kept them from being built.
    targets = {**dict.fromkeys(_ON_EVERY_NODE), **planned.plan.unpatched}
    if not control_plane:
        targets = {name: value for name, value in targets.items() if name not in ADD_ONS}
    result, problems = patch_preview.preview(patch_set, targets, planned.version, extra_pods.files(planned.plan.spec))
    result["targets"] += [patch_preview.added(name, pod) for name, pod in planned.plan.extra_pods.items()]
    for line in patch_preview.as_lines(result) if format is Format.text else ():
        print(line)
    if not control_plane and not all(file["applies"] for file in result["patches"]):
        events.note("This is a worker; add --control-plane to see the other targets.")

    ignored = Ignored([*listed(ignore_preflight_errors), *settings.node_registration.ignore_preflight_errors])
    errors, warnings = ignored.split([*planned.problems, *problems])
    events.warn(warnings)
    failure = InputError(*errors) if errors else None
    if format is Format.json:
        result = {"ok": not failure, "kubernetesVersion": str(planned.version), "controlPlane": control_plane, **result}
        result["warnings"] = [output.problem_json(problem) for problem in abridged(warnings)]
        output.print_json(result | {"error": failure and output.error_json(failure)})
    if failure:
        raise output.Reported(failure, unchanged=False)


def _version(text: str) -> Version | None:
    try:
        return Version.parse(text) if text else None
    except ValueError as error:
        raise InputError(Problem(code="InvalidFlag", cause=str(error), source=Source("--kubernetes-version"))) from None
