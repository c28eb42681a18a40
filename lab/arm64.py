"""Debian's Python for arm64, under qemu's user mode. qemu is called directly, so the kernel is told nothing."""

import shlex
import shutil
from importlib.metadata import requires
from pathlib import Path

from lab import binaries, debian, product, requirements
from lab.cache import cached, digest
from lab.process import run, say

_QEMU = "qemu-aarch64-static"
# With qemu's own -L, the program would also find that root's /etc and /var in place of the real ones.
# Its default processor signs pointers, which is very slow to emulate.
_START = f"""\
lib=$folder/root/usr/lib/aarch64-linux-gnu
exec /usr/bin/{_QEMU} -cpu cortex-a72 "$lib/ld-linux-aarch64.so.1" --library-path "$lib" \\
  --argv0 "$folder/bin/python" "$folder/root/usr/bin/python3" "$@"
"""
_WHEELS = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("_2_28", "_2_26", "2014")]
_FOR_TESTS = ["hypothesis", "packaging", "pytest"]


def python() -> Path:
    """A script that stands for the interpreter, also as `sys.executable`. It has what the unit tests import."""
    requirements.provide("Python for arm64", {_QEMU: "qemu-user-static", "dpkg-deb": "dpkg"})
    needs = [need for need in requires("joinctl") or () if "extra ==" not in need]
    libraries = product.pinned([*_WHEELS, *needs, *_FOR_TESTS]) / "opt/joinctl/lib"
    name = f"arm64-{digest(binaries.DEBIAN_SUITE, _START, libraries)}"
    return cached(name, lambda draft: _build(draft, draft.with_name(name), libraries)) / "bin/python"


def _build(draft: Path, final: Path, libraries: Path) -> None:
    say("fetching Debian's Python for arm64")
    root, start = draft / "root", draft / "bin/python"
    options = ("--arch=arm64", "--download-only", "--variant=minbase", "--include=python3")
    run("debootstrap", *options, binaries.DEBIAN_SUITE, root, binaries.debian_mirror(), timeout=1800)
    for package in root.glob("var/cache/apt/archives/*.deb"):
        run("dpkg-deb", "--extract", package, root)
    shutil.rmtree(root / "var")
    # Byte code is the same for every processor, and the nodes' Python makes it without emulation.
    debian.chroot("python3", "-m", "compileall", "-q", "/opt", mounts={"/opt": root / f"usr/lib/python{debian.PYTHON}"})
    (draft / "lib").symlink_to(libraries)
    (draft / "pyvenv.cfg").write_text(f"home = {final}/root/usr/bin\ninclude-system-site-packages = false\n")
    start.parent.mkdir()
    start.write_text(f"#!/bin/sh\nfolder={shlex.quote(str(final))}\n{_START}")
    start.chmod(0o755)
