"""joinctl on Debian's Python for arm64, emulated."""

import pytest

from lab import arm64, binaries
from lab.sandbox import Sandbox
from tests.parity.init_cases import Case
from tests.parity.test_init_files import written


@pytest.mark.slow
def test_init_writes_the_same_files_on_arm64(tmp_path):
    python = arm64.python()
    with Sandbox(tmp_path / "box", python=python) as box:
        assert "linux/arm64" in box.run("joinctl", "version", "--output=json").stdout
    files, modes = written("joinctl", Case(), binaries.NEWEST, tmp_path / "arm64", timeout=600, python=python)
    assert len(files) >= 22
    assert (files, modes) == written("joinctl", Case(), binaries.NEWEST, tmp_path / "here")
