"""The flags that init and join share, and how a run is made from them."""

import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any

import typer

from joinctl.cli.arguments import listed
from joinctl.cli.workflow import WorkflowFlags
from joinctl.cloud import filling
from joinctl.cloud.instance_data import read_instance_data
from joinctl.config.load import Configuration, Override, load
from joinctl.documents.durations import parse_duration
from joinctl.documents.text import decode
from joinctl.engine import events, files
from joinctl.errors import InputError, Problem, Source
from joinctl.inputs.config_file import config_text, in_force
from joinctl.kubelet.flags import Flag

Text = str | None
Texts = list[str] | None


@dataclass(frozen=True, kw_only=True)
class SpecFlags(WorkflowFlags):
    """Those that say what a node is to be."""

    apiserver_advertise_address: Annotated[
        Text, typer.Option(help="The address of this machine's API server. Default: that of the default route.")
    ] = None
    apiserver_bind_port: Annotated[int | None, typer.Option(help="Its port. Default: 6443.")] = None
    patches: Annotated[Text, typer.Option(help="A folder of patches for the static pods, kubelet and Node.")] = None
    node_name: Annotated[Text, typer.Option(help="The Node's name, or a template. Default: the host name.")] = None
    node_ip: Annotated[Text, typer.Option(help="The kubelet's address, or a template.")] = None
    node_label: Annotated[Texts, typer.Option(help="KEY=VALUE; the value may be a template. Repeatable.")] = None
    node_taint: Annotated[Texts, typer.Option(help="KEY[=VALUE]:EFFECT, added to the others. Repeatable.")] = None
    provider_id: Annotated[
        Text, typer.Option(help="A provider ID, a template such as 'hcloud://{instance_id}', or auto.")
    ] = None
    cloud_provider: Annotated[Text, typer.Option(help="`external`, if a cloud controller initializes nodes.")] = None

    def overrides(self) -> list[Override]:
        """What these flags change in the configuration."""
        raise NotImplementedError

    def shared_overrides(self, kind: str, endpoint: str) -> list[Override]:
        return given(
            kind,
            (f"{endpoint}.advertiseAddress", self.apiserver_advertise_address, "--apiserver-advertise-address"),
            (f"{endpoint}.bindPort", self.apiserver_bind_port, "--apiserver-bind-port"),
            ("nodeRegistration.name", self.node_name, "--node-name"),
            ("nodeRegistration.criSocket", self.cri_socket, "--cri-socket"),
            ("patches.directory", self.patches, "--patches"),
            ("dryRun", self.dry_run or None, "--dry-run"),
        )

    def kubelet_flags(self) -> tuple[Flag, ...]:
        """The identity flags, as the kubelet's flags that they stand for."""
        if self.cloud_provider not in (None, "", "external"):
            cause, fix = "Kubernetes has no built-in cloud providers any more", "give `external`"
            raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source("--cloud-provider")))
        asked = [
            *(("node-labels", label, "--node-label") for label in listed(self.node_label)),
            *(("register-with-taints", taint, "--node-taint") for taint in listed(self.node_taint)),
            ("provider-id", self.provider_id, "--provider-id"),
            ("node-ip", self.node_ip, "--node-ip"),
            ("cloud-provider", self.cloud_provider, "--cloud-provider"),
        ]
        return tuple(Flag(name, value, Source(flag)) for name, value, flag in asked if value)

    @cached_property
    def _config_text(self) -> tuple[bytes | None, str]:
        return config_text(self.config)

    @cached_property
    def file_alone(self) -> Configuration:
        return load(*self._config_text)

    def read(self) -> tuple[Configuration, tuple[Flag, ...]]:
        """The configuration under these flags, and the kubelet's flags, with templates filled in."""
        configuration = in_force(load(*self._config_text, self.overrides()))
        discovery, joining = configuration.join.discovery, configuration.join.control_plane
        events.keep_secret(
            configuration.init.certificate_key,
            *(token.token for token in configuration.init.bootstrap_tokens),
            discovery.tls_bootstrap_token,
            discovery.bootstrap_token.token if discovery.bootstrap_token else "",
            joining.certificate_key if joining else "",
        )
        return filling.with_instance_data(configuration, self.kubelet_flags(), cache(read_instance_data))


@dataclass(frozen=True, kw_only=True)
class NodeFlags(SpecFlags):
    certificate_key: Annotated[
        Text, typer.Option(help="The key of the uploaded certificates. Or set JOINCTL_CERTIFICATE_KEY.")
    ] = None
    certificate_key_file: Annotated[Text, typer.Option(help="A file that holds that key.")] = None
    token: Annotated[Text, typer.Option(help="The bootstrap token. Or set JOINCTL_TOKEN.")] = None
    token_file: Annotated[Text, typer.Option(help="A file that holds the token.")] = None

    def secret(self, name: str) -> tuple[Text, str]:
        """`token` or `certificate_key`, and where it came from: the flag, else its file, else the environment."""
        flag, variable = f"--{name.replace('_', '-')}", f"JOINCTL_{name.upper()}"
        value, file = getattr(self, name), getattr(self, f"{name}_file")
        if not value and file:
            value, flag = self._secret_files[file], file
        elif not value:
            value, flag = os.environ.get(variable, "").strip(), variable
        events.keep_secret(value or "")
        return value or None, flag

    def unread_secrets(self) -> tuple[Problem, ...]:
        """User data removes its secrets after a success, so a missing file is only an error once it is needed."""
        return tuple(
            Problem(code="SecretFile", cause="this file is missing or empty", fix="check the path", source=Source(file))
            for file, content in self._secret_files.items()
            if not content
        )

    # Any of these files may be a pipe, which can be read only once.

    @cached_property
    def _secret_files(self) -> dict[str, str]:
        named = filter(None, (self.token_file, self.certificate_key_file))
        return {file: decode(files.read(Path(file)) or b"").strip() for file in named}


def given(kind: str, *fields: tuple[str, Any, str]) -> list[Override]:
    """An override for each path, value and flag whose value was given."""
    return [Override(kind=kind, path=path, value=value, flag=flag) for path, value, flag in fields if value is not None]


def duration(text: str, flag: str) -> float:
    try:
        if (seconds := parse_duration(text)) >= 0:
            return seconds
    except ValueError:
        pass
    cause, fix = f"{text!r} is not a duration", "write it like 90s, 10m or 2h"
    raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source(flag)))
