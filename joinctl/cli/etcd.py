"""`joinctl etcd`: the members of stacked etcd, its snapshots and its recovery."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer

from joinctl.cli import etcd_recovery, etcd_snapshot, output
from joinctl.cli.columns import aligned
from joinctl.cli.etcd_options import ADMIN, CERTIFICATES, CertDir, Kubeconfig, connect
from joinctl.cli.output import Format, Output
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.waiting import Clock, until
from joinctl.engine.wants import Json
from joinctl.errors import InputError, PreflightError, Problem
from joinctl.etcd import peer_urls, space
from joinctl.etcd import removal as etcd_removal
from joinctl.etcd.removal import NO_QUORUM, PATIENCE, agreed_members
from joinctl.host import deadlines
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.manifests import reading
from joinctl.node import conflicts
from joinctl.node.etcd_members import Member, Status, quorum, voters

app = typer.Typer(rich_markup_mode=None)


@app.command()
def members(cert_dir: CertDir = CERTIFICATES, kubeconfig: Kubeconfig = ADMIN, format: Output = Format.text) -> None:
    """List the members, and whether each answers. Without a quorum it lists them too, and exits with 2."""
    etcd = connect(cert_dir, kubeconfig)
    listed = until(lambda: etcd.members(agreed=False), timeout=deadlines.etcd(PATIENCE), interval=0.5)
    rows = [_describe(member, status) for member, status in etcd.statuses(listed).items()]
    rows.sort(key=lambda row: (not row["name"], row["name"]))
    needed = quorum(len(voters(listed)))
    healthy = sum(row["health"] == "healthy" and row["role"] != "learner" for row in rows)
    if format is Format.json:
        counts = {"quorum": needed, "healthyVoters": healthy}
        output.print_json({"formatVersion": 1, "ok": healthy >= needed, "members": rows, **counts})
    else:
        cells = [[row["name"] or "-", row["id"], row["role"], row["health"], ",".join(row["peerURLs"])] for row in rows]
        print(aligned([["NAME", "ID", "ROLE", "HEALTH", "PEER URLS"], *cells]))
    if healthy < needed:
        cause = f"etcd has no quorum: it needs {needed} healthy voters and has {healthy}"
        error = PreflightError(Problem(code="EtcdNoQuorum", cause=cause, fix=NO_QUORUM))
        raise output.Reported(error, unchanged=False)


@app.command()
def remove(
    which: Annotated[str, typer.Argument(metavar="NAME-OR-ID", show_default=False)],
    force: Annotated[bool, typer.Option("--force", "-f", help="Also if it is a voter that answers.")] = False,
    ignore_not_found: Annotated[
        bool, typer.Option("--ignore-not-found", help="Succeed if it is gone already.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Make the checks, and remove nothing.")] = False,
    cert_dir: CertDir = CERTIFICATES,
    kubeconfig: Kubeconfig = ADMIN,
    format: Output = Format.text,
) -> None:
    """Remove a dead member or an abandoned learner, if the others keep their quorum."""
    etcd = connect(cert_dir, kubeconfig)
    listed = agreed_members(etcd, Clock())
    if ignore_not_found and which and not _named(which, listed):
        events.note(f"etcd has no member {which}")
        if format is Format.json:
            output.print_json({"formatVersion": 1, "ok": True, "dryRun": dry_run, "removed": None})
        return
    member = _find(which, listed)
    etcd_removal.check(etcd, member, listed)
    status = etcd.status(member)
    if status and status.leader and not (member.learner or force):
        fix = "run `joinctl reset` on that machine, which also stops its API server; or add --force"
        raise PreflightError(Problem(code="EtcdMemberAlive", cause=f"{member} is a healthy voting member", fix=fix))
    changes = Changes(dry_run=dry_run)
    changes.act(f"remove {member} from etcd", lambda: etcd_removal.remove(etcd, member, Clock()))
    if format is Format.json:
        output.print_json({"formatVersion": 1, "ok": True, "dryRun": dry_run, "removed": _describe(member, status)})


@app.command()
def set_peer_url(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the change, and do not make it.")] = False,
    format: Output = Format.text,
) -> None:
    """Have etcd list this machine's member at the peer URL in its manifest."""
    installed, changes = read_installed(Machine()), Changes(dry_run=dry_run)
    if not (installed.etcd and installed.pods.get("etcd")):
        cause, fix = "this machine has no manifest of etcd", "run this on the member's own control plane"
        raise PreflightError(Problem(code="EtcdNotHere", cause=cause, fix=fix))
    if moved := list(conflicts.moved(installed)):  # Then it is the manifest that is wrong.
        raise PreflightError(*moved)
    etcd, urls = connect(CERTIFICATES, ADMIN), reading.flag(installed.pods["etcd"], "etcd", peer_urls.FLAG).split(",")
    if not (own := installed.etcd.among(agreed_members(etcd, Clock()), etcd.cluster_id)):
        cause, fix = "etcd no longer has this machine's member", "run `joinctl reset`, and join again"
        raise PreflightError(Problem(code="EtcdMemberRemoved", cause=cause, fix=fix))
    if set(own.peer_urls) != set(urls):
        update = partial(
            until, lambda: etcd.update_peer_urls(own, urls), timeout=deadlines.etcd(PATIENCE), interval=0.5
        )
        changes.act(f"give {own} the peer URL {', '.join(urls)}", update)
    if format is Format.json:
        output.print_json(
            {"formatVersion": 1, "ok": True, "dryRun": dry_run, "changes": changes.made, "peerURLs": urls}
        )


@app.command()
def defrag(
    compact: Annotated[
        bool, typer.Option("--compact", help="First drop the history; watchers then list anew.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the steps, and take none.")] = False,
    cert_dir: CertDir = CERTIFICATES,
    kubeconfig: Kubeconfig = ADMIN,
    format: Output = Format.text,
) -> None:
    """Shrink each member's database in turn, and clear the alarm NOSPACE. A member pauses while it is its turn."""
    etcd, changes = connect(cert_dir, kubeconfig), Changes(dry_run=dry_run)
    listed = agreed_members(etcd, Clock())
    until(lambda: space.reclaim(etcd, listed, changes, compact=compact), timeout=0)
    if format is Format.json:
        rows = [_describe(member, status) for member, status in etcd.statuses(listed).items()]
        output.print_json({"formatVersion": 1, "ok": True, "dryRun": dry_run, "changes": changes.made, "members": rows})


app.command()(etcd_snapshot.snapshot)
app.command("restore")(etcd_recovery.restore)
app.command("recover")(etcd_recovery.recover)


def _named(which: str, listed: Sequence[Member]) -> list[Member]:
    return [member for member in listed if which and which in (member.name, member.hex_id)]


def _find(which: str, listed: Sequence[Member]) -> Member:
    found = _named(which, listed)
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
