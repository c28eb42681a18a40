"""joinctl as the nodes get it: a wheel, installed by pip into a virtual environment at /opt/joinctl."""

import email
import functools
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from packaging.requirements import Requirement

from lab import debian
from lab.cache import CHECKOUT, cached, digest
from lab.process import Argument, run, say

_SITE = f"opt/joinctl/lib/python{debian.PYTHON}/site-packages"
_SOURCES = ("pyproject.toml", "README.md", "joinctl", "phases")
_PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def layers(source: Argument | None, scratch: Path) -> list[Path]:
    """Two file system layers: joinctl, in `scratch`, and its dependencies, which are cached.

    `source` is a wheel, or anything else that pip can make one of, such as a git URL. None is this checkout.
    """
    folder, dependencies = _built(None if source is None else str(source))
    run("cp", "-a", Path(folder.name, "layer"), scratch)
    return [scratch, dependencies]


@functools.cache
def _built(source: str | None) -> tuple["tempfile.TemporaryDirectory[str]", Path]:
    """Once for all the labs of a process, since it takes seconds."""
    folder = tempfile.TemporaryDirectory()
    scratch = Path(folder.name, "layer")
    with tempfile.TemporaryDirectory() as temporary:
        if source is None:
            _build_checkout(Path(temporary))
        else:
            run(*_PIP, "wheel", "--no-deps", "--wheel-dir", temporary, source)
        (wheel,) = Path(temporary).glob("*.whl")
        needs = _requirements(wheel)
        _install(scratch, "--no-deps", wheel)

    environment = scratch / "opt/joinctl"
    (environment / "bin").mkdir()
    (environment / "bin/python").symlink_to("/usr/bin/python3")
    (environment / "pyvenv.cfg").write_text("home = /usr/bin\ninclude-system-site-packages = false\n")
    # pip names the Python that it ran on, which is the host's.
    script = (scratch / _SITE / "bin/joinctl").read_text()
    command = scratch / "usr/local/bin/joinctl"
    command.parent.mkdir(parents=True)
    command.write_text("#!/opt/joinctl/bin/python\n" + script[script.index("\nimport ") + 1 :])
    command.chmod(0o755)
    return folder, pinned(needs)


def pinned(needs: list[str]) -> Path:
    """A layer with these libraries for the nodes' Python, in the tested versions. pip's options may be among them."""
    pins = _pins()

    def install_dependencies(draft: Path) -> None:
        say("installing joinctl's dependencies for the nodes, once")
        (draft / "constraints.txt").write_text("\n".join(pins))
        _install(draft / "layer", "--constraint", draft / "constraints.txt", *needs)

    return cached(f"dependencies-{digest(debian.PYTHON, needs, pins)}", install_dependencies) / "layer"


def backend() -> Path:
    """What builds the wheel. It is cached, so that a lab needs no network."""

    def install(draft: Path) -> None:
        run(*_PIP, "install", "--target", draft, "setuptools>=77")

    return cached(f"setuptools-python{sys.version_info.major}.{sys.version_info.minor}", install)


def _build_checkout(target: Path) -> None:
    """Builds from a copy, to keep build/ out of the checkout."""
    copy = target / "source"
    copy.mkdir()
    run("cp", "-a", *(CHECKOUT / name for name in _SOURCES), copy)
    for compiled in list(copy.rglob("__pycache__")):
        shutil.rmtree(compiled)
    build = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"
    run(sys.executable, "-S", "-c", build, target, through=["env", f"--chdir={copy}", f"PYTHONPATH={backend()}"])


def _requirements(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        listed = email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])
    return sorted(requirement for requirement in listed if "extra ==" not in requirement)


def _pins() -> list[str]:
    """The tested versions for the nodes' Python. pip would choose by the Python that it runs on."""
    lines = (CHECKOUT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    node = {"python_version": debian.PYTHON, "python_full_version": f"{debian.PYTHON}.0"}
    return [f"{pin.name}{pin.specifier}" for pin in pins if not pin.marker or pin.marker.evaluate(node)]


def _install(layer: Path, *arguments: Argument) -> None:
    for_nodes = ("--python-version", debian.PYTHON, "--only-binary=:all:", "--no-compile", "--no-warn-conflicts")
    run(*_PIP, "install", "--target", layer / _SITE, *for_nodes, *arguments)
    # A file that does not compile is left for its import to report.
    compile_all = "import compileall; compileall.compile_dir('/opt', quiet=2)"
    debian.chroot("python3", "-c", compile_all, mounts={"/opt": layer / "opt"})
