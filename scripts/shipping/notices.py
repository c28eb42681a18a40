"""The licence texts of all that is bundled. A file whose origin or licence is unknown fails the build."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

_LICENSE = re.compile(r"licen[sc]e|copying|notice|authors", re.IGNORECASE)
_HEAD = """\
joinctl is bundled with the software below. Each is as PyPI or conda-forge distributes it under that name and version,
where its source can be had too, except that unused files and debugging symbols are left out.
"""


@dataclass(frozen=True, kw_only=True)
class Package:
    title: str
    files: frozenset[Path]
    texts: list[Path]


def text(bundled: list[Path], conda: Path, libraries: Path) -> str:
    files = {path.resolve() for path in bundled}
    used = [package for package in (*_from_conda(conda), *_from_pypi(libraries)) if package.files & files]
    if strays := files.difference(*(package.files for package in used)):
        sys.exit(f"build: no package owns {', '.join(map(str, sorted(strays)))}")
    parts = [_HEAD]
    for package in sorted(used, key=lambda package: package.title.lower()):
        if not package.texts:
            sys.exit(f"build: {package.title} has no licence text")
        parts.append(f"{'=' * 79}\n{package.title}\n{'=' * 79}\n")
        parts += [path.read_text(errors="replace") for path in sorted(package.texts)]
    return "\n".join(parts)


def _from_conda(conda: Path) -> Iterator[Package]:
    for path in conda.glob("prefix/conda-meta/*.json"):
        record = json.loads(path.read_text())
        texts = [file for file in (conda / "licenses" / path.stem).rglob("*") if file.is_file()]
        texts += [conda / "prefix" / name for name in record["files"] if name.startswith("share/licenses/")]
        files = frozenset((conda / "prefix" / name).resolve() for name in record["files"])
        title = f"{record['name']} {record['version']} (conda-forge; {record['license']})"
        yield Package(title=title, files=files, texts=texts)


def _from_pypi(libraries: Path) -> Iterator[Package]:
    for found in distributions(path=[str(libraries)]):
        names = [str(name) for name in found.files or ()]
        texts = [libraries / name for name in names if _LICENSE.search(name.partition(".dist-info/")[2])]
        files = frozenset((libraries / name).resolve() for name in names)
        yield Package(title=f"{found.name} {found.version} (PyPI)", files=files, texts=texts)
