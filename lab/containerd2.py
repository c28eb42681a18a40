"""containerd 2 for a node, in place of the 1.7 that the Debian system has."""

from pathlib import Path

from lab import debian, process
from lab.cache import cached
from lab.lab import Lab
from lab.node import Node
from lab.release import release

# The same settings as in lab/files, under the names that version 3 of the file has for them.
_CONFIG = """version = 3

[plugins.'io.containerd.cri.v1.images'.pinned_images]
  sandbox = '{pause}'

[plugins.'io.containerd.cri.v1.runtime']
  restrict_oom_score_adj = true
  disable_hugetlb_controller = true
  disable_apparmor = true

[plugins.'io.containerd.cri.v1.runtime'.cni]
  bin_dirs = ['/usr/lib/cni']

[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
  SystemdCgroup = true
"""


def programs() -> Path:
    """Of Debian's suites only unstable has it. It needs nothing that the stable system lacks."""
    return cached("containerd-sid", lambda draft: debian.unpack("containerd", draft, "sid")) / "usr/bin"


def add(lab: Lab, name: str) -> Node:
    """As `Lab.add`. The node's images were unpacked by 1.7, as on a machine whose runtime has been upgraded."""
    node = lab.add(name)
    upper = node.folder / "upper"
    process.run("cp", "--recursive", "--link", programs(), upper / "usr")
    (upper / "etc/containerd/config.toml").write_text(_CONFIG.format(pause=release(lab.version).pause))
    return node
