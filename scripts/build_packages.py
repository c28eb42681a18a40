"""Builds a deb and an rpm for this machine's processor, and prints their SHA-256 as sha256sum does."""

import argparse
import tempfile
from pathlib import Path

from shipping import bundle, packages, single_file
from shipping.tools import CHECKOUT, announce, need


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/build-packages", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=CHECKOUT / "dist", help="a folder; default: dist")
    parser.add_argument("--executable", action="store_true", help="write the single file too, from the same build")
    options = parser.parse_args()
    if options.output.is_file():
        parser.error(f"{options.output} is a file; name the folder to write in")
    need(**{"dpkg-deb": "dpkg", "rpmbuild": "rpm"})
    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        made = bundle.build(scratch)
        packages.lay_out(made, scratch / "root")
        for build in (packages.deb, packages.rpm):
            announce(build(scratch / "root", scratch, options.output))
        if options.executable:
            single_file.pack(made, options.output / "joinctl")
            announce(options.output / "joinctl")


if __name__ == "__main__":
    main()
