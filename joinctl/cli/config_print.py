"""`joinctl config print`. The defaults have kubeadm's placeholders, which scripts replace with sed."""

import os
from pathlib import Path
from typing import Annotated

import typer

from joinctl.cli.arguments import listed
from joinctl.cli.config_options import Kubeconfig
from joinctl.errors import InputError, PreflightError, Problem, Source

app = typer.Typer(rich_markup_mode=None)

_TOKEN, _NAME, _ADDRESS = "abcdef.0123456789abcdef", "node", "1.2.3.4"
_SOCKET = "unix:///var/run/containerd/containerd.sock"
_COMPONENTS = ("KubeletConfiguration", "KubeProxyConfiguration")


@app.command("cluster")
def live_cluster(
    context: typer.Context,
    kubeconfig: Annotated[Path | None, typer.Option(help="Default: /etc/kubernetes/admin.conf.")] = None,
) -> None:
    """Print the cluster's stored settings, as a file for `diff --config` and `apply --config`."""
    from joinctl.cluster.api import access_from, path
    from joinctl.inputs.cluster import connect_soon
    from joinctl.machine import Machine
    from joinctl.node import conflicts, settings_file
    from joinctl.node.settings import ClusterSettings
    from joinctl.objects.revisions import PLANNED_FROM

    machine = context.obj or Machine()
    access_from(kubeconfig or machine.layout.kubeconfig("admin"), machine.disk.read)  # A kubelet's reads only a part.
    api = connect_soon(machine, kubeconfig)
    stored = {name: api.get(path("ConfigMap", name, "kube-system")) for name in PLANNED_FROM}
    settings = ClusterSettings.stored(stored.get)
    if not (settings and settings.kubelet.value):
        raise PreflightError(conflicts.not_stored("kubelet-config" if settings else "kubeadm-config"))
    print(settings_file.text_of(settings), end="")


@app.command()
def init_defaults(
    component_configs: Annotated[
        list[str] | None, typer.Option(help=f"Also print {' or '.join(_COMPONENTS)}.", metavar="KINDS")
    ] = None,
    _kubeconfig: Kubeconfig = "",
) -> None:
    """Print an InitConfiguration and a ClusterConfiguration to start from."""
    from joinctl.config import model
    from joinctl.config.control_plane import ControlPlane
    from joinctl.config.write import document
    from joinctl.documents import dump_all
    from joinctl.host.facts import kubelet_version
    from joinctl.objects import kube_proxy, kubelet_config
    from joinctl.releases.table import NEWEST

    kinds = listed(component_configs)
    if unknown := [kind for kind in kinds if kind not in _COMPONENTS]:
        cause, fix = f"there is no component configuration {unknown[0]!r}", f"write {' or '.join(_COMPONENTS)}"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source("--component-configs")))
    init = model.InitConfiguration(
        bootstrap_tokens=(model.BootstrapToken(token=_TOKEN),),
        local_api_endpoint=model.APIEndpoint(advertise_address=_ADDRESS),
        node_registration=model.NodeRegistration(name=_NAME, cri_socket=_SOCKET),
    )
    cluster = model.ClusterConfiguration(kubernetes_version=str(kubelet_version() or NEWEST).removeprefix("v"))
    control_plane = ControlPlane(cluster=cluster, name=_NAME, address=_ADDRESS, port=init.local_api_endpoint.bind_port)
    components = [kubelet_config.shared(cluster, None).value, kube_proxy.configuration(control_plane, None)]
    chosen = [component for kind in dict.fromkeys(kinds) for component in components if component["kind"] == kind]
    print(dump_all([document(init), document(cluster), *chosen]), end="")


@app.command()
def join_defaults(_kubeconfig: Kubeconfig = "") -> None:
    """Print a JoinConfiguration to start from."""
    from joinctl.config import model
    from joinctl.config.write import document
    from joinctl.documents import dump

    by_token = model.TokenDiscovery(
        token=_TOKEN, api_server_endpoint="kube-apiserver:6443", unsafe_skip_ca_verification=True
    )
    join = model.JoinConfiguration(
        discovery=model.Discovery(bootstrap_token=by_token, tls_bootstrap_token=_TOKEN),
        node_registration=model.NodeRegistration(name=os.uname().nodename.lower(), cri_socket=_SOCKET),
    )
    print(dump(document(join)), end="")


@app.command()
def reset_defaults(_kubeconfig: Kubeconfig = "") -> None:
    """Print a ResetConfiguration to start from."""
    from joinctl.config import model
    from joinctl.config.write import document
    from joinctl.documents import dump

    reset = model.ResetConfiguration(certificates_dir=model.DEFAULT_CERTIFICATES_DIR, cri_socket=_SOCKET)
    print(dump(document(reset)), end="")


@app.command()
def upgrade_defaults(_kubeconfig: Kubeconfig = "") -> None:
    """Print an UpgradeConfiguration to start from."""
    from joinctl.config import model
    from joinctl.config.write import document
    from joinctl.documents import dump

    print(dump(document(model.UpgradeConfiguration())), end="")
