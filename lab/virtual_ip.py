"""The shipped folder `patches/kube-vip` on a lab node, with an image under the name that it asks for.

No package has kube-vip, so a script stands in for it. JOINCTL_LAB_KUBE_VIP may name a static binary of the real one.
"""

import os
from pathlib import Path

import yaml

from lab import debian, images
from lab.lab import Lab
from lab.node import Node

ADDRESS = "10.77.0.250"
_FOLDER = Path(__file__).parents[1] / "patches/kube-vip"
# It holds the address while its own API server listens and nobody else has it. cp2 gives cp1 a head start, and so on.
_STAND_IN = """#!/usr/bin/busybox sh
has() { busybox ip address show eth0 | busybox grep -q " $address/"; }
drop() { has && busybox ip address del "$address/32" dev eth0; }
is_free() { busybox arping -D -q -c 1 -w 1 -I eth0 "$address"; }
trap 'drop; exit 0' TERM
[ -s /etc/kubernetes/admin.conf ] && busybox ip route get "$address" >/dev/null || exit 1
drop
while busybox sleep 0.3; do
  if ! busybox nc -w 1 kubernetes "$port" -e /usr/bin/busybox true 2>/dev/null; then
    drop
  elif ! has && is_free && busybox sleep $((2 * (${vip_nodename#cp} - 1))) && is_free; then
    busybox ip address add "$address/32" dev eth0 && busybox arping -U -q -c 1 -w 1 -I eth0 "$address"
  fi
done
"""


def prepare(lab: Lab, node: Node, address: str = ADDRESS) -> str:
    """Loads the image, and gives the folder, edited as its first line asks."""
    (file,) = _FOLDER.iterdir()
    archive, real = lab.folder / "kube-vip.tar", os.environ.get("JOINCTL_LAB_KUBE_VIP")
    if not archive.exists():
        files: dict[str, Path | str] = {"kube-vip": Path(real) if real else _STAND_IN}
        files["usr/bin/busybox"] = debian.root() / "usr/bin/busybox"
        files |= images.libraries(["/usr/bin/getent"])
        images.pack(archive, [yaml.safe_load(file.read_text())["spec"]["containers"][0]["image"]], files, ["/kube-vip"])
    node.run("ctr", "-n", "k8s.io", "images", "import", "-", input=archive.read_bytes())
    node.write(f"/root/kube-vip/{file.name}", file.read_text().replace("CHANGE-ME", address))
    return "/root/kube-vip"


def is_held_by(node: Node) -> bool:
    return f" {ADDRESS}/" in node.run("ip", "address").stdout
