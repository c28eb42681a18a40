"""Finds on the operator's machine the mistakes that would otherwise fail a node's first boot."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from joinctl.cli import agentless, arguments, workflow
from joinctl.cli.init import InitFlags
from joinctl.cli.join import JoinFlags
from joinctl.cli.node_flags import duration
from joinctl.config.load import Configuration
from joinctl.config.model import Discovery
from joinctl.engine import events
from joinctl.errors import InputError, Problem, Source
from joinctl.inputs.preview import preview
from joinctl.node.plan import NodePlan
from joinctl.patching import PatchSet
from joinctl.phases.init import INIT
from joinctl.phases.join import JOIN
from joinctl.validation.ignoring import Ignored
from joinctl.versions import Version

Flags = InitFlags | JoinFlags
Name = Literal["init", "join"]


@dataclass(frozen=True, kw_only=True)
class _FileRead:
    """The configuration file has been read already, and may have been a pipe."""

    file: Configuration

    @cached_property
    def file_alone(self) -> Configuration:
        return self.file


@dataclass(frozen=True, kw_only=True)
class _Init(_FileRead, InitFlags):
    pass


@dataclass(frozen=True, kw_only=True)
class _Join(_FileRead, JoinFlags):
    pass


def parse(name: Name, argv: list[str], file: Configuration) -> Flags:
    if name == "init":
        return _Init(**vars(arguments.parse(InitFlags, argv)), file=file)
    return _Join(**vars(arguments.parse(JoinFlags, argv)), file=file)


def check(
    name: Name, flags: Flags, configuration: Configuration, patches: PatchSet, version: str | None, found: list[Problem]
) -> NodePlan:
    """Raises all errors at once, with those already `found`, and emits the warnings."""
    settings = configuration.init if name == "init" else configuration.join
    if not workflow.select(INIT if name == "init" else JOIN, flags, settings.skip_phases).whole or settings.dry_run:
        cause, fix = f"user data runs a whole {name}, not one phase or a dry run", "remove that"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix))
    if isinstance(flags, InitFlags) and not (flags.cert_dir or "/").startswith("/"):
        cause, fix = "a relative path means nothing at boot", "give the absolute path on the node"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source("--cert-dir")))
    if isinstance(flags, InitFlags):
        paths = {"--data-dir": flags.data_dir, "--bin-dir": flags.bin_dir}
        relative = {flag: path for flag, path in paths.items() if not (path or "/").startswith("/")}
        agentless.refuse(relative, "a relative path means nothing at boot", "give the absolute path on the node")
        agentless.refuse({"--foreground": flags.foreground}, "the first boot would never end", "leave it out")
    seen = preview(configuration, patches, workflow=name, flags=flags.kubelet_flags(), version=_version(version))
    ignored = [*arguments.listed(flags.ignore_preflight_errors), *settings.node_registration.ignore_preflight_errors]
    errors, warnings = Ignored(ignored).split([*found, *seen.problems])
    if isinstance(flags, JoinFlags):
        duration(flags.wait_for_cluster or "0", "--wait-for-cluster")
        errors += _check_discovery(configuration.join.discovery)
    events.warn(warnings)
    if errors:
        raise InputError(*errors)
    return seen.plan


def _check_discovery(discovery: Discovery) -> Iterator[Problem]:
    by_token = discovery.bootstrap_token
    if discovery.file:
        return
    if not (by_token and by_token.api_server_endpoint):
        cause, fix = "there is no endpoint to join", "give the API server's HOST:PORT, or --discovery-file"
        yield Problem(code="NoDiscovery", cause=cause, fix=fix)
    if not (by_token and by_token.token):
        fix = "give --token, --token-file, --token-command or --secrets"
        yield Problem(code="NoDiscovery", cause="there is no token", fix=fix)
    if not (by_token and (by_token.ca_cert_hashes or by_token.unsafe_skip_ca_verification)):
        cause = "there is no CA pin, so any holder of the token could pose as the cluster"
        yield Problem(code="NoPin", cause=cause, fix="give --discovery-token-ca-cert-hash or --secrets")


def _version(text: str | None) -> Version | None:
    try:
        return None if text is None else Version.parse(text)
    except ValueError as error:
        raise InputError(Problem(code="InvalidFlag", cause=str(error), source=Source("--kubernetes-version"))) from None
