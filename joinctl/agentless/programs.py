"""Finding the control plane's binaries, and asking them for their versions."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from joinctl.errors import JoinctlError, PreflightError, Problem
from joinctl.host import commands, facts
from joinctl.releases.table import NEWEST
from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class Binary:
    path: Path
    version: Version


def find(names: Sequence[str], bin_dir: str) -> dict[str, Binary]:
    """Each from `bin_dir` if it is there, else from PATH. All that are missing or broken are raised at once."""
    with ThreadPoolExecutor(len(names)) as pool:
        found = dict(zip(names, pool.map(lambda name: _program(name, bin_dir), names), strict=True))
    if problems := [each for each in found.values() if isinstance(each, Problem)]:
        raise PreflightError(*problems)
    return {name: each for name, each in found.items() if isinstance(each, Binary)}


def _program(name: str, bin_dir: str) -> Binary | Problem:
    own = Path(bin_dir, name)
    located = str(own) if bin_dir and os.path.lexists(own) else shutil.which(name)
    if not located:
        cause = f"{name} is neither in {bin_dir} nor on PATH" if bin_dir else f"{name} is not on PATH"
        return Problem(code="ProgramMissing", cause=cause, fix=f"{_how_to_get(name)}; put it in --bin-dir or on PATH")
    path = Path(located).absolute()
    try:
        return Binary(path=path, version=Version.find(commands.run(str(path), "--version").stdout))
    except JoinctlError as error:
        cause, detail = error.problems[0].cause, error.problems[0].detail
    except ValueError:
        cause, detail = f"`{path} --version` prints no version", ()
    fix = f"make it executable (chmod +x), or replace it: {_how_to_get(name)}"
    return Problem(code="ProgramFailed", cause=cause, fix=fix, detail=detail)


def _how_to_get(name: str) -> str:
    if name == "etcd":
        return "download it from https://github.com/etcd-io/etcd/releases, or install the package etcd-server"
    return f"download https://dl.k8s.io/release/{NEWEST}/bin/linux/{facts.architecture()}/{name}, or another version's"
