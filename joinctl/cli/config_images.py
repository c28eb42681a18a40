"""`joinctl config images`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from joinctl.cli import printing
from joinctl.cli.arguments import command_of
from joinctl.cli.config_options import Kubeconfig
from joinctl.engine import events
from joinctl.errors import InputError, JoinctlError, errors_in

if TYPE_CHECKING:
    from joinctl.config.load import Configuration

app = typer.Typer(rich_markup_mode=None)

# A mistake elsewhere in the file, such as a token still to be filled in, need not stop an image from being baked.
_BEARS_ON_IMAGES = ("kubernetesVersion", "imageRepository", "imageTag", "criSocket")


@dataclass(frozen=True, kw_only=True)
class ImageFlags:
    config: Annotated[str | None, typer.Option(help="An init configuration, or -.", metavar="FILE")] = None
    kubernetes_version: Annotated[
        str, typer.Option(help="Default: the configuration's, the kubelet's, or the newest tested.", metavar="VERSION")
    ] = ""
    image_repository: Annotated[str, typer.Option(help="Default: registry.k8s.io.", metavar="REGISTRY")] = ""
    feature_gates: Annotated[str, typer.Option(help="Accepted as by kubeadm; no gate changes an image.")] = ""
    kubeconfig: Kubeconfig = ""


@dataclass(frozen=True, kw_only=True)
class ListFlags(ImageFlags):
    output: printing.Output = "text"
    missing_keys: printing.MissingKeys = True
    managed_fields: printing.ManagedFields = False


@dataclass(frozen=True, kw_only=True)
class PullFlags(ImageFlags):
    cri_socket: Annotated[str, typer.Option(help="Default: the one that answers.", metavar="SOCKET")] = ""


def _list(flags: ListFlags) -> None:
    from joinctl.inputs import preview

    images = preview.images(_configuration(flags).cluster)
    result = {"kind": "Images", "apiVersion": "output.kubeadm.k8s.io/v1alpha3", "images": images}
    printing.show(flags.output, [result], "\n".join(images), missing_keys=flags.missing_keys)


def _pull(flags: PullFlags) -> None:
    from joinctl.engine.changes import Changes
    from joinctl.host.cri import Runtime, detect_socket
    from joinctl.host.images import pull_missing
    from joinctl.inputs import preview

    configuration = _configuration(flags, flags.cri_socket)
    node, images = configuration.init.node_registration, preview.images(configuration.cluster)
    socket, serial = node.cri_socket or detect_socket(), bool(node.image_pull_serial)
    Runtime(socket).has_image(images[0])  # A runtime that is down is one error, and no fault of the registry.
    # Asked for by name, a pull happens whatever the configuration's imagePullPolicy says.
    if problems := pull_missing(Runtime(socket), images, policy="Always", serial=serial, changes=Changes()):
        raise JoinctlError(*problems)
    print("\n".join(f"[config/images] Pulled {image}" for image in images))


def _configuration(flags: ImageFlags, socket: str = "") -> "Configuration":
    from joinctl.config.kinds import CLUSTER, INIT
    from joinctl.config.load import Override
    from joinctl.inputs.config_check import offline_version
    from joinctl.inputs.config_file import read_config
    from joinctl.validation.config import check

    overrides = [
        Override(CLUSTER, "kubernetesVersion", flags.kubernetes_version, "--kubernetes-version"),
        Override(CLUSTER, "imageRepository", flags.image_repository, "--image-repository"),
        Override(INIT, "nodeRegistration.criSocket", socket, "--cri-socket"),
    ]
    configuration = read_config(flags.config, [override for override in overrides if override.value])
    version = offline_version(configuration.cluster.kubernetes_version)
    checked = check(configuration, "init", version)
    relevant = [problem for problem in checked if problem.cause.split()[0].endswith(_BEARS_ON_IMAGES)]
    events.warn(problem for problem in configuration.problems if problem.warning)
    if errors := errors_in([*configuration.problems, *relevant]):
        raise InputError(*errors)
    return replace(configuration, cluster=replace(configuration.cluster, kubernetes_version=str(version)))


app.command("list")(command_of(ListFlags, _list, "Print the images that init would use."))
app.command("pull")(command_of(PullFlags, _pull, "Pull the images that init would use."))
