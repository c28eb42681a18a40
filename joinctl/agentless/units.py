"""The components as systemd units, under one target that starts and stops them all."""

from collections.abc import Sequence

from joinctl.agentless.home import Home
from joinctl.agentless.processes import ORDER, Process
from joinctl.units.words import one_line, quoted

_HEADER = "# Written by `joinctl init --disable-agent`, which also rewrites it. Put changes in a drop-in."


def target(home: Home) -> str:
    return f"{home.unit_prefix}-control-plane.target"


def service(home: Home, name: str) -> str:
    return f"{home.unit_prefix}-{name}.service"


def names(home: Home) -> list[str]:
    return [target(home), *(service(home, name) for name in ORDER)]


def files(home: Home, processes: Sequence[Process], stop_seconds: float) -> dict[str, str]:
    """Each unit's text, by its name. Each service comes after the one before it, so they stop in reverse."""
    services = [service(home, process.name) for process in processes]
    units = {
        target(home): [
            "[Unit]",
            "Description=Kubernetes control plane (joinctl)",
            f"Wants={' '.join(services)}",
            "\n[Install]",
            "WantedBy=multi-user.target",
        ]
    }
    for index, process in enumerate(processes):
        program, *words = process.argv
        units[services[index]] = [
            "[Unit]",
            f"Description={process.name} (joinctl)",
            f"PartOf={target(home)}",
            "Wants=network-online.target",
            f"After={' '.join(['network-online.target', *services[:index]])}",
            f"RequiresMountsFor={quoted(str(home.root))}",
            "StartLimitIntervalSec=0",
            "\n[Service]",
            *(f"Environment={quoted(f'{key}={value}')}" for key, value in process.environment.items()),
            f"WorkingDirectory={one_line(process.directory.rstrip('/'))}/",  # A last backslash would join two lines.
            "ExecStart=" + " \\\n  ".join([quoted(program), *(quoted(word.replace("$", "$$")) for word in words)]),
            "Restart=always",
            "RestartSec=1",
            f"TimeoutStopSec={stop_seconds:g}",
        ]
    return {name: "\n".join([_HEADER, *lines, ""]) for name, lines in units.items()}
