"""Container images packed from the real binaries, under the names that kubeadm asks for."""

import hashlib
import io
import json
import re
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from lab import binaries, debian, late_etcd
from lab.process import run

ETCD_TAG = "3.5.16-0"
# Has busybox, so a test's pod can also run `busybox nslookup` or `busybox wget`.
WORKLOAD = "registry.k8s.io/pause:3.10.1"

_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_IPTABLES = [f"{family}{tool}" for family in ("iptables", "ip6tables") for tool in ("", "-save", "-restore")]
# Neither Debian nor conda-forge has etcd 3.6. Under its tag, 3.5 runs with the two flags that 3.6 renamed turned back.
_ETCD_AS_3_6 = """#!/usr/bin/busybox sh
for flag; do
  shift
  case $flag in
    --feature-gates=InitialCorruptCheck=*) flag=--experimental-initial-corrupt-check=${flag##*=} ;;
    --watch-progress-notify-interval=*) flag=--experimental-${flag#--} ;;
  esac
  set -- "$@" "$flag"
done
exec /usr/bin/etcd "$@"
"""
# Like the real one, it ends on SIGTERM, and at once for the `-v` of kubeadm's check before an upgrade.
_PAUSE = """#!/usr/bin/busybox sh
[ "$1" = -v ] && exit
trap 'exit 0' TERM INT
busybox sleep 2147483647 & wait
"""
# CoreDNS 1.8.4 is older than the cache's `disable` option, which kubeadm's Corefile uses.
_COREDNS = """#!/usr/bin/busybox sh
busybox grep -v '^ *disable ' "$2" >/dev/shm/Corefile
exec /usr/bin/coredns -conf /dev/shm/Corefile
"""


def wanted(version: str) -> dict[str, str]:
    """The images that this version's kubeadm asks for, by their last name, such as `pause`."""
    kubeadm = binaries.kubernetes(version) / "kubeadm"
    listed = run(kubeadm, "config", "images", "list", f"--kubernetes-version=v{version}", through=["unshare", "--net"])
    return {image.rsplit("/", 1)[1].split(":")[0]: image for image in listed.stdout.split()}


def pack_all(version: str, target: Path) -> None:
    system, programs, names = debian.root(), binaries.kubernetes(version), wanted(version)
    shell = {"usr/bin/busybox": system / "usr/bin/busybox"}
    libc = libraries(["/usr/bin/getent", f"/{_LIBRARIES}/libresolv.so.2"])
    libc[f"{_LIBRARIES}/libpthread.so.0"] = system / _LIBRARIES / "libpthread.so.0"
    libc[f"{_LIBRARIES}/libresolv.so.2"] = system / _LIBRARIES / "libresolv.so.2"

    for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"):
        files = {f"usr/local/bin/{name}": programs / name, **libc, **(_netfilter() if name == "kube-proxy" else {})}
        pack(target / f"{name}.tar", [names[name]], files)
    pack(target / "pause.tar", [names["pause"], WORKLOAD], {**shell, "pause": _PAUSE}, ["/pause"])
    coredns = {"usr/bin/coredns": binaries.coredns() / "coredns"}
    pack(target / "coredns.tar", [names["coredns"]], {**coredns, **shell, "coredns": _COREDNS}, ["/coredns"])

    etcd = {f"usr/bin/{name}": binaries.etcd() / name for name in ("etcd", "etcdctl")} | libc
    tags, late = [f"registry.k8s.io/etcd:{ETCD_TAG}"], etcd | {"usr/bin/etcd": late_etcd.program()}
    if own := binaries.own_etcd(version):
        pack(target / "etcd-own.tar", [names["etcd"]], {f"usr/local/bin/{p.name}": p for p in own.glob("etcd*")} | libc)
    elif ":3.5." in names["etcd"]:
        tags.append(names["etcd"])
    else:
        pack(target / "etcd-3.6.tar", [names["etcd"]], {**late, **shell, "usr/local/bin/etcd": _ETCD_AS_3_6})
        pack(target / "etcd-stop.tar", [f"registry.k8s.io/etcd:{late_etcd.STOP.tag}"], late)
    pack(target / "etcd.tar", tags, etcd)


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


def pack(archive: Path, tags: list[str], files: Mapping[str, Path | str], entrypoint: Sequence[str] = ()) -> None:
    """Writes a one-layer image in `docker save`'s format. A string in `files` is a script."""
    layer = _tar({name: file.encode() if isinstance(file, str) else file.read_bytes() for name, file in files.items()})
    config = {
        "os": "linux",
        "architecture": "amd64",
        "config": {"Entrypoint": list(entrypoint), "Env": [f"PATH={debian.PATH}"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"RepoTags": sorted(set(tags)), "Config": "config.json", "Layers": ["layer.tar"]}]
    members = {"manifest.json": json.dumps(manifest).encode(), "config.json": json.dumps(config).encode()}
    archive.write_bytes(_tar({**members, "layer.tar": layer}))


def _tar(members: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
