"""The single file and the packages, built once for all the tests of a run."""

import functools
import os
import sys
from pathlib import Path
from types import SimpleNamespace

from lab.cache import CHECKOUT
from lab.process import run


@functools.cache
def shipped(temporary):
    """JOINCTL_TEST_DIST names a folder in which they are built already, such as a release's."""
    if not (folder := os.environ.get("JOINCTL_TEST_DIST")):
        folder = temporary / "dist"
        run(sys.executable, CHECKOUT / "scripts/build_packages.py", "--executable", "-o", folder, timeout=900)
    folder = Path(folder).resolve()
    (deb,), (rpm,) = folder.glob("*.deb"), folder.glob("*.rpm")
    return SimpleNamespace(file=folder / "joinctl", deb=deb, rpm=rpm)
