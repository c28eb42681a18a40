"""`joinctl etcd`: the members of stacked etcd."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from joinctl import events
from joinctl.cli import output
from joinctl.cli.columns import aligned
from joinctl.cli.output import Format, Output
from joinctl.cluster import etcd_local, etcd_removal
from joinctl.cluster.etcd import Etcd, Status
from joinctl.cluster.etcd_members import Member, quorum, voters
from joinctl.config.model import DEFAULT_CERTIFICATES_DIR
from joinctl.errors import InputError, JoinctlError, PreflightError, Problem
from joinctl.host.changes import Changes
from joinctl.layout import Layout
from joinctl.waiting import until
from joinctl.wants import Json

app = typer.Typer(rich_markup_mode=None)

CertDir = Annotated[Path, typer.Option(help="Where etcd/ca.crt is, if this machine has no etcd manifest to say so.")]
Kubeconfig = Annotated[Path, typer.Option(help="For finding the members, if this machine knows of none that answers.")]
_CERTIFICATES, _ADMIN = Path(DEFAULT_CERTIFICATES_DIR), Layout().kubeconfig("admin")
_PATIENCE = 15
_NO_QUORUM = "bring enough members back: without a quorum nothing can be removed, and only a restore helps"


@app.command()
def members(cert_dir: CertDir = _CERTIFICATES, kubeconfig: Kubeconfig = _ADMIN, format: Output = Format.text) -> None:
    """List the members, and whether each answers. This also works without a quorum."""
    etcd = _connect(cert_dir, kubeconfig)
    listed = until(lambda: etcd.members(agreed=False), timeout=_PATIENCE, interval=0.5)
    rows = [_describe(member, status) for member, status in etcd.statuses(listed).items()]
    rows.sort(key=lambda row: (not row["name"], row["name"]))
    needed = quorum(len(voters(listed)))
    healthy = sum(row["health"] == "healthy" and row["role"] != "learner" for row in rows)
    if format is Format.json:
        output.print_json({"formatVersion": 1, "members": rows, "quorum": needed, "healthyVoters": healthy})
    else:
        cells = [[row["name"] or "-", row["id"], row["role"], row["health"], ",".join(row["peerURLs"])] for row in rows]
        print(aligned([["NAME", "ID", "ROLE", "HEALTH", "PEER URLS"], *cells]))
    if healthy < needed:
        cause = f"etcd has no quorum: it needs {needed} healthy voters and has {healthy}"
        events.warn([Problem(code="EtcdNoQuorum", cause=cause, fix=_NO_QUORUM)])


@app.command()
def remove(
    which: Annotated[str, typer.Argument(metavar="NAME-OR-ID", show_default=False)],
    force: Annotated[bool, typer.Option("--force", "-f", help="Also if it is a voter that answers.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Make the checks, and remove nothing.")] = False,
    cert_dir: CertDir = _CERTIFICATES,
    kubeconfig: Kubeconfig = _ADMIN,
    format: Output = Format.text,
) -> None:
    """Remove a dead member or an abandoned learner, if the others keep their quorum."""
    etcd = _connect(cert_dir, kubeconfig)
    try:
        listed = until(etcd.members, timeout=_PATIENCE, interval=0.5)
    except JoinctlError:
        until(lambda: etcd.members(agreed=False), timeout=0)
        raise PreflightError(Problem(code="EtcdNoQuorum", cause="etcd has no quorum", fix=_NO_QUORUM)) from None
    member = _find(which, listed)
    etcd_removal.check(etcd, member, listed)
    status = etcd.status(member)
    if status and status.leader and not (member.learner or force):
        fix = "run `joinctl reset` on that machine, which also stops its API server; or add --force"
        raise PreflightError(Problem(code="EtcdMemberAlive", cause=f"{member} is a healthy voting member", fix=fix))
    changes = Changes(dry_run=dry_run)
    changes.act(f"remove {member} from etcd", lambda: etcd_removal.remove(etcd, member, timeout=_PATIENCE))
    if format is Format.json:
        output.print_json({"formatVersion": 1, "ok": True, "dryRun": dry_run, "removed": _describe(member, status)})


def _connect(cert_dir: Path, kubeconfig: Path) -> Etcd:
    return etcd_local.connect(etcd_local.from_manifest(Layout().manifest("etcd")), cert_dir, kubeconfig)


def _find(which: str, listed: Sequence[Member]) -> Member:
    found = [member for member in listed if which and which in (member.name, member.hex_id)]
    if len(found) == 1:
        return found[0]
    cause = f"{len(found)} members are called {which}" if found else f"etcd has no member {which!r}"
    detail = tuple(f"{member.hex_id} {member}" for member in found or listed)
    raise InputError(Problem(code="EtcdUnknownMember", cause=cause, fix="give one of these IDs", detail=detail))


def _describe(member: Member, status: Status | None) -> Json:
    is_leader = status is not None and status.leader == member.id
    silence = "unreachable" if member.name else "unstarted"
    return {
        "name": member.name,
        "id": member.hex_id,
        "role": "learner" if member.learner else "leader" if is_leader else "voter",
        "health": silence if status is None else "healthy" if status.leader else "leaderless",
        "peerURLs": list(member.peer_urls),
        "clientURLs": list(member.client_urls),
        "version": status and status.version,
        "databaseBytes": status and status.database_bytes,
    }
