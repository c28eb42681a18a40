# PyInstaller's recipe. Its arguments are the folders that joinctl and its libraries are installed in.
import json
import re
import sys
from pathlib import Path

site, libraries = map(Path, sys.argv[1:])
own = [path.relative_to(site) for path in (site / "joinctl").rglob("*") if path.is_file()]
analysis = Analysis(
    [str(Path(SPECPATH, "entry.py"))],
    # Commands, and parts of the Kubernetes client, are imported by name.
    hiddenimports=[
        *(".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in own if path.suffix == ".py"),
        "kubernetes.client.api_client",
        "kubernetes.client.models",
    ],
    datas=[(str(site / path), str(path.parent)) for path in own if path.suffix != ".py"],
    excludes=[
        # joinctl uses the client's REST layer and credential plugins, and none of its generated API.
        *("kubernetes.aio", "kubernetes.client.api", "aiohttp"),
        *(f"kubernetes.client.models.{path.stem}" for path in libraries.glob("kubernetes/client/models/[!_]*.py")),
        # Libraries import these only for what joinctl never asks of them.
        *("setuptools", "pkg_resources", "tzdata", "tkinter", "sqlite3", "readline", "curses", "_pyrepl"),
    ],
)
# Every system has GCC's libraries, and the wheels are built for old ones. Each file less makes the first start quicker.
UNWANTED = re.compile(r"^lib(stdc\+\+|gcc_s)\.|\.dist-info/|\.(pyi|typed|cc|h)$")
binaries, datas = ([row for row in rows if not UNWANTED.search(row[0])] for rows in (analysis.binaries, analysis.datas))
program = EXE(
    PYZ(analysis.pure),
    analysis.scripts,
    [("X utf8", None, "OPTION")],
    exclude_binaries=True,
    name="joinctl",
    contents_directory="lib",
)
COLLECT(program, binaries, datas, name="joinctl")
sources = [source for _, source, _ in (*analysis.scripts, *analysis.pure, *binaries, *datas)]
Path(DISTPATH, "sources.json").write_text(json.dumps(sources))
