"""The real programs that the tests run: Kubernetes and CoreDNS from conda-forge, etcd from Debian."""

import asyncio
import functools
import hashlib
import io
import lzma
import os
import platform
import tarfile
import tempfile
import urllib.request
from pathlib import Path

from joinctl.versions import Version
from lab.cache import cached
from lab.process import LabError, run, say

VERSIONS = ("1.31.4", "1.32.3", "1.33.4", "1.34.3")
NEWEST = VERSIONS[-1]
DEBIAN_SUITE = "trixie"
ETCD = ("etcd", "etcdctl", "etcdutl")
_KUBERNETES = ("kubeadm", "kubectl", "kubelet")
_COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")


def _folders(program: str, needed: tuple[str, ...]) -> list[Path]:
    """Those in JOINCTL_LAB_BINARIES that have `program`. Each has Kubernetes' programs, or etcd's, or both."""
    found = []
    for name in filter(None, os.environ.get("JOINCTL_LAB_BINARIES", "").split(os.pathsep)):
        folder = Path(name).resolve()
        if (folder / program).exists() or not any((folder / each).exists() for each in ("kubeadm", "etcd")):
            if missing := [each for each in needed if not os.access(folder / each, os.X_OK)]:
                raise LabError(f"JOINCTL_LAB_BINARIES: {folder} has no executable {', '.join(missing)}")
            found.append(folder)
    return found


@functools.cache
def given() -> dict[str, Path]:
    """The given folders, by their kubeadm's version. Each stands in for conda-forge's programs."""
    return {
        run(folder / "kubeadm", "version", "--output=short").stdout.strip().removeprefix("v"): folder
        for folder in _folders("kubeadm", _KUBERNETES + _COMPONENTS)
    }


@functools.cache
def given_etcds() -> dict[Version, Path]:
    return {etcd_version(folder): folder for folder in _folders("etcd", ETCD)}


def etcd_version(folder: Path) -> Version:
    return Version.find(run(folder / "etcd", "--version").stdout)


def compared() -> tuple[str, ...]:
    """The versions that the parity tests and the generators work on."""
    return tuple(given()) or VERSIONS


def own_etcd(version: str = NEWEST) -> Path | None:
    """The given etcd for clusters of that version: the one beside its kubeadm, or for NEWEST the last that is alone."""
    etcds = list(given_etcds().values())
    if given().get(version) in etcds:
        return given()[version]
    return next((each for each in reversed(etcds) if version == NEWEST and each not in given().values()), None)


def kubernetes(version: str = NEWEST) -> Path:
    """A folder with kubeadm, kubectl, kubelet, kube-proxy and the three control-plane programs."""
    version = version.removeprefix("v")
    if version in given():
        return given()[version]
    packages = [f"kubernetes-server=={version}", f"kubernetes-client=={version}"]
    return cached(f"kubernetes-{version}", lambda draft: _from_conda(packages, _KUBERNETES + _COMPONENTS, draft))


def coredns() -> Path:
    """A folder with coredns 1.8.4, the newest that conda-forge has."""
    return cached("coredns-1.8.4", lambda draft: _from_conda(["coredns==1.8.4"], ("coredns",), draft))


def etcd() -> Path:
    """A folder with etcd 3.5 and etcdctl. All that they need of the host is glibc 2.34."""
    programs = {"etcd-server": "etcd", "etcd-client": "etcdctl"}
    return cached(f"etcd-{DEBIAN_SUITE}", lambda draft: _from_debian(programs, draft))


def python(series: str) -> Path:
    """An interpreter of that series, such as 3.10. It finds its library beside itself, wherever the folder is."""
    return cached(f"cpython-{series}", lambda draft: conda_prefix([f"python={series}"], draft)) / "prefix/bin/python"


def debian_mirror() -> str:
    return os.environ.get("JOINCTL_LAB_DEBIAN_MIRROR", "https://deb.debian.org/debian").rstrip("/")


def _announce(what: str) -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise LabError(f"the lab needs Linux on x86_64, and this is {platform.system()} on {platform.machine()}")
    say(f"fetching {what}")


def _from_conda(packages: list[str], programs: tuple[str, ...], target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target) as scratch:
        conda_prefix(packages, Path(scratch))
        for program in programs:
            Path(scratch, "prefix/bin", program).rename(target / program).chmod(0o755)


def conda_prefix(packages: list[str], target: Path) -> None:
    import rattler  # Only a cold cache needs it.

    async def install(scratch: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, target / "prefix", cache_dir=scratch / "packages", show_progress=False)

    _announce(", ".join(packages))
    with tempfile.TemporaryDirectory(dir=target) as scratch:
        try:
            asyncio.run(install(Path(scratch)))
        except Exception as error:  # rattler's errors share no base class.
            raise LabError(f"cannot fetch {', '.join(packages)} from conda-forge: {error}") from error


def _from_debian(programs: dict[str, str], target: Path) -> None:
    for package, program in programs.items():
        with tarfile.open(fileobj=io.BytesIO(debian_files(package))) as tar:
            content = tar.extractfile(f"./usr/bin/{program}")
            assert content is not None
            (target / program).write_bytes(content.read())
        (target / program).chmod(0o755)


def debian_files(package: str, suite: str = DEBIAN_SUITE) -> bytes:
    """A package's files, as a compressed tar archive."""
    _announce(f"{package} from Debian {suite}")
    fields = debian_fields(package, suite)
    archive = _download(fields["Filename"])
    if hashlib.sha256(archive).hexdigest() != fields["SHA256"]:
        raise LabError(f"{fields['Filename']} does not match the checksum in Debian's index")
    return _payload(archive)


def debian_fields(package: str, suite: str = DEBIAN_SUITE) -> dict[str, str]:
    stanza = next(stanza for stanza in _index(suite).split("\n\n") if stanza.startswith(f"Package: {package}\n"))
    return dict(line.split(": ", 1) for line in stanza.splitlines() if ": " in line)


@functools.lru_cache(maxsize=1)
def _index(suite: str) -> str:
    return lzma.decompress(_download(f"dists/{suite}/main/binary-amd64/Packages.xz")).decode()


def _download(path: str) -> bytes:
    url = f"{debian_mirror()}/{path}"
    try:
        with urllib.request.urlopen(url, timeout=120) as response:
            return bytes(response.read())
    except OSError as error:
        raise LabError(f"cannot fetch {url}: {error}") from error


def _payload(package: bytes) -> bytes:
    """The data.tar of a .deb, which is an `ar` archive. Hosts outside Debian's family have no dpkg-deb."""
    offset = len(b"!<arch>\n")
    while True:
        header, offset = package[offset : offset + 60], offset + 60
        size = int(header[48:58])
        if header.startswith(b"data.tar"):
            return package[offset : offset + size]
        offset += size + size % 2
