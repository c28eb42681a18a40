"""CRI-O for a node, in place of containerd. Debian has none, so JOINCTL_LAB_CRIO names its unpacked package.

Its configuration is the package's. A wrapper around crun takes out of each container what the host may be unable to
give: CAP_SYS_RESOURCE, an OOM score below 0, and limits on huge pages.
"""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from lab import debian, disk
from lab.cache import cached, digest
from lab.lab import Lab
from lab.node import Node
from lab.process import LabError

_UNIT, _CRUN = "usr/lib/systemd/system/crio.service", "usr/libexec/crio/crun"
_SKOPEO = ("skopeo", "libgpgme11t64", "libassuan9", "libgpg-error0")  # CRI-O has no command that loads an image.
# CRI-O has no settings like containerd's restrict_oom_score_adj, and gives a privileged pod every capability.
_WRAPPER = r"""#!/bin/sh
edits='s/"oomScoreAdj": *-[0-9]+/"oomScoreAdj": 0/; s/("hugepageLimits": *)\[[^]]*]/\1[]/
  s/CAP_SYS_RESOURCE/CAP_CHOWN/g'
for word; do
  [ "$last" != --bundle ] || /usr/bin/sed -Ezi "$edits" "$word/config.json"
  last=$word
done
exec "$0.real" "$@"
"""


def given() -> Path | None:
    if not (name := os.environ.get("JOINCTL_LAB_CRIO")):
        return None
    if missing := [file for file in ("usr/bin/crio", _CRUN, _UNIT) if not Path(name, file).is_file()]:
        raise LabError(f"JOINCTL_LAB_CRIO: {name} has no {', '.join(missing)}")
    return Path(name).resolve()


def node(lab: Lab, name: str, package: Path) -> Node:
    """As `Lab.node`."""
    made = lab.add(name)
    layers = [str(package), str(cached(f"skopeo-{digest(_SKOPEO)}", _unpack_skopeo)), *made.machine.layers]
    made.machine = replace(made.machine, runtime="crio", layers=layers)
    disk.place(made.folder, made.machine)

    upper = made.folder / "upper"
    for link, target in {
        "etc/systemd/system/containerd.service": "/dev/null",
        "etc/systemd/system/multi-user.target.wants/crio.service": f"/{_UNIT}",
        "opt/cni/bin": "/usr/lib/cni",
    }.items():
        (upper / link).parent.mkdir(parents=True, exist_ok=True)
        (upper / link).symlink_to(target)
    (upper / _CRUN).parent.mkdir(parents=True)
    shutil.copy(package / _CRUN, upper / f"{_CRUN}.real")
    (upper / _CRUN).write_text(_WRAPPER)
    (upper / _CRUN).chmod(0o755)

    made.start()
    made.install(lab.version, programs=[])
    return made


def _unpack_skopeo(draft: Path) -> None:
    for package in _SKOPEO:
        debian.unpack(package, draft)
