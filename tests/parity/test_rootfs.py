"""--rootfs, into a folder that has no Python, no libraries and no /proc."""

import sys

from lab.cache import CHECKOUT
from lab.sandbox import Sandbox

LATE = """
import sys, threading
from pathlib import Path
from joinctl.host.rootfs import enter

enter(Path(sys.argv[1]))

def late():
    import ssl, kubernetes.client.rest, cryptography.x509, joinctl.host.cri_wire
    from joinctl import schema
    from joinctl.releases.table import NEWEST
    Path("/from-thread").write_text(str("spec" in schema.fields("Pod", NEWEST)))

thread = threading.Thread(target=late)
thread.start()
while thread.is_alive():
    assert Path("/marker").exists(), "another thread's import moved this one out of the root"
import sqlite3
Path("relative").write_text("here")
"""


def test_late_imports_and_package_data_work_and_files_land_inside(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    (root / "marker").touch()
    with Sandbox(tmp_path / "box") as box:
        result = box.run(sys.executable, "-c", LATE, root, env={"PYTHONPATH": str(CHECKOUT)})
    assert result.stderr == ""
    assert {file.name: file.read_text() for file in root.iterdir()} == {
        "marker": "",
        "from-thread": "True",
        "relative": "here",
    }


def test_a_missing_root_is_a_flag_error(tmp_path):
    with Sandbox(tmp_path / "box") as box:
        result = box.run("joinctl", "version", "--rootfs", tmp_path / "none", check=False)
    assert result.returncode == 3
    assert "--rootfs: cannot make" in result.stderr
