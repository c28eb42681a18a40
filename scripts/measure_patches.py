#!/usr/bin/env python3
"""Time and memory to read and apply a patch folder, by its size: `python -m scripts.measure_patches`."""

import tempfile
import time
import tracemalloc
from pathlib import Path

from joinctl.inputs.patch_folder import read_patches
from joinctl.releases.table import NEWEST

POD = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "etcd", "image": "x", "command": ["etcd"]}]}}
# Every file grows the one pod, which is the costly case.
PATCHES = (
    ("", "spec:\n  containers:\n  - name: etcd\n    env:\n    - {name: VAR_N, value: x}\n"),
    ("+json", "- {op: add, path: /spec/containers/0/command/-, value: --flag-N}\n"),
    ("+merge", "metadata:\n  annotations:\n    key-N: x\n"),
)


def run(folder: Path) -> float:
    """Processor time, which other work on the machine disturbs least."""
    start = time.process_time()
    read_patches(folder).apply("etcd", POD, NEWEST)
    return time.process_time() - start


def main() -> None:
    for count in (100, 1000):
        with tempfile.TemporaryDirectory() as name:
            for index in range(count):
                type_, text = PATCHES[index % len(PATCHES)]
                Path(name, f"etcd{index}{type_}.yaml").write_text(text.replace("N", str(index)))
            seconds = min(run(Path(name)) for _ in range(5))
            tracemalloc.start()
            run(Path(name))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        print(f"{count:5} files: {seconds * 1000:4.0f} ms, {peak / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
