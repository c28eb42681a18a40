"""reset's phases for a control plane without an agent."""

import os
from functools import partial
from pathlib import Path

from joinctl import events
from joinctl.errors import PreflightError, Problem
from joinctl.host import files, mounts
from joinctl.host.ledger import Ledger
from joinctl.host.supervised import Supervised
from joinctl.host.unit_services import UnitServices
from joinctl.phases.reset_run import ResetRun


def check_removing(ledger: Ledger) -> None:
    for tree in _trees(ledger):
        mounts.refuse_removal(tree)


def stop_processes(run: ResetRun) -> None:
    ledger = run.ledger
    assert ledger
    if not ledger.existed:
        events.note(f"there is no control plane in {ledger.home.root}")
    for services in _running(ledger):
        run.changes.act("stop the control plane's processes", services.stop)


def remove_data(run: ResetRun) -> None:
    """The ledger goes last, so a reset that is cut short can be run again."""
    ledger = run.ledger
    assert ledger
    home, units = ledger.home, UnitServices(ledger.home)
    ledger.refresh()
    if not ledger.existed:
        return
    if _running(ledger) and not run.changes.dry_run:
        cause, fix = "the control plane is still running", f"run `{home.command('reset phase stop-processes')}` first"
        raise PreflightError(Problem(code="StillRunning", cause=cause, fix=fix))
    if installed := units.installed():
        run.changes.act(f"remove the units {', '.join(installed)}", units.remove)
    for tree in _trees(ledger):
        run.changes.act(f"remove {tree}/", partial(mounts.remove, tree))
    made = [path for path in ledger.made() if not home.private.is_relative_to(path)]
    for path in (*made, home.state):
        if not run.changes.dry_run:
            _remove(files.draft_of(path))
        if path.is_dir():
            run.changes.then(partial(_remove, path))
        elif os.path.lexists(path):
            run.changes.act(f"remove {path}", partial(_remove, path))
    kept = [entry.name for entry in files.entries(home.root) if entry != home.private]
    if kept and home.data_dir and not run.changes.dry_run:
        events.note(f"kept in {home.data_dir}, as joinctl did not make all of it: {', '.join(kept)}")


def _trees(ledger: Ledger) -> list[Path]:
    return [tree for tree in ledger.trees() if tree.is_dir() and not tree.is_symlink()]


def _running(ledger: Ledger) -> list[Supervised | UnitServices]:
    both: list[Supervised | UnitServices] = [Supervised(ledger.home), UnitServices(ledger.home)]
    return [services for services in both if services.is_present()]


def _remove(path: Path) -> None:
    """A folder stays if someone put something into it, or mounted something on it."""
    with files.explained("remove", path):
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
        elif not any(path.iterdir()) and not os.path.ismount(path):
            path.rmdir()
