"""What a node of one Kubernetes version adds to the Debian system: three programs and its images."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from lab import binaries, debian, images, late_etcd
from lab.cache import cached, digest
from lab.process import say

PROGRAMS = ("kubeadm", "kubelet", "kubectl")
_IMPORT = """
    containerd --config /dev/null --root /mnt/containerd >/dev/null 2>&1 &
    for archive in /mnt/images/*.tar; do ctr --connect-timeout 60s -n k8s.io images import "$archive"; done
    kill $!; wait
"""


@dataclass(frozen=True, kw_only=True)
class Release:
    folder: Path

    @property
    def layer(self) -> Path:
        return self.folder / "layer"

    @property
    def archives(self) -> list[Path]:
        return sorted((self.folder / "images").iterdir())

    @property
    def pause(self) -> str:
        return (self.folder / "pause").read_text()

    def load_images(self, containerd_root: Path) -> None:
        """Gives a node a store with every image unpacked. Only the databases ever change, so the rest is linked."""

        def link(source: str, target: str) -> None:
            (shutil.copy2 if source.endswith(".db") else os.link)(source, target)

        shutil.copytree(self.folder / "containerd", containerd_root, symlinks=True, copy_function=link)


def release(version: str) -> Release:
    recipe = digest(debian.root().parent.name, Path(images.__file__).read_text(), late_etcd.STOP.tag, _IMPORT)
    for folder in filter(None, (binaries.given().get(version), *binaries.given_etcds().values())):
        recipe = digest(recipe, sorted((str(file), file.stat().st_mtime_ns) for file in folder.iterdir()))
    return Release(folder=cached(f"release-{version}-{recipe}", lambda draft: _build(version, draft), private=True))


def _build(version: str, draft: Path) -> None:
    programs = binaries.kubernetes(version)
    say(f"packing the images of Kubernetes {version}, once")
    for folder in ("layer/usr/bin", "images"):
        (draft / folder).mkdir(parents=True)
    for program in PROGRAMS:
        shutil.copy(programs / program, draft / "layer/usr/bin")
    (draft / "pause").write_text(images.wanted(version)["pause"])
    images.pack_all(version, draft / "images")
    debian.chroot("sh", "-ec", _IMPORT, mounts={"/mnt": draft})
