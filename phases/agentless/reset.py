"""reset's phases for a control plane without an agent."""

import os
from functools import partial
from pathlib import Path

from joinctl.agentless.home import Home
from joinctl.agentless.inventory import Inventory
from joinctl.agentless.supervised import Supervised
from joinctl.agentless.unit_services import UnitServices
from joinctl.engine import events, files
from joinctl.engine.changes import Changes
from joinctl.errors import PreflightError, Problem
from joinctl.host import mounts


def check_removing(inventory: Inventory) -> None:
    for tree in _trees(inventory):
        mounts.refuse_removal(tree)


def stop_processes(inventory: Inventory, changes: Changes) -> None:
    if not inventory.existed:
        events.note(f"there is no control plane in {inventory.home.root}")
    for services in _running(inventory):
        changes.act("stop the control plane's processes", services.stop)


def remove_data(inventory: Inventory, changes: Changes) -> None:
    """The inventory goes last, so a reset that is cut short can be run again."""
    home, units = inventory.home, UnitServices(inventory.home)
    inventory.refresh()
    if not inventory.existed:
        return
    changes.unless_dry_run(partial(_refuse_running, inventory))
    if installed := units.installed():
        changes.act(f"remove the units {', '.join(installed)}", units.remove)
    for tree in _trees(inventory):
        changes.act(f"remove {tree}/", partial(mounts.remove, tree))
    made = [path for path in inventory.made() if not home.private.is_relative_to(path)]
    for path in (*made, home.state):
        changes.unless_dry_run(partial(_remove, files.draft_of(path)))
        if path.is_dir():
            changes.unless_dry_run(partial(_remove, path))
        elif os.path.lexists(path):
            changes.act(f"remove {path}", partial(_remove, path))
    changes.unless_dry_run(partial(_name_kept, home))


def _refuse_running(inventory: Inventory) -> None:
    if _running(inventory):
        fix = f"run `{inventory.home.command('reset phase stop-processes')}` first"
        raise PreflightError(Problem(code="StillRunning", cause="the control plane is still running", fix=fix))


def _name_kept(home: Home) -> None:
    kept = [entry.name for entry in files.entries(home.root) if entry != home.private]
    if kept and home.data_dir:
        events.note(f"kept in {home.data_dir}, as joinctl did not make all of it: {', '.join(kept)}")


def _trees(inventory: Inventory) -> list[Path]:
    return [tree for tree in inventory.trees() if tree.is_dir() and not tree.is_symlink()]


def _running(inventory: Inventory) -> list[Supervised | UnitServices]:
    both: list[Supervised | UnitServices] = [Supervised(inventory.home), UnitServices(inventory.home)]
    return [services for services in both if services.is_present()]


def _remove(path: Path) -> None:
    """A folder stays if someone put something into it, or mounted something on it."""
    with files.explained("remove", path):
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
        elif not any(path.iterdir()) and not os.path.ismount(path):
            path.rmdir()
