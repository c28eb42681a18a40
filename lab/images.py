"""Container images packed from the real binaries, with the names, paths and users of the registry's.

They follow upstream's Dockerfiles. What a stand-in needs beyond that is in /lab, which is on no PATH.
"""

import hashlib
import io
import json
import re
import struct
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from joinctl.releases import etcd
from joinctl.versions import Version
from lab import binaries, debian, late_etcd
from lab.process import run

ETCD_TAG = "3.5.16-0"
# The lab's own: a pause that runs as root and has busybox, so a test's pod can run `busybox nslookup` or a script.
WORKLOAD = "lab.example/workload:1"

_BAIT = "registry.k8s.io/pause:3.10.1"
_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_IPTABLES = [f"{family}{tool}" for family in ("iptables", "ip6tables") for tool in ("", "-save", "-restore")]
# From these releases on, a tag is etcd's own image. Before them Kubernetes built one, with a shell and no etcdutl.
_ETCDS_OWN_FROM = {(3, 5): Version(3, 5, 26), (3, 6): Version(3, 6, 5)}
_DISTROLESS = {
    "etc/passwd": "root:x:0:0::/root:/sbin/nologin\nnonroot:x:65532:65532::/home/nonroot:/sbin/nologin\n",
    "etc/group": "root:x:0:\nnonroot:x:65532:\n",
}
_NET_BIND_SERVICE = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0).decode()  # As from `setcap ...=+ep`.

# Neither Debian nor conda-forge has etcd 3.6. Under its tag, 3.5 runs with the two flags that 3.6 renamed turned back.
_ETCD_AS_3_6 = """#!/lab/busybox sh
for flag; do
  shift
  case $flag in
    --feature-gates=InitialCorruptCheck=*) flag=--experimental-initial-corrupt-check=${flag##*=} ;;
    --watch-progress-notify-interval=*) flag=--experimental-${flag#--} ;;
  esac
  set -- "$@" "$flag"
done
exec /lab/etcd "$@"
"""
_ETCDCTL_AS_3_6 = """#!/lab/busybox sh
case " $* " in *" snapshot restore "* | *" snapshot status "*) echo 'Error: unknown command' >&2; exit 1 ;; esac
exec /lab/etcdctl "$@"
"""
_GO_RUNNER = '#!/lab/busybox sh\nexec "$@"\n'
# Like the real one, it ends on SIGTERM, and at once for the `-v` of kubeadm's check before an upgrade.
_PAUSE = """#!/lab/busybox sh
[ "$1" = -v ] && exit
trap 'exit 0' TERM INT
/lab/busybox sleep 2147483647 & wait
"""
# CoreDNS 1.8.4 is older than the cache's `disable` option, which kubeadm's Corefile uses.
_COREDNS = """#!/lab/busybox sh
/lab/busybox grep -v '^ *disable ' "$2" >/dev/shm/Corefile
exec /lab/coredns -conf /dev/shm/Corefile
"""


class Binding(NamedTuple):
    """A program with the file capability for ports below 1024. It cannot start in a container that drops it."""

    program: Path


File = Path | str | Binding  # A string is the file's text.


@dataclass(frozen=True)
class Image:
    files: Mapping[str, File]
    entrypoint: Sequence[str] = ()
    command: Sequence[str] = ()
    user: str = "0"
    working_dir: str = "/"

    def archive(self, *tags: str) -> bytes:
        """One layer, in `docker save`'s format."""
        layer = _tar(self.files)
        settings = {"Entrypoint": self.entrypoint, "Cmd": self.command, "Env": [f"PATH={debian.PATH}:/sbin:/bin"]}
        config = {
            "os": "linux",
            "architecture": "amd64",
            "config": {**settings, "User": self.user, "WorkingDir": self.working_dir},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
        }
        manifest = [{"RepoTags": sorted(set(tags)), "Config": "config.json", "Layers": ["layer.tar"]}]
        return _tar({"manifest.json": json.dumps(manifest), "config.json": json.dumps(config), "layer.tar": layer})


def wanted(version: str) -> dict[str, str]:
    """The images that this version's kubeadm asks for, by their last name, such as `pause`."""
    kubeadm = binaries.kubernetes(version) / "kubeadm"
    listed = run(kubeadm, "config", "images", "list", f"--kubernetes-version=v{version}", through=["unshare", "--net"])
    return {image.rsplit("/", 1)[1].split(":")[0]: image for image in listed.stdout.split()}


def etcd_tag(version: str) -> str | None:
    """What a cluster needs as `imageTag` to run the etcd that the lab has for it. None if the default does that."""
    if not (own := binaries.own_etcd(version)):
        return ETCD_TAG
    has = binaries.etcd_version(own)
    return None if has.series == Version.find(wanted(version)["etcd"].rpartition(":")[2]).series else _tag(has)


def pack_all(version: str, target: Path) -> None:
    programs, names, busybox = binaries.kubernetes(version), wanted(version), _busybox()
    pause: dict[str, File] = {"lab/busybox": busybox, "pause": _PAUSE}
    # A script has the capabilities of its interpreter.
    coredns: dict[str, File] = {"lab/busybox": Binding(busybox), "lab/coredns": Binding(binaries.coredns() / "coredns")}
    home = "/home/nonroot" if ":v1.11." in names["coredns"] else "/"
    base = {**_distroless(), "lab/busybox": busybox, "go-runner": _GO_RUNNER}

    def component(name: str) -> dict[str, File]:
        program = programs / name
        return {**base, f"usr/local/bin/{name}": Binding(program) if name == "kube-apiserver" else program}

    table = {
        "kube-apiserver": Image(component("kube-apiserver"), ["/go-runner"]),
        "kube-controller-manager": Image(component("kube-controller-manager"), ["/go-runner"]),
        "kube-scheduler": Image(component("kube-scheduler"), ["/go-runner"]),
        "kube-proxy": Image({**component("kube-proxy"), **_netfilter(), "bin/sh": busybox}, user=""),
        "coredns": Image({**_DISTROLESS, **coredns, "coredns": _COREDNS}, ["/coredns"], (), "nonroot:nonroot", home),
        "pause": Image(pause, ["/pause"], user="65535:65535"),
        "workload": Image({**pause, "usr/bin/busybox": busybox}, ["/pause"]),
    }
    for name, image in table.items():
        tags = [names.get(name, WORKLOAD), *[_BAIT] * (name == "pause")]
        (target / f"{name}.tar").write_bytes(image.archive(*tags))

    ends = {ETCD_TAG, names["etcd"].rpartition(":")[2], *map(_tag, binaries.given_etcds())}
    stops = {stop.tag for stop in etcd.stops(Version.find(ETCD_TAG), max(map(Version.find, ends)))}
    alike: list[tuple[Image, list[str]]] = []
    for tag in sorted(ends | stops, key=Version.find):
        if not alike or alike[-1][0] != etcd_image(tag):
            alike.append((etcd_image(tag), []))
        alike[-1][1].append(f"registry.k8s.io/etcd:{tag}")
    for number, (image, tags) in enumerate(alike):
        (target / f"etcd-{number}.tar").write_bytes(image.archive(*tags))


def etcd_image(tag: str) -> Image:
    """It runs the given etcd of the tag's version, or else one of its series, or else Debian's."""
    version, given = Version.find(tag), binaries.given_etcds()
    etcds_own, files = version >= _ETCDS_OWN_FROM.get(version.series, version), _distroless()
    programs: dict[str, File]
    if folder := given.get(version) or next((given[has] for has in given if has.series == version.series), None):
        programs = {name: folder / name for name in binaries.ETCD}
    else:
        programs = {name: binaries.etcd() / name for name in ("etcd", "etcdctl")}
        if version >= late_etcd.STOP.least:
            programs |= {name: late_etcd.program(name) for name in ("etcd", "etcdutl")}
        if version >= Version(3, 6):
            files |= {"lab/busybox": _busybox(), "lab/etcd": programs["etcd"], "lab/etcdctl": programs["etcdctl"]}
            programs |= {"etcd": _ETCD_AS_3_6, "etcdctl": _ETCDCTL_AS_3_6}
    files |= {f"usr/local/bin/{name}": file for name, file in programs.items() if etcds_own or name != "etcdutl"}
    if etcds_own:
        return Image(files, command=["/usr/local/bin/etcd"], working_dir="/var/lib/etcd/")
    return Image({**files, "bin/sh": _busybox(), "bin/cp": _busybox()})


def _tag(version: Version) -> str:
    return f"{str(version).removeprefix('v')}-0"


def _busybox() -> Path:
    return debian.root() / "usr/bin/busybox"


def _distroless() -> dict[str, File]:
    """With the C library, because these programs are not linked statically as upstream's are."""
    more = [f"{_LIBRARIES}/{name}" for name in ("libpthread.so.0", "libresolv.so.2")]
    return {**_DISTROLESS, **libraries(["/usr/bin/getent"]), **{name: debian.root() / name for name in more}}


def libraries(programs: Sequence[str]) -> dict[str, Path]:
    """The loader, and the libraries that these files of the Debian system link."""
    linked = debian.chroot("ldd", *programs, mounts={}).stdout
    folder = debian.root() / _LIBRARIES
    files = {f"{_LIBRARIES}/{name}": folder / name for name in re.findall(r"(\S+) => /", linked)}
    return {**files, "lib64/ld-linux-x86-64.so.2": folder / "ld-linux-x86-64.so.2"}


def _netfilter() -> dict[str, Path]:
    """What kube-proxy runs."""
    system = debian.root()
    files = {f"usr/sbin/{name}": system / "usr/sbin/xtables-nft-multi" for name in _IPTABLES}
    plain = ["usr/sbin/conntrack", "etc/protocols"]
    plain += [str(path.relative_to(system)) for path in (system / _LIBRARIES / "xtables").iterdir()]
    files |= {path: system / path for path in plain if (system / path).exists()}
    return files | libraries(
        ["/usr/sbin/xtables-nft-multi", "/usr/sbin/conntrack", f"/{_LIBRARIES}/xtables/libxt_statistic.so"]
    )


def pack(archive: Path, tags: list[str], files: Mapping[str, File], entrypoint: Sequence[str] = ()) -> None:
    archive.write_bytes(Image(files, entrypoint).archive(*tags))


def _tar(members: Mapping[str, File | bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, member in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(member, Binding):
                entry.pax_headers = {"SCHILY.xattr.security.capability": _NET_BIND_SERVICE}
            file = member.program if isinstance(member, Binding) else member
            content = file.read_bytes() if isinstance(file, Path) else file.encode() if isinstance(file, str) else file
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
