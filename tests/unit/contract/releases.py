"""The released commits, what was recorded of each, and what it means to still keep to that."""

import inspect
import json
import re
import shlex
import sys
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from lab import binaries
from lab.cache import CHECKOUT
from lab.process import run

FOLDER = Path(__file__).parent / "releases"
RELEASES = sorted(path.name for path in FOLDER.glob("*"))
_FIRST = "ec39d43"
RELEASED = "/usr/local/sbin/joinctl"
# Scripts branch on these fields' values. Of any other field, only the type is promised.
_EXACT = {"code", "exitCode", "ok", "formatVersion", "command", "severity", "kind", "apiVersion", "alreadyDone"}
_FREE_KEYS = {"labels"}


def first_and_slow():
    """For a long test of something that every release does alike: the first has had the longest to be forgotten."""
    return [pytest.param(each, marks=() if each == _FIRST else pytest.mark.slow) for each in RELEASES]


def recorded(release, name):
    return yaml.load((FOLDER / release / f"{name}.yaml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def export(commit, folder):
    """Puts the commit's source into `folder`."""
    folder.mkdir(exist_ok=True)
    run("git", "-c", f"safe.directory={CHECKOUT}", "-C", CHECKOUT, "archive", f"--output={folder}/all.tar", commit)
    run("tar", "-C", folder, "-xf", folder / "all.tar", "joinctl", "phases", "lab", "docs")
    return folder


def install(commit, node, scratch):
    """Makes the release the `joinctl` of a lab's node, until RELEASED is removed. It runs on the node's libraries."""
    node.write("/root/release.tar", (export(commit, scratch) / "all.tar").read_bytes())
    node.sh("mkdir /root/release && tar -C /root/release -xf /root/release.tar")
    node.write(RELEASED, '#!/bin/sh\ncd /root/release && exec /opt/joinctl/bin/python -m joinctl "$@"\n', mode=0o755)
    assert node.sh("command -v joinctl").stdout.strip() == RELEASED


def furnish(box, files=None, source=CHECKOUT):
    """Makes the sandbox's `joinctl` the one in `source`, and stands in for a systemd that has no units."""
    python = f"PYTHONPATH={shlex.quote(str(source))} exec {shlex.quote(sys.executable)}"
    box.write("/bin/joinctl", f'#!/bin/sh\n{python} -m joinctl "$@"\n', mode=0o755)
    box.write("/bin/systemctl", "#!/bin/sh\n", mode=0o755)
    for name in ("etcd", "etcdctl"):
        box.write(f"/bin/{name}", f'#!/bin/sh\nexec {shlex.quote(str(binaries.etcd() / name))} "$@"\n', mode=0o755)
    write(box.root, files or {})


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def stream(text):
    """JSON objects printed one after the other, as by `token list`."""
    return json.loads("[" + text.replace("}\n{", "},{") + "]")


def answer(status, stdout):
    """What a script may rely on in one command's answer, as sorted lines."""
    values = stream(stdout) if stdout.startswith("{") else []
    return [f"exit code {status}", *sorted({line for value in values for line in _fields(value, "")})]


def _fields(value, path):
    key = path.rpartition(".")[2]
    if path:
        kind = "number" if type(value) in (int, float) else type(value).__name__
        yield path if value is None else f"{path}={value}" if key in _EXACT else f"{path}:{kind}"
    if isinstance(value, dict) and key not in _FREE_KEYS:
        for name, item in value.items():
            yield from _fields(item, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[]")


def missing(promised, given):
    """A field that was null only has to be there."""
    return sorted(set(promised) - {*given, *(re.split("[:=]", line)[0] for line in given)})


def identifiers(source):
    """Each identifier in the manual's tables, with its exit codes."""
    rows = re.findall(r"(?m)^\| (`[A-Z][^|]+)\|([^|]+)\|", next(source.glob("docs/**/errors.md")).read_text())
    found = {}
    for names, codes in rows:
        for name in re.findall("`([^`]+)`", names):
            found.setdefault(name, []).extend(re.findall(r"\d|warning", codes))
    return found


def resolve(name):
    module, _, attribute = name.partition(":")
    return getattr(import_module(module), attribute) if attribute else import_module(module)


def parameters(function):
    """Each one's name, kind and default. None for what cannot be called, or is built in."""
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [[each.name, each.kind.name, _default(each)] for each in listed]


def _default(parameter):
    if parameter.default is parameter.empty:
        return None if parameter.kind.name.startswith("VAR") else "required"
    return repr(parameter.default) if isinstance(parameter.default, str | int | float | tuple | None) else "optional"


def attributes(value):
    """A class's public attributes, each with its parameters."""
    if not isinstance(value, type):
        return {}
    names = {*dir(value), *(field.name for field in (fields(value) if is_dataclass(value) else ()))}
    public = sorted(name for name in names - set(dir(Exception)) if not name.startswith("_"))
    found = {name: inspect.getattr_static(value, name, None) for name in public}
    return {name: parameters(getattr(each, "__func__", each)) for name, each in found.items()}
