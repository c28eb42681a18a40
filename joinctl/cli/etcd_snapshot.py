"""`joinctl etcd snapshot`. It changes nothing on the node, so it runs beside any other command."""

import re
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated

import typer

from joinctl.cli import output, signals
from joinctl.cli.etcd_options import ADMIN, CERTIFICATES, CertDir, Kubeconfig, connect
from joinctl.cli.output import Format, Output
from joinctl.engine import events, files
from joinctl.errors import InputError, Problem, Source
from joinctl.etcd import backup
from joinctl.etcd.client import Etcd
from joinctl.etcd.snapshot import Saved, megabytes, save
from joinctl.host import network
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine

_TIME = "%Y%m%dT%H%M%SZ"


def snapshot(
    target: Annotated[str, typer.Argument(metavar="FILE-OR-FOLDER", show_default=False)],
    with_pki: Annotated[
        bool, typer.Option("--with-pki", help="Write an archive that also has the keys and the configuration.")
    ] = False,
    keep: Annotated[
        int | None, typer.Option(min=1, help="Write to a folder, and keep only this many of this machine's there.")
    ] = None,
    cert_dir: CertDir = CERTIFICATES,
    kubeconfig: Kubeconfig = ADMIN,
    format: Output = Format.text,
) -> None:
    """Save a checked snapshot from a healthy member, with mode 0600. In a folder it gets the time in its name."""
    path, prefix, suffix = Path(target).absolute(), f"etcd-{network.hostname()}-", ".tar" if with_pki else ".db"
    is_folder = bool(keep) or target.endswith("/") or path.is_dir()
    _check(target, path, is_folder=is_folder)
    etcd = connect(cert_dir, kubeconfig)
    if is_folder:
        files.make_directory(path, 0o700)
        path /= f"{prefix}{datetime.now(timezone.utc):{_TIME}}{suffix}"
    with signals.interruptible():
        saved = _save_archive(etcd, path) if with_pki else save(etcd, path)
    removed = prune(path, prefix, keep) if keep else []
    if format is Format.json:
        facts = {"file": str(path), "bytes": saved.size, "revision": saved.revision, "sha256": saved.sha256}
        source = {"member": saved.member.name, "etcdVersion": saved.version, "clusterID": f"{saved.cluster_id:x}"}
        rest = {"withPKI": with_pki, "removed": list(map(str, removed))}
        output.print_json({"formatVersion": 1, "ok": True, **facts, **source, **rest})
    else:
        events.note(f"saved revision {saved.revision} from {saved.member.name}, {megabytes(saved.size)}")
        print(path)


def prune(saved: Path, prefix: str, keep: int) -> list[Path]:
    """Only files with names like that of `saved`, which stays whatever the clock says; and killed runs' drafts."""
    name = rf"{re.escape(prefix)}\d{{8}}T\d{{6}}Z{re.escape(saved.suffix)}"
    entries = files.entries(saved.parent)
    others = [path for path in reversed(entries) if path != saved and re.fullmatch(name, path.name)]
    drafts = [path for path in entries if re.fullmatch(rf"\.{name}\.joinctl", path.name) and path.name[1:] < saved.name]
    for path in (removed := [*others[keep - 1 :], *drafts]):
        files.remove(path)
        events.note(f"removed {path}")
    return removed


def _check(target: str, path: Path, *, is_folder: bool) -> None:
    local = read_installed(Machine()).etcd
    if target in ("", "-") or (path.exists() and not (path.is_file() or path.is_dir())):
        cause, fix = "a snapshot is checked before it is handed on, so it cannot go to a pipe", "name a file"
    elif is_folder and path.is_file():
        cause, fix = "it is a file, and a folder is needed", "name a folder, or leave out --keep"
    elif not is_folder and not path.parent.is_dir():
        cause, fix = "its folder does not exist", f"create {path.parent}"
    elif local and any(path.resolve().is_relative_to(folder.resolve()) for folder in local.folders):
        cause, fix = "it is in etcd's own data directory, which a reset empties", "name another place"
    else:
        return
    raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source(target)))


def _save_archive(etcd: Etcd, path: Path) -> Saved:
    from joinctl.phases.etcd import archive

    return backup.save_archive(etcd, path, *archive.contents(Machine()))
