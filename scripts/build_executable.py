"""Builds joinctl and its dependencies into one executable, a pex, and prints its SHA-256 as sha256sum does."""

import argparse
import hashlib
import json
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging import tags

CHECKOUT = Path(__file__).resolve().parent.parent
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
ARCHITECTURES = ("x86_64", "aarch64")
NEWEST_GLIBC = 28  # 2.28, as in RHEL 8


def target(python: str, architecture: str) -> str:
    """Describes a node to pex, so that its wheels can be chosen on a machine that has another Python."""
    version = tuple(map(int, python.split(".")))
    interpreter = f"cp{python.replace('.', '')}"
    systems = [*(f"manylinux_2_{n}" for n in range(NEWEST_GLIBC, 4, -1)), "manylinux2014", "manylinux1"]
    platforms = [f"{system}_{architecture}" for system in systems]
    wheels = [
        *tags.cpython_tags(version, [interpreter], platforms),
        *tags.compatible_tags(version, interpreter, platforms),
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


def build(output: Path, pythons: list[str], architectures: list[str]) -> None:
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        # A build inside the checkout would leave build/ there, and pick up stale files from it the next time.
        source, draft = Path(scratch, "source"), Path(scratch, "joinctl")
        for folder in ("joinctl", "phases"):
            shutil.copytree(
                CHECKOUT / folder, source / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
            )
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(CHECKOUT / name, source)
        _run("pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps", f"-w{scratch}", str(source))
        (wheel,) = Path(scratch).glob("*.whl")
        _run(
            "pex",
            str(wheel),
            *(f"--complete-platform={target(python, arch)}" for python in pythons for arch in architectures),
            *("--use-pip-config", "--no-build", "--console-script=joinctl"),
            # The first start unpacks a virtual environment; later ones go straight to it, from a few lines of sh.
            # Those take the system's Python if there is one, and otherwise search PATH.
            *("--venv", "--sh-boot", "--python-shebang=/usr/bin/python3", "--no-pre-install-wheels"),
            f"--output-file={draft}",
        )
        shutil.move(draft, output)


def _run(module: str, *arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", module, *arguments], stdout=sys.stderr).returncode:
        sys.exit(f"build-executable: {module} failed")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/build-executable", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=CHECKOUT / "dist/joinctl", help="default: dist/joinctl")
    parser.add_argument(
        "--python", action="append", choices=PYTHONS, help="the nodes' Python; repeatable (default: all of them)"
    )
    parser.add_argument(
        "--arch", action="append", choices=ARCHITECTURES, help="the nodes' processor; repeatable (default: as here)"
    )
    options = parser.parse_args()
    if options.output.is_dir():
        parser.error(f"{options.output} is a folder; name the file to write")
    here = platform.machine().replace("arm64", "aarch64")
    build(options.output, options.python or list(PYTHONS), options.arch or [here])
    print(f"{options.output.stat().st_size / 1e6:.1f} MB", file=sys.stderr)
    print(f"{hashlib.sha256(options.output.read_bytes()).hexdigest()}  {options.output}")


if __name__ == "__main__":
    main()
