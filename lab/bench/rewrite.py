"""Times the rewrite of all Secrets under a new key, beside the two kubectl commands of Kubernetes' own guide."""

import json
import re
from collections.abc import Iterator

import yaml

from lab.bench.timing import timed
from lab.cluster import Cluster
from lab.lab import Lab
from lab.node import Node

HEADER = ("Secrets", "kubectl", "Its peak memory", "joinctl's `rewrite`", "Peak memory of the whole command", "Ratio")
SIZES = (1000, 10_000)
_KUBECTL = "kubectl --kubeconfig /etc/kubernetes/admin.conf"
_FILE = "/etc/kubernetes/pki/encryption.yaml"


def rows(lab: Lab) -> Iterator[tuple[str, ...]]:
    """Each tool finds every Secret under a key that no longer writes."""
    node = Cluster.init(lab, lab.node("secrets"), tool="joinctl", args=["--encrypt-secrets"]).first
    for made, size in zip((0, *SIZES), SIZES, strict=False):
        _create(node, range(made, size))
        _put_first(node, f"by-hand-{size}")
        by_hand = f"{_KUBECTL} get secrets -A -o json | {_KUBECTL} replace -f - >/dev/null"
        theirs = timed(node, "bash", "-o", "pipefail", "-c", by_hand, control_plane=False)
        ours = timed(node, "joinctl", "encryption", "rotate", "--yes", control_plane=False)
        (seconds,) = map(float, re.findall(r"^\[rewrite\] done in ([\d.]+) s", ours.log, re.MULTILINE))
        figures = (
            f"{theirs.returned:.1f} s",
            f"{theirs.megabytes:.0f} MB",
            f"{seconds:.1f} s",
            f"{ours.megabytes:.0f} MB",
        )
        yield f"{size:,}", *figures, f"{seconds / theirs.returned:.2f}"
    lab.remove(node)


def _create(node: Node, numbers: range) -> None:
    """Of 1 KiB each."""
    items = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": f"s{each}"}, "stringData": {"value": "x" * 1024}}
        for each in numbers
    ]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    node.run(*_KUBECTL.split(), "create", "--validate=false", "-f", "-", input=listed, timeout=1200)


def _put_first(node: Node, name: str) -> None:
    config = yaml.safe_load(node.read(_FILE))
    config["resources"][0]["providers"].insert(0, {"secretbox": {"keys": [{"name": name, "secret": "A" * 43 + "="}]}})
    node.write(_FILE, yaml.safe_dump(config), mode=0o600)
    node.run("joinctl", "apply", "--yes")
