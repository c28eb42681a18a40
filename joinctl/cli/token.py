"""`joinctl token`: bootstrap tokens, with kubeadm's flags and output."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from joinctl.cli import output, printing, token_table
from joinctl.cli.arguments import listed
from joinctl.cli.output import Format, Output
from joinctl.cli.token_input import requested
from joinctl.cluster.api import Api, Conflict, path, path_of
from joinctl.config.layout import Layout
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Json
from joinctl.errors import InputError, JoinctlError, Problem, Source
from joinctl.objects import tokens

app = typer.Typer(rich_markup_mode=None, no_args_is_help=False)

Kubeconfig = Annotated[Path | None, typer.Option(help="Default: $KUBECONFIG, ~/.kube/config, then admin.conf.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")]


@dataclass(frozen=True, kw_only=True)
class _Shared:
    kubeconfig: Path | None
    dry_run: bool


@app.callback()
def _shared(context: typer.Context, kubeconfig: Kubeconfig = None, dry_run: DryRun = False) -> None:
    context.obj = _Shared(kubeconfig=kubeconfig, dry_run=dry_run)


@app.command()
def create(
    context: typer.Context,
    token: Annotated[str, typer.Argument(help="Default: a random one.", show_default=False)] = "",
    certificate_key: Annotated[str, typer.Option(help="Print the join command for a control plane.")] = "",
    config: Annotated[str | None, typer.Option(help="Create this InitConfiguration's bootstrapTokens.")] = None,
    description: Annotated[str | None, typer.Option(help="What the token is for.")] = None,
    groups: Annotated[list[str] | None, typer.Option(help="Its groups. Default: that of joining nodes.")] = None,
    if_not_exists: Annotated[
        bool, typer.Option("--if-not-exists", help="Succeed if the cluster has this very token. It keeps its expiry.")
    ] = False,
    print_join_command: Annotated[bool, typer.Option("--print-join-command", help="Not just the token.")] = False,
    ttl: Annotated[str | None, typer.Option(help="How long it lasts; 0 is for ever. Default: 24h.")] = None,
    usages: Annotated[list[str] | None, typer.Option(help="Default: signing,authentication.")] = None,
    kubeconfig: Kubeconfig = None,
    dry_run: DryRun = False,
    format: Output = Format.text,
) -> None:
    """Create a token, and print it."""
    if certificate_key and not print_join_command:
        cause, fix = "it only changes the printed join command", "add --print-join-command"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source("--certificate-key")))
    wanted = requested(
        config,
        token=token,
        description=description,
        ttl=ttl,
        usages=None if usages is None else listed(usages),
        groups=None if groups is None else listed(groups),
        certificate_key=certificate_key,
    )
    wanted = [replace(each, token=each.token or tokens.generate()) for each in wanted]
    events.keep_secret(certificate_key, *(each.token for each in wanted))
    api, changes = _api(context, kubeconfig), Changes(dry_run=dry_run or context.obj.dry_run)
    now = datetime.now(timezone.utc)
    secrets = {each.token[:6]: tokens.secret(each, now) for each in wanted}
    held = {name: found for name in secrets if (found := api.get(_path(name)))}
    if taken := [problem for name in held if (problem := _in_the_way(held[name], secrets[name], if_not_exists))]:
        raise JoinctlError(*taken)
    kept = {name: secret for name, secret in held.items() if not _has_expired(secret, now)}
    first = wanted[0].token[:6]
    result = token_table.document(tokens.from_secret(kept.get(first) or secrets[first]))
    if if_not_exists:
        result["alreadyDone"] = kept.keys() == secrets.keys()
    if print_join_command:
        result["joinCommand"] = _join_command(api, wanted[0].token, certificate_key)
    for name in (name for name in secrets if name not in kept):
        store = partial(_store, api, secrets[name], held.get(name), if_not_exists)
        if changes.dry_run:
            changes.act(f"create the token {name}", store)
        else:  # Scripts read this command's output, some with stderr mixed in, so it says nothing else.
            store()
    if format is Format.json:
        output.print_json(result)
    else:
        print(result.get("joinCommand", result["token"]))


@app.command("list")
def list_(
    context: typer.Context,
    kubeconfig: Kubeconfig = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", hidden=True)] = False,
    format: printing.Output = "text",
    missing_keys: printing.MissingKeys = True,
    _managed_fields: printing.ManagedFields = False,
) -> None:
    """List the cluster's tokens. In a format other than text, each is a document of its own."""
    found = []
    selector = f"type={tokens.SECRET_TYPE}"
    for secret in _api(context, kubeconfig).items(path("Secret", namespace="kube-system"), fieldSelector=selector):
        try:
            found.append(tokens.from_secret(secret))
        except ValueError as error:
            events.warn([Problem(code="InvalidToken", cause=str(error), fix="delete that Secret")])
    table = token_table.table(found, datetime.now(timezone.utc))
    printing.show(format, [token_table.document(each) for each in found], table, missing_keys=missing_keys)


@app.command()
def delete(
    context: typer.Context,
    values: Annotated[list[str], typer.Argument(metavar="TOKEN-OR-ID...", show_default=False)],
    kubeconfig: Kubeconfig = None,
    dry_run: DryRun = False,
) -> None:
    """Delete tokens, each given whole or by its first six characters."""
    identifiers = _identifiers(values)
    api = _api(context, kubeconfig)
    dry_run = dry_run or context.obj.dry_run
    missing = []
    for identifier in identifiers:  # One that is missing must not keep the others valid.
        if not (api.get if dry_run else api.delete)(_path(identifier)):
            cause, fix = f"the cluster has no token {identifier}", "see `joinctl token list`; it may have expired"
            missing.append(Problem(code="TokenNotFound", cause=cause, fix=fix))
        else:
            print(f'bootstrap token "{identifier}" {"would be deleted" if dry_run else "deleted"}')
    if missing:
        raise JoinctlError(*missing)


@app.command()
def generate(
    kubeconfig: Annotated[Path | None, typer.Option(hidden=True)] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", hidden=True)] = False,
) -> None:
    """Print a random token, without creating it in any cluster."""
    print(tokens.generate())


def _api(context: typer.Context, kubeconfig: Path | None) -> Api:
    listed_files = [Path(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    usual = (file for file in listed_files or [Path.home() / ".kube/config"] if os.access(file, os.R_OK))
    return Api.from_file(kubeconfig or context.obj.kubeconfig or next(usual, Layout().kubeconfig("admin")))


def _path(identifier: str) -> str:
    return path("Secret", tokens.SECRET_PREFIX + identifier, "kube-system")


def _store(api: Api, secret: Json, expired: Json | None, may_exist: bool) -> None:
    target = path_of(secret)
    try:
        if expired:
            api.delete(target, uid=expired["metadata"]["uid"])
        api.create(secret)
    except Conflict:
        # With the same data, it is our own try, whose answer was lost.
        held = api.get(target) or {}
        if held.get("data") != secret["data"] and (problem := _in_the_way(held, secret, may_exist)):
            raise JoinctlError(problem) from None


def _in_the_way(held: Json, wanted: Json, may_exist: bool) -> Problem | None:
    """Whoever asks for a token must not be handed one with another secret or other rights."""

    def essence(secret: Json) -> object:
        with suppress(ValueError):
            token = tokens.from_secret(secret)
            return secret.get("type"), token.token, set(token.usages), set(token.groups)
        return None

    identifier, same = tokens.from_secret(wanted).token[:6], essence(held) == essence(wanted)
    cause = f"the cluster already has a token with the ID {identifier}"
    fix = f"choose another, or first run `joinctl token delete {identifier}`"
    if not same:
        return Problem(code="TokenExists", cause=f"{cause}, but another secret, usages or groups", fix=fix)
    return None if may_exist else Problem(code="TokenExists", cause=cause, fix=f"add --if-not-exists, {fix}")


def _has_expired(secret: Json, now: datetime) -> bool:
    expires = tokens.from_secret(secret).expires
    return expires is not None and token_table.seconds_left(expires, now) <= 0


def _identifiers(values: Sequence[str]) -> list[str]:
    fix = "give the whole token, or the six characters before its dot"
    wrong = [
        Problem(code="InvalidToken", cause=f"argument {position} is neither a token nor a token's ID", fix=fix)
        for position, value in enumerate(values, 1)
        if not (tokens.is_token(value) or re.fullmatch("[a-z0-9]{6}", value))
    ]
    if wrong:
        raise InputError(*wrong)
    return list(dict.fromkeys(value[:6] for value in values))


def _join_command(api: Api, token: str, certificate_key: str) -> str:
    from joinctl.cluster import discovery, join_commands

    if not api.access.ca:
        cause, fix = "the kubeconfig has no certificate authority to pin", "give one that has, such as admin.conf"
        raise InputError(Problem(code="InvalidKubeconfig", cause=cause, fix=fix))
    server = api.access.server
    server += "" if re.search(r":\d+(/|$)", server) else ":443"
    ca = discovery.current_authorities(api)
    if certificate_key:
        return join_commands.control_plane(server, token, ca, certificate_key)
    return join_commands.worker(server, token, ca)
