"""`joinctl join`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from joinctl.cli import workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.node_flags import NodeFlags, Text, Texts, duration, given
from joinctl.config.load import Override
from joinctl.engine import events
from joinctl.errors import InputError, Problem
from joinctl.machine import Machine
from joinctl.phases.join import JOIN
from joinctl.phases.join.run import JoinRun

_KIND = "JoinConfiguration"


@dataclass(frozen=True, kw_only=True)
class JoinFlags(NodeFlags):
    words: Annotated[Texts, typer.Argument(metavar="[phase NAME] [HOST:PORT]", show_default=False)] = None
    control_plane: Annotated[bool, typer.Option("--control-plane", help="Join as a control plane.")] = False
    discovery_file: Annotated[Text, typer.Option(help="A kubeconfig, or its HTTPS URL, that names the cluster.")] = None
    discovery_token: Annotated[Text, typer.Option(help="The token that vouches for the cluster. Default: --token.")] = (
        None
    )
    discovery_token_ca_cert_hash: Annotated[Texts, typer.Option(help="The CA's pin, sha256:HEX. Repeatable.")] = None
    discovery_token_unsafe_skip_ca_verification: Annotated[
        bool, typer.Option("--discovery-token-unsafe-skip-ca-verification", help="Join without a pin.")
    ] = False
    tls_bootstrap_token: Annotated[
        Text, typer.Option(help="The token to ask for a certificate with. Default: --token.")
    ] = None
    wait_for_cluster: Annotated[
        Text,
        typer.Option(metavar="DURATION", help="Wait this long for the API server, the token and the certificates."),
    ] = None

    def overrides(self) -> list[Override]:
        _, words = workflow.split_words(JOIN, self.words)
        workflow.refuse_extra(JOIN, words[1:])
        events.keep_secret(self.discovery_token or "", self.tls_bootstrap_token or "")
        (token, token_from), (key, key_from) = self.secret("token"), self.secret("certificate_key")
        bootstrap = (
            ("--tls-bootstrap-token", self.tls_bootstrap_token) if self.tls_bootstrap_token else (token_from, token)
        )
        overrides = [
            *self.shared_overrides(_KIND, "controlPlane.localAPIEndpoint"),
            *given(
                _KIND,
                ("controlPlane", {} if self.control_plane else None, "--control-plane"),
                ("controlPlane.certificateKey", key, key_from),
                ("discovery.tlsBootstrapToken", bootstrap[1], bootstrap[0]),
            ),
            *self._discovery(words[0] if words else None, token, token_from),
        ]
        if self.control_plane or self.file_alone.join.control_plane:
            return overrides
        # As in kubeadm, a worker passes over the control plane's flags.
        return [override for override in overrides if not override.path.startswith("controlPlane")]

    def _discovery(self, endpoint: Text, token: Text, token_from: str) -> list[Override]:
        """A flag for one kind of discovery displaces the file's other kind."""
        by_token = given(
            _KIND,
            ("discovery.bootstrapToken.apiServerEndpoint", endpoint, "HOST:PORT"),
            ("discovery.bootstrapToken.token", self.discovery_token, "--discovery-token"),
            (
                "discovery.bootstrapToken.caCertHashes",
                listed(self.discovery_token_ca_cert_hash) or None,
                "--discovery-token-ca-cert-hash",
            ),
            (
                "discovery.bootstrapToken.unsafeSkipCAVerification",
                self.discovery_token_unsafe_skip_ca_verification or None,
                "--discovery-token-unsafe-skip-ca-verification",
            ),
        )
        if self.discovery_file:
            if self.discovery_token:
                cause = "--discovery-file and --discovery-token are two ways to do one thing"
                raise InputError(Problem(code="InvalidFlag", cause=cause, fix="give one of them"))
            file = given(_KIND, ("discovery.file.kubeConfigPath", self.discovery_file, "--discovery-file"))
            return [Override(_KIND, "discovery.bootstrapToken", None, "--discovery-file"), *file]
        if not endpoint and self.file_alone.join.discovery.file:
            return by_token
        fallback = given(_KIND, ("discovery.bootstrapToken.token", token, token_from))
        displaced = [Override(_KIND, "discovery.file", None, "HOST:PORT")] if endpoint else []
        return [*displaced, *fallback, *by_token]


def _join(flags: JoinFlags, machine: Machine) -> None:
    def prepare() -> JoinRun:
        configuration, kubelet_flags = flags.read()
        return JoinRun(
            configuration,
            workflow.select(JOIN, flags, configuration.join.skip_phases),
            machine,
            kubelet_flags=kubelet_flags,
            ignored=listed(flags.ignore_preflight_errors),
            wait_for_cluster=duration(flags.wait_for_cluster or "0", "--wait-for-cluster"),
            unread_secrets=flags.unread_secrets(),
        )

    workflow.execute(JOIN, flags, machine, prepare)


command = command_of(
    JoinFlags, _join, workflow.describe(JOIN, "Join this machine to a cluster. Flags win over --config.")
)
