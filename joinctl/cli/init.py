"""`joinctl init`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from joinctl.agentless.inventory import Inventory
from joinctl.cli import agentless, workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.foreground import Foreground
from joinctl.cli.node_flags import NodeFlags, Text, Texts, given
from joinctl.config import write
from joinctl.config.layout import Layout
from joinctl.config.load import Configuration, Override
from joinctl.engine.graph import Selection
from joinctl.errors import InputError, Problem, Source
from joinctl.machine import Machine
from joinctl.phases.agentless.run import AgentlessRun
from joinctl.phases.init import INIT
from joinctl.phases.init.options import InitOptions
from joinctl.phases.init.run import InitRun

_INIT, _CLUSTER = "InitConfiguration", "ClusterConfiguration"


@dataclass(frozen=True, kw_only=True)
class InitFlags(NodeFlags):
    apiserver_cert_extra_sans: Annotated[Texts, typer.Option(help="More names and addresses for the API server.")] = (
        None
    )
    cert_dir: Annotated[Text, typer.Option(help="Where certificates live. Default: /etc/kubernetes/pki.")] = None
    control_plane_endpoint: Annotated[Text, typer.Option(help="The stable HOST[:PORT] of all control planes.")] = None
    feature_gates: Annotated[Text, typer.Option(help="kubeadm's own gates, as NAME=true,NAME=false.")] = None
    image_repository: Annotated[Text, typer.Option(help="Where images come from. Default: kubeadm's.")] = None
    kubernetes_version: Annotated[Text, typer.Option(help="Default: the installed kubelet's.")] = None
    pod_network_cidr: Annotated[Text, typer.Option(help="The pods' range; each node gets a part of it.")] = None
    service_cidr: Annotated[Text, typer.Option(help="The services' range. Default: 10.96.0.0/12.")] = None
    service_dns_domain: Annotated[Text, typer.Option(help="The services' domain. Default: cluster.local.")] = None
    token_ttl: Annotated[Text, typer.Option(help="How long the token lives; 0 is for ever. Default: 24h.")] = None
    upload_certs: Annotated[
        bool, typer.Option("--upload-certs", help="Store the shared certificates for control planes.")
    ] = False
    encrypt_secrets: Annotated[
        bool, typer.Option("--encrypt-secrets", help="Encrypt Secrets in etcd from the first one, with a new key.")
    ] = False
    skip_token_print: Annotated[bool, typer.Option("--skip-token-print", help="Do not print the token.")] = False
    skip_certificate_key_print: Annotated[
        bool, typer.Option("--skip-certificate-key-print", help="Do not print the key.")
    ] = False
    kubeconfig: Annotated[Path | None, typer.Option(help="For a phase: credentials instead of admin.conf.")] = None
    kubeconfig_dir: Annotated[Path | None, typer.Option(help="For a phase: where kubeconfigs go.")] = None
    print_manifest: Annotated[
        bool, typer.Option("--print-manifest", help="For phase addon: print instead of install.")
    ] = False
    disable_agent: Annotated[
        bool, typer.Option("--disable-agent", help="Run the control plane as host processes, with no kubelet or Node.")
    ] = False
    data_dir: Annotated[Text, typer.Option(help="With --disable-agent: keep everything here. Needs no root.")] = None
    bin_dir: Annotated[Text, typer.Option(help="With --disable-agent: look here for binaries, before PATH.")] = None
    foreground: Annotated[
        bool, typer.Option("--foreground", help="With --disable-agent: stay, pass on logs, and stop on SIGTERM.")
    ] = False
    apiserver_extra_args: Annotated[Texts, typer.Option(hidden=True)] = None
    controller_manager_extra_args: Annotated[Texts, typer.Option(hidden=True)] = None
    scheduler_extra_args: Annotated[Texts, typer.Option(hidden=True)] = None

    def overrides(self) -> list[Override]:
        phase, words = workflow.split_words(INIT, self.words)
        workflow.refuse_extra(INIT, words)
        if phase is None and (self.kubeconfig or self.kubeconfig_dir or self.print_manifest):
            cause = "--kubeconfig, --kubeconfig-dir and --print-manifest are for single phases"
            raise InputError(Problem(code="InvalidFlag", cause=cause, fix="see `joinctl init --help`"))
        self._refuse_other_mode()
        key, key_from = self.secret("certificate_key")
        return [
            *self.shared_overrides(_INIT, "localAPIEndpoint"),
            *given(_INIT, ("certificateKey", key, key_from)),
            *self._token_overrides(),
            *given(
                _CLUSTER,
                ("apiServer.certSANs", listed(self.apiserver_cert_extra_sans) or None, "--apiserver-cert-extra-sans"),
                ("certificatesDir", self.cert_dir and str(Path(self.cert_dir).absolute()), "--cert-dir"),
                ("controlPlaneEndpoint", self.control_plane_endpoint, "--control-plane-endpoint"),
                ("imageRepository", self.image_repository, "--image-repository"),
                ("kubernetesVersion", self.kubernetes_version, "--kubernetes-version"),
                ("networking.podSubnet", self.pod_network_cidr, "--pod-network-cidr"),
                ("networking.serviceSubnet", self.service_cidr, "--service-cidr"),
                ("networking.dnsDomain", self.service_dns_domain, "--service-dns-domain"),
                ("apiServer.extraArgs", _arguments(self.apiserver_extra_args), "--apiserver-extra-args"),
                (
                    "controllerManager.extraArgs",
                    _arguments(self.controller_manager_extra_args),
                    "--controller-manager-extra-args",
                ),
                ("scheduler.extraArgs", _arguments(self.scheduler_extra_args), "--scheduler-extra-args"),
                *((f"featureGates.{name}", on, "--feature-gates") for name, on in _gates(self.feature_gates)),
            ),
        ]

    def _refuse_other_mode(self) -> None:
        def named(*names: str) -> dict[str, object]:
            return {f"--{name.replace('_', '-')}": getattr(self, name) for name in names}

        if self.disable_agent:
            flags = named("cri_socket", "node_ip", "node_label", "node_taint", "provider_id", "cloud_provider")
            agentless.refuse(flags, "it is about a node, and --disable-agent makes none", "leave it out")
            agentless.refuse(named("kubeconfig_dir"), "it does not go with --disable-agent", "give --data-dir")
        else:
            flags = named("data_dir", "bin_dir", "foreground")
            agentless.refuse(flags, "it is for a control plane without an agent", "add --disable-agent")

    def _token_overrides(self) -> list[Override]:
        """The flags set the first token's value and life; the file's other settings for it, and other tokens, stay."""
        token, token_from = self.secret("token")
        if token is None and self.token_ttl is None:
            return []
        first, *others = write.document(self.file_alone.init).get("bootstrapTokens") or [{}]
        if token:
            first["token"] = token
        if self.token_ttl is not None:
            first = {key: value for key, value in first.items() if key != "expires"} | {"ttl": self.token_ttl}
        return given(_INIT, ("bootstrapTokens", [first, *others], token_from if token else "--token-ttl"))


def _arguments(values: Texts) -> list[dict[str, str]] | None:
    return [
        {"name": name, "value": value} for name, _, value in (item.partition("=") for item in listed(values))
    ] or None


def _gates(text: Text) -> list[tuple[str, bool]]:
    pairs = [item.partition("=") for item in listed([text or ""])]
    for name, _, value in pairs:
        if value.strip().lower() not in ("true", "false"):
            cause, source = f"{name} is set to neither true nor false", Source("--feature-gates")
            raise InputError(Problem(code="InvalidFlag", cause=cause, fix=f"write {name}=true", source=source))
    return [(name.strip(), value.strip().lower() == "true") for name, _, value in pairs]


def _init(flags: InitFlags) -> None:
    if flags.disable_agent:
        _init_agentless(flags)
    else:
        layout = Layout(kubernetes=flags.kubeconfig_dir.absolute()) if flags.kubeconfig_dir else Layout()
        _execute(flags, layout, InitRun)


def _init_agentless(flags: InitFlags) -> None:
    home, bin_dir = agentless.home_of(flags.data_dir), agentless.bin_dir_of(flags.bin_dir)
    inventory, foreground = Inventory(home), Foreground() if flags.foreground else None
    runs: list[AgentlessRun] = []

    def new_run(configuration: Configuration, selection: Selection, **others: Any) -> InitRun:
        runs.append(
            AgentlessRun(configuration, selection, inventory, bin_dir=bin_dir, foreground=flags.foreground, **others)
        )
        return runs[0]

    try:
        _execute(flags, home, new_run)
    finally:
        inventory.tidy()
    if foreground:
        foreground.stay(home, runs[0].services.supervised)


def _execute(flags: InitFlags, layout: Layout, new_run: Callable[..., InitRun]) -> None:
    machine = Machine(layout)

    def prepare() -> InitRun:
        configuration, kubelet_flags = flags.read()
        selection = workflow.select(INIT, flags, configuration.init.skip_phases)
        options = InitOptions(
            upload_certs=flags.upload_certs,
            encrypt_secrets=flags.encrypt_secrets,
            print_token=not flags.skip_token_print,
            print_certificate_key=not flags.skip_certificate_key_print,
            print_manifest=flags.print_manifest,
            kubeconfig=flags.kubeconfig,
            unread_secrets=flags.unread_secrets(),
        )
        ignored = listed(flags.ignore_preflight_errors)
        return new_run(
            configuration, selection, options=options, kubelet_flags=kubelet_flags, ignored=ignored, machine=machine
        )

    workflow.execute(INIT, flags, machine, prepare)


_SUMMARY = "Make this machine the first control plane of a new cluster. Flags win over --config."
command = command_of(InitFlags, _init, workflow.describe(INIT, _SUMMARY))
