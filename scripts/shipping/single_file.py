"""The bundle behind a launcher, as one file.

PyInstaller's own one-file mode unpacks at every start, into /tmp, and deletes the files under a supervisor that
outlives the command. This launcher needs only sh, coreutils and gzip: a minimal RHEL has no tar.
"""

import gzip
import hashlib
import platform
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from joinctl import __version__
from shipping.tools import HERE

_HEADER_BYTES = 16384  # Fixed, since the header says where the files start.


def pack(bundle: Path, output: Path) -> None:
    paths = sorted(
        (path for path in bundle.rglob("*") if path.is_file()), key=lambda path: (-path.stat().st_size, path)
    )
    names = [path.relative_to(bundle) for path in paths]
    if odd := [name for name in map(str, names) if shlex.quote(name) != name]:
        sys.exit(f"build: the launcher cannot name {', '.join(odd)}")
    with ThreadPoolExecutor() as pool:
        members = list(pool.map(lambda path: gzip.compress(path.read_bytes(), 6, mtime=0), paths))
    rows, start = [], _HEADER_BYTES
    for name, member in zip(names, members, strict=True):
        rows.append(f"{start} {len(member)} {name}")
        start += len(member)
    table, payload = "\n".join(rows), b"".join(members)
    values = {
        "VERSION": __version__,
        "MACHINE": platform.machine(),
        "FILES": table,
        "FOLDERS": " ".join(sorted({str(name.parent) for name in names})),
        "DIGEST": hashlib.sha256(table.encode() + payload).hexdigest()[:16],
        "LENGTH": start,
        "MEGABYTES": sum(path.stat().st_size for path in paths) // 10**6 + 1,
    }
    header = (HERE / "launcher.sh").read_text()
    for key, value in values.items():
        header = header.replace(f"@{key}@", str(value))
    if len(header.encode()) > _HEADER_BYTES:
        sys.exit("build: the launcher has outgrown its header")
    output.write_bytes(header.encode().ljust(_HEADER_BYTES, b"\n") + payload)
    output.chmod(0o755)
