"""A single file for the nodes' own Python: a pex, which can be built for any processor."""

import json
import sys
from pathlib import Path

from packaging import tags

from shipping.tools import CONSTRAINTS, platforms, run, wheel

PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")


def build(output: Path, pythons: list[str], architectures: list[str], scratch: Path) -> None:
    run(
        *(sys.executable, "-m", "pex", wheel(scratch), f"--constraints={CONSTRAINTS}"),
        *(f"--complete-platform={_target(python, arch)}" for python in pythons for arch in architectures),
        *("--use-pip-config", "--no-build", "--console-script=joinctl"),
        # The first start unpacks a virtual environment; later ones go straight to it, from a few lines of sh.
        # Those take the system's Python if there is one, and otherwise search PATH.
        *("--venv", "--sh-boot", "--python-shebang=/usr/bin/python3", "--no-pre-install-wheels"),
        f"--output-file={output}",
    )


def _target(python: str, architecture: str) -> str:
    """Describes a node to pex, so that its wheels can be chosen on a machine that has another Python."""
    version = tuple(map(int, python.split(".")))
    interpreter = f"cp{python.replace('.', '')}"
    wheels = [
        *tags.cpython_tags(version, [interpreter], platforms(architecture)),
        *tags.compatible_tags(version, interpreter, platforms(architecture)),
    ]
    markers = {
        "implementation_name": "cpython",
        "implementation_version": f"{python}.9",
        "os_name": "posix",
        "platform_machine": architecture,
        "platform_python_implementation": "CPython",
        "platform_system": "Linux",
        "python_full_version": f"{python}.9",
        "python_version": python,
        "sys_platform": "linux",
    }
    return json.dumps({"marker_environment": markers, "compatible_tags": list(map(str, wheels))})
