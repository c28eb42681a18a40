"""One control plane's systemd units."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from joinctl.agentless import units
from joinctl.agentless.home import Home
from joinctl.agentless.processes import ORDER, Process
from joinctl.agentless.supervisor import STOP_SECONDS
from joinctl.engine import files
from joinctl.host import commands
from joinctl.host.systemd import Systemd

_FOLDER = Path("/etc/systemd/system")


def usable() -> bool:
    """A container may have systemctl without being booted by systemd."""
    return os.geteuid() == 0 and Path("/run/systemd/system").is_dir() and Systemd().available()


class UnitServices:
    kind = "systemd"

    def __init__(self, home: Home) -> None:
        self._home, self._since = home, time.time()
        self._link = _FOLDER / "multi-user.target.wants" / units.target(home)

    def installed(self) -> list[str]:
        return [name for name in units.names(self._home) if os.geteuid() == 0 and (_FOLDER / name).exists()]

    def is_running(self) -> bool:
        return bool(installed := self.installed()) and len(self._active()) == len(installed)

    def is_present(self) -> bool:
        return any(name.endswith(".service") for name in self._active())

    def start(self, processes: Sequence[Process]) -> None:
        self._since = time.time()
        for name, text in units.files(self._home, processes, STOP_SECONDS).items():
            # A proxy's URL, in the environment, may hold a password.
            files.write(_FOLDER / name, os.fsencode(text), 0o600 if "\nEnvironment=" in text else 0o644)
        commands.run("systemctl", "enable", units.target(self._home))  # This also has systemd read the files.
        commands.run("systemctl", "start", *self.installed(), timeout=180)

    def stop(self) -> None:
        if active := self._active():
            commands.run("systemctl", "stop", *active, timeout=(len(ORDER) + 1) * STOP_SECONDS)

    def restart(self, name: str) -> None:
        commands.run("systemctl", "restart", units.service(self._home, name), timeout=2 * STOP_SECONDS)

    def remove(self) -> None:
        installed = self.installed()
        self.stop()
        for path in (self._link, *(_FOLDER / name for name in installed)):
            with files.explained("remove", path):
                path.unlink(missing_ok=True)
        if usable():
            commands.run("systemctl", "daemon-reload")
            commands.run("systemctl", "reset-failed", *units.names(self._home), check=False)

    def exits(self, name: str) -> int:
        return int(self._show("NRestarts", [units.service(self._home, name)])[0])

    def log(self, name: str) -> list[str]:
        return Systemd().journal(units.service(self._home, name), self._since)

    def where_logs(self, name: str) -> str:
        return f"`journalctl -u {units.service(self._home, name)}`"

    def _active(self) -> list[str]:
        installed = self.installed() if usable() else []
        states = zip(installed, self._show("ActiveState", installed), strict=True)
        return [name for name, state in states if state not in ("inactive", "failed")]

    def _show(self, key: str, names: list[str]) -> list[str]:
        return commands.run("systemctl", "show", "--value", f"--property={key}", *names).stdout.split() if names else []
