"""The oldest libraries that pyproject.toml allows do work, on the oldest Python."""

from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

from lab import binaries
from lab.cache import CHECKOUT
from lab.process import run


@pytest.mark.slow
def test_the_unit_tests_pass_with_the_oldest_libraries(tmp_path):
    needs = [need for need in map(Requirement, requires("joinctl")) if not need.marker]
    oldest = [f"{need.name}=={bound.version}" for need in needs for bound in need.specifier if bound.operator == ">="]
    assert len(oldest) == len(needs)
    run(binaries.python("3.10"), "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", "--quiet", "pytest", "hypothesis", "py-rattler", *oldest)
    (tmp_path / "bin/joinctl").write_text(f"#!{tmp_path}/bin/python\nfrom joinctl.__main__ import main\nmain()\n")
    (tmp_path / "bin/joinctl").chmod(0o755)
    unit_tests = (tmp_path / "bin/python", "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "tests/unit")
    run(*unit_tests, through=["env", f"--chdir={CHECKOUT}", f"PYTHONPATH={CHECKOUT}"])
