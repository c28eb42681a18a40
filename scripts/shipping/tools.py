"""Running the build's tools, and the wheel that every build starts from."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from lab.cache import CHECKOUT

HERE = Path(__file__).parent
CONSTRAINTS = CHECKOUT / "constraints.txt"
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
GLIBC = 28  # 2.28, as in RHEL 8


def run(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    """Gives the output, which is shown only after a failure."""
    done = subprocess.run(command, env={**os.environ, **(env or {})}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}build: `{' '.join(map(str, command[:4]))} ...` failed")
    return done.stdout


def platforms(architecture: str) -> list[str]:
    """The wheels that run on the oldest glibc that is promised."""
    systems = [*(f"manylinux_2_{minor}" for minor in range(GLIBC, 4, -1)), "manylinux2014", "manylinux1"]
    return [f"{system}_{architecture}" for system in systems]


def wheel(scratch: Path) -> Path:
    """A build inside the checkout would leave build/ there, and pick up stale files from it the next time."""
    source = scratch / "source"
    for folder in ("joinctl", "phases"):
        shutil.copytree(CHECKOUT / folder, source / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, source)
    run(*PIP, "wheel", "--no-deps", f"--wheel-dir={scratch}", source)
    (built,) = scratch.glob("*.whl")
    return built


def need(**packages: str) -> None:
    """Takes programs with their Debian packages. As root, where there is apt-get, it installs what is missing."""
    missing = sorted({package for program, package in packages.items() if not shutil.which(program)})
    if missing and (os.geteuid() or not shutil.which("apt-get")):
        sys.exit(f"build: this needs {', '.join(packages)}; on Debian, install {' '.join(missing)}")
    if missing:
        run("apt-get", "update")
        run("apt-get", "install", "-y", "--no-install-recommends", *missing, env={"DEBIAN_FRONTEND": "noninteractive"})


def announce(path: Path) -> None:
    print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB", file=sys.stderr)
    print(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path}")
