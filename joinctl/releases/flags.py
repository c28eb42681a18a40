"""Each release's flags and feature gates, from the tables that scripts/generate_flags.py takes from its programs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from joinctl.releases.table import release
from joinctl.versions import Version

FORMAT = 1
COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet")


@dataclass(frozen=True, kw_only=True)
class Table:
    flags: frozenset[str]
    switches: frozenset[str]  # The flags that need no value.
    gates: frozenset[str]
    locked: Mapping[str, bool]


def table(component: str, version: Version) -> Table:
    """For one of COMPONENTS, or for kubeadm's own gates. Other releases get the nearest table."""
    return _load(release(version).basis)[component]


@cache
def _load(basis: Version) -> Mapping[str, Table]:
    return {
        component: Table(
            flags=frozenset(entry["flags"] + entry["switches"]),
            switches=frozenset(entry["switches"]),
            gates=frozenset(entry["gates"]),
            locked=entry["locked"],
        )
        for component, entry in release(basis).data("flags")["components"].items()
    }
