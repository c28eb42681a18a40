"""Builds joinctl as one file with its own Python, and prints its SHA-256 as sha256sum does.

With --python, or for a processor other than this machine's, the file is a pex, which uses the nodes' Python instead.
"""

import argparse
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from shipping import bundle, for_python, single_file
from shipping.for_python import PYTHONS
from shipping.tools import CHECKOUT, announce

ARCHITECTURES = ("x86_64", "aarch64")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/build-executable", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=CHECKOUT / "dist/joinctl", help="default: dist/joinctl")
    parser.add_argument("--python", action="append", choices=PYTHONS, help="the nodes' Python, for a pex; repeatable")
    parser.add_argument(
        "--arch", action="append", choices=ARCHITECTURES, help="the nodes' processor; repeatable (default: as here)"
    )
    options = parser.parse_args()
    if options.output.is_dir():
        parser.error(f"{options.output} is a folder; name the file to write")
    here = platform.machine().replace("arm64", "aarch64")
    architectures = sorted({*(options.arch or [here])})
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        draft = scratch / "joinctl"
        if options.python or architectures != [here] or sys.platform != "linux":
            pythons = options.python or list(PYTHONS)
            print(f"This file will need Python on the nodes: {', '.join(pythons)}.", file=sys.stderr)
            for_python.build(draft, pythons, architectures, scratch)
        else:
            single_file.pack(bundle.build(scratch), draft)
        shutil.move(draft, options.output)
    announce(options.output)


if __name__ == "__main__":
    main()
