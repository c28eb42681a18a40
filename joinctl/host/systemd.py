"""systemd: a unit's state, its log, and what it would run."""

import fnmatch
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from joinctl.engine import events
from joinctl.engine.disk import Disk
from joinctl.engine.wants import Reader
from joinctl.errors import JoinctlError, Problem, Source
from joinctl.host import commands
from joinctl.units import words
from joinctl.units.service import Service, Text, Word

# Where systemd looks for units, strongest first.
UNIT_PATH = tuple(
    Path(folder)
    for folder in (
        "/etc/systemd/system.control",
        "/run/systemd/system.control",
        "/run/systemd/transient",
        "/run/systemd/generator.early",
        "/etc/systemd/system",
        "/etc/systemd/system.attached",
        "/run/systemd/system",
        "/run/systemd/system.attached",
        "/run/systemd/generator",
        "/usr/local/lib/systemd/system",
        "/usr/lib/systemd/system",
        "/lib/systemd/system",
        "/run/systemd/generator.late",
    )
)
_BOOTED = Path("/run/systemd/system")
_JOURNAL_LINES = 2000
_STOP_SECONDS = 120  # systemd itself gives a unit 90 s to stop.


class Systemd:
    """This machine's systemd, through systemctl and its unit files."""

    def __init__(self, disk: Disk | None = None) -> None:
        self.disk = disk or Disk()

    def run(self, *command: str, timeout: float = 60, check: bool = True) -> subprocess.CompletedProcess[str]:
        return commands.run(*command, timeout=timeout, check=check)

    def available(self) -> bool:
        return shutil.which("systemctl") is not None

    def absent(self) -> bool:
        """Whether another init system runs, or none. A container may have systemctl even so."""
        return not self.disk.exists(_BOOTED) and not self.show("init.scope", "LoadState")["LoadState"]

    def is_active(self, unit: str) -> bool:
        return self.available() and self.run("systemctl", "is-active", unit, check=False).returncode == 0

    def show(self, unit: str, *properties: str) -> dict[str, str]:
        """Every one of `properties`, as "" where systemd does not say."""
        found = dict.fromkeys(properties, "")
        if self.available():
            output = self.run("systemctl", "show", unit, f"--property={','.join(properties)}", check=False).stdout
            found.update(line.partition("=")[::2] for line in output.splitlines())
        return found

    def restart(self, unit: str) -> None:
        """Reloading the daemon takes longer than the restart, so it is done only when the unit's files have changed."""
        if self.absent():  # Preflight has refused that, unless it was told not to or was left out.
            cause = f"systemd does not run here, so joinctl cannot start {unit}.service"
            events.warn([Problem(code="Service-Kubelet", cause=cause, fix="start it yourself, now", warning=True)])
            return
        state = self.show(unit, "NeedDaemonReload", "LoadState", "ActiveState")
        if state["NeedDaemonReload"] != "no" or state["LoadState"] != "loaded":
            self.run("systemctl", "daemon-reload")
        if state["ActiveState"] == "failed":  # A unit that has hit its start limit refuses to start.
            self.run("systemctl", "reset-failed", unit, check=False)
        self.run("systemctl", "restart", unit, timeout=_STOP_SECONDS)

    def stop(self, unit: str) -> None:
        """A unit that does not exist counts as stopped."""
        if not self.absent() and self.show(unit, "LoadState")["LoadState"] != "not-found":
            self.run("systemctl", "stop", unit, timeout=_STOP_SECONDS)

    def journal(self, unit: str, since: float) -> list[str]:
        """The unit's latest lines from `since`, a Unix time, on. It only ever explains a fault, so it raises none."""
        options = ["--no-pager", "--quiet", "--all", "--output=cat", f"--lines={_JOURNAL_LINES}"]
        # Without --until, systemd 239 first skips that many lines, and then goes further back.
        options += ["--reverse", "--until=2200-01-01"]
        try:
            found = self.run("journalctl", f"--unit={unit}", f"--since=@{since:.6f}", *options, timeout=10, check=False)
        except JoinctlError:
            return []
        return found.stdout.splitlines()[::-1]

    def command_line(self, unit: str, read: Reader, *planned: Path) -> list[Word] | None:
        """What the next start would run, program first, or None without such a unit.

        This reads the files, because systemd's own view lacks drop-ins that were written since its last reload.
        `planned` are drop-ins that only `read` knows so far.
        """
        service = self._service(unit, read, *planned)
        return (service.command(self._environment(service, read)) or None) if service else None

    def environment(self, unit: str, read: Reader, *planned: Path) -> dict[str, Word]:
        """The variables that the next start would have."""
        service = self._service(unit, read, *planned)
        return self._environment(service, read) if service else {}

    def exec_start(self, unit: str, read: Reader) -> str:
        """The line as it is written, with its variables."""
        service = self._service(unit, read)
        return next((line for line, _ in service.settings.get("ExecStart", [])), "") if service else ""

    def _service(self, unit: str, read: Reader, *planned: Path) -> Service | None:
        name = unit.removesuffix(".service")
        main = next((file for folder in UNIT_PATH if self.disk.exists(file := folder / f"{name}.service")), None)
        if main is None or not read(main):  # A masked unit is empty.
            return None
        drop_ins = {file.name: file for file in planned}
        for folder in [folder / kind for kind in (f"{name}.service.d", "service.d") for folder in UNIT_PATH]:
            for file in self.disk.entries(folder):
                if file.suffix == ".conf" and not file.name.startswith(".") and not self.disk.look(file).is_directory:
                    drop_ins.setdefault(file.name, file)
        paths = [main, *(drop_ins[key] for key in sorted(drop_ins))]
        return Service.parse([self._text(path, read) for path in paths], self._specifiers(name, read))

    def _environment(self, service: Service, read: Reader) -> dict[str, Word]:
        def matching(pattern: str) -> list[Text]:
            return [self._text(path, read) for path in self._matches(Path(pattern))] if pattern.startswith("/") else []

        return service.environment(dict(self._inherited()), matching)

    def _matches(self, pattern: Path) -> list[Path]:
        """A plain path is given back unseen, since the reader may know a file that is not on disk yet."""
        if not re.search(r"[*?[]", str(pattern)):
            return [pattern]
        return [
            path
            for folder in self._matches(pattern.parent)
            for path in self.disk.entries(folder)
            if fnmatch.fnmatchcase(path.name, pattern.name)
            and path.name.startswith(".") == pattern.name.startswith(".")
        ]

    @cached_property
    def _manager_environment(self) -> str:
        """Once, since a run asks for a unit's command line many times."""
        return self.run("systemctl", "show-environment", check=False).stdout

    def _inherited(self) -> Iterator[tuple[str, Word]]:
        """What DefaultEnvironment= and `systemctl set-environment` give to every unit."""
        output = self._manager_environment if self.available() else ""
        for line in output.splitlines():
            name, _, value = line.partition("=")
            if value.startswith("$'"):
                value = words.split(value[1:], c_escapes=True)[0]
            yield name, (value, Source("systemctl show-environment"))

    def _text(self, path: Path, read: Reader) -> Text:
        return str(path), (b"" if self.disk.look(path).is_directory else read(path) or b"").decode(errors="replace")

    def _specifiers(self, name: str, read: Reader) -> dict[str, str]:
        system = os.uname()
        return {
            "n": f"{name}.service",
            **dict.fromkeys("NpPj", name),
            **dict.fromkeys("iI", ""),
            "H": system.nodename,
            "l": system.nodename.partition(".")[0],
            "v": system.release,
            "a": {"x86_64": "x86-64", "aarch64": "arm64"}.get(system.machine, system.machine),
            "m": self._text(Path("/etc/machine-id"), read)[1].strip(),
            "b": self._text(Path("/proc/sys/kernel/random/boot_id"), read)[1].strip().replace("-", ""),
            "t": "/run",
            "S": "/var/lib",
            "C": "/var/cache",
            "L": "/var/log",
            "E": "/etc",
            "T": "/tmp",
            "h": "/root",
        }
