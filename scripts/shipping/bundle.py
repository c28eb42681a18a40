"""joinctl, Python and the libraries as one folder, made by PyInstaller. The single file and the packages hold it."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from shipping import notices, runtime
from shipping.tools import GLIBC, HERE, need, run, wheel


def build(scratch: Path) -> Path:
    """A folder with the program `joinctl`, its `lib` and `NOTICES`, and no links."""
    need(objdump="binutils", strip="binutils")
    built, site, made = wheel(scratch), scratch / "site", scratch / "made"
    conda, libraries = runtime.interpreter(), runtime.libraries(built)
    runtime.install(site, "--no-deps", built)
    run(
        *(conda / "prefix/bin/python", "-s", "-P", "-m", "PyInstaller", f"--distpath={made}"),
        *(f"--workpath={scratch / 'work'}", HERE / "joinctl.spec", "--", site, libraries),
        env={
            "PYTHONPATH": f"{site}{os.pathsep}{libraries}",
            "LD_LIBRARY_PATH": str(conda / "prefix/lib"),  # Or this machine's would be taken, which need its glibc.
            "PYINSTALLER_CONFIG_DIR": str(scratch / "work"),
        },
    )
    folder = Path(shutil.copytree(made / "joinctl", scratch / "bundle"))
    sources = [Path(name) for name in json.loads((made / "sources.json").read_text()) if name and name != "-"]
    others = [path for path in sources if not path.is_relative_to(scratch) and not path.is_relative_to(HERE)]
    (folder / "NOTICES").write_text(notices.text(others, conda, libraries))
    shared_objects = sorted(folder.glob("lib/**/*.so*"))
    run("strip", "--strip-unneeded", *shared_objects)
    for path in (folder / "joinctl", *shared_objects):
        _check_glibc(path)
    return folder


def _check_glibc(path: Path) -> None:
    newest = max(map(int, re.findall(r"\bGLIBC_2\.(\d+)", run("objdump", "--private-headers", path))), default=0)
    if newest > GLIBC:
        sys.exit(f"build: {path.name} needs glibc 2.{newest}, and joinctl must run on 2.{GLIBC}")
