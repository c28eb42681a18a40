"""`joinctl certs renew`."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from joinctl.cli import workflow
from joinctl.cli.arguments import command_of, listed
from joinctl.cli.certs_target import DataDir, agentless_home
from joinctl.cli.config_options import CertDir, Config
from joinctl.cli.workflow import RunFlags
from joinctl.documents.durations import parse_duration
from joinctl.documents.text import decode
from joinctl.engine import events, files
from joinctl.errors import InputError, Problem, Source
from joinctl.host import called
from joinctl.machine import Machine
from joinctl.objects.rotation import AUTHORITIES

if TYPE_CHECKING:
    from joinctl.change.due import RenewalRequest

_HELP = """Renew a certificate, or all, with new keys. Restart the components that need it, and check each.

NAME is `all`, a name that check-expiration lists, or `kubelet.conf`. This also repairs a node whose certificates have
expired. Those that are missing, or come from an external CA, are passed over. Under the name kubeadm, it only
writes the files.

NAME may also be `ca`, `etcd-ca` or `front-proxy-ca`, which `all` leaves alone. The CA gets a new end date and keeps its
key, so pins and certificates stay valid. The command then names the nodes that must run `joinctl apply`.
"""


@dataclass(frozen=True, kw_only=True)
class RenewFlags(RunFlags):
    words: list[str] | None = field(default=None, init=False)  # A renewal is not run phase by phase.
    skip_phases: list[str] | None = field(default=None, init=False)
    name: Annotated[str, typer.Argument(metavar="NAME", show_default=False)]
    if_expiring_within: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Only what expires within this time, such as 30d.")
    ] = None
    no_restart: Annotated[
        bool, typer.Option("--no-restart", help="Only write the files, as kubeadm does. This needs no node.")
    ] = False
    cert_dir: CertDir = None
    config: Config = None
    data_dir: DataDir = None
    kubeconfig: Annotated[Path | None, typer.Option(help="Other credentials than this node's own.")] = None
    token: Annotated[str, typer.Option(help="A bootstrap token, for a kubelet whose certificate has expired.")] = ""
    token_file: Annotated[Path | None, typer.Option(help="A file that holds that token.")] = None
    discovery_token_ca_cert_hash: Annotated[
        list[str] | None,
        typer.Option(help="With the token: the pin of a CA that was rotated while this node was away."),
    ] = None
    yes: Annotated[bool, typer.Option("--yes", "-y", help="For a CA: do not ask first.")] = False

    def request(self, machine: Machine) -> "RenewalRequest":
        from joinctl.change.due import RenewalRequest
        from joinctl.objects.tokens import is_token
        from joinctl.pki.renewal import KUBELET_CONF, NAMES

        token = decode(files.read(self.token_file) or b"").strip() if self.token_file else self.token
        events.keep_secret(token)
        if self.name not in ("all", KUBELET_CONF, *NAMES):
            cause = f"{self.name!r} is not a certificate that can be renewed"
            fix = f"name one of all, {', '.join((*NAMES, KUBELET_CONF, *AUTHORITIES))}"
            raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix))
        if (token or self.token_file or self.discovery_token_ca_cert_hash) and not is_token(token):
            cause, fix = "this gives no bootstrap token", "`joinctl token create` prints one, on a control plane"
            source = Source(str(self.token_file or "--token"))
            raise InputError(Problem(code="InvalidToken", cause=cause, fix=fix, source=source))
        return RenewalRequest(
            **self.asked(machine),
            name=self.name,
            restart=not self.no_restart,
            has_kubeconfig=self.kubeconfig is not None,
            token=token,
            pins=tuple(listed(self.discovery_token_ca_cert_hash)),
        )

    def asked(self, machine: Machine) -> dict[str, Any]:
        """What the renewal of a CA is asked too."""
        from joinctl.cli.changing import asked_of
        from joinctl.config.kinds import INIT, JOIN
        from joinctl.config.load import Override
        from joinctl.inputs.config_file import read_config

        given = read_config(self.config, [Override(kind, "dryRun", self.dry_run, "--dry-run") for kind in (INIT, JOIN)])
        within = None if self.if_expiring_within is None else _seconds(self.if_expiring_within)
        return asked_of(machine, given, self.ignore_preflight_errors) | {"within": within, "folder": self.cert_dir}


def _seconds(text: str) -> float:
    """Go's durations, and days."""
    if re.fullmatch("[0-9]{1,6}d", text):
        return int(text[:-1]) * 86400
    try:
        if (seconds := parse_duration(text)) >= 0:
            return seconds
    except ValueError:
        pass
    cause, source = f"{text!r} is not a duration", Source("--if-expiring-within")
    raise InputError(Problem(code="InvalidFlag", cause=cause, fix="write it like 30d or 12h", source=source))


def _renew_authority(flags: RenewFlags, machine: Machine) -> None:
    from joinctl.change.decide.rotate import RotateRequest
    from joinctl.cli.changing import ChangeFlags
    from joinctl.phases import rotate

    if flags.data_dir is not None or ((flags.cert_dir or flags.config) and not flags.no_restart):
        cause = "through the cluster, a CA is renewed by the cluster's own settings"
        fix = "leave out --cert-dir, --config and --data-dir; or add --no-restart, to write one folder's files alone"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix))
    phases = rotate.WRITE_ONLY if flags.no_restart else rotate.workflow("renew", flags.name, is_renewal=True)
    asking = ChangeFlags(yes=flags.yes or flags.no_restart, dry_run=flags.dry_run, kubeconfig=flags.kubeconfig)
    workflow.execute(
        phases,
        flags,
        machine,
        lambda: asking.new_run(phases, RotateRequest(**flags.asked(machine), subject=flags.name, job="renew"), machine),
    )


def _renew(flags: RenewFlags, machine: Machine) -> None:
    from joinctl.phases.certs import RENEW, WRITE_ONLY
    from joinctl.phases.change.run import ChangeRun
    from joinctl.pki.renewal import KUBELET_CONF

    if flags.name in AUTHORITIES:
        return _renew_authority(flags, machine)
    # kubeadm's callers restart the components themselves, or renew while nothing runs.
    if called.as_kubeadm() and flags.name != KUBELET_CONF:
        flags = replace(flags, no_restart=True)
    is_other = flags.no_restart or flags.name == KUBELET_CONF
    if (flags.data_dir is not None or not is_other) and (home := agentless_home(flags.data_dir, machine.disk)):
        from joinctl.agentless.inventory import Inventory
        from joinctl.phases.agentless.renew import RENEW_PROCESSES, AgentlessRenewRun

        machine, selection = Machine(home), workflow.select(RENEW_PROCESSES, flags, ())
        workflow.execute(
            RENEW_PROCESSES,
            flags,
            machine,
            lambda: AgentlessRenewRun(flags.request(machine), selection, machine, flags.kubeconfig, Inventory(home)),
        )
    else:
        phases = WRITE_ONLY if flags.no_restart else RENEW
        selection = workflow.select(phases, flags, ())
        workflow.execute(
            phases,
            flags,
            machine,
            lambda: ChangeRun(phases, flags.request(machine), selection, machine, flags.kubeconfig),
        )
    return None


command = command_of(RenewFlags, _renew, _HELP)
