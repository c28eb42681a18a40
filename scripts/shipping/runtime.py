"""The Python that is bundled, and joinctl's libraries for it. Both are cached."""

import asyncio
import platform
import shutil
from pathlib import Path

import rattler

from lab.cache import CHECKOUT, cached, digest
from shipping.tools import CONSTRAINTS, GLIBC, PIP, platforms, run

PYTHON = "3.13"
_PACKAGES = (f"python={PYTHON}",)  # conda-forge builds against an old glibc.
# OpenSSL reads its configuration, and so loads code, from the prefix that it was installed for. Only root can make
# this one, which is not so for a folder of the build machine's.
_PREFIX = "/usr/lib/joinctl"


def interpreter() -> Path:
    """A folder with conda's `prefix`, and each of its packages' `licenses`."""
    return cached(f"runtime-{digest(_PACKAGES, _PREFIX, GLIBC)}", lambda draft: asyncio.run(_install(draft)))


def libraries(wheel: Path) -> Path:
    """A folder with the wheel's dependencies and PyInstaller, as constraints.txt pins them."""

    def fill(draft: Path) -> None:
        install(draft, f"{wheel}[bundle]")
        for own in draft.glob("joinctl*"):
            shutil.rmtree(own)

    recipe = digest(PYTHON, GLIBC, CONSTRAINTS.read_text(), (CHECKOUT / "pyproject.toml").read_text())
    return cached(f"runtime-libraries-{recipe}", fill)


def install(target: Path, *arguments: str | Path) -> None:
    wheels = [f"--platform={name}" for name in platforms(platform.machine())]
    options = ("--only-binary=:all:", "--no-compile", f"--constraint={CONSTRAINTS}", f"--target={target}")
    run(*PIP, "--python", interpreter() / "prefix/bin/python", "install", *wheels, *options, *arguments)


async def _install(draft: Path) -> None:
    name, version = rattler.PackageName("__glibc"), rattler.Version(f"2.{GLIBC}")
    glibc = rattler.GenericVirtualPackage(name, version, rattler.BuildString("0"))
    downloads = draft / "downloads"
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    records = await rattler.solve(["conda-forge"], _PACKAGES, gateway=gateway, virtual_packages=[glibc])
    await rattler.install(
        records, draft / "prefix", cache_dir=downloads, show_progress=False, alternative_target_prefix=_PREFIX
    )
    for texts in downloads.glob("*/info/licenses"):
        shutil.copytree(texts, draft / "licenses" / texts.parents[1].name)
    shutil.rmtree(downloads)
