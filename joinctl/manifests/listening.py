"""Where the components listen. Patches and `extraArgs` can move that, so their flags are read."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from joinctl.engine.wants import Json
from joinctl.manifests import reading
from joinctl.manifests.health import PORTS

_ADDRESS = re.compile(r"//\[?([^],]*)]?:([0-9]{1,5})(?=,|$)")


def by_flags(flag: Callable[[str], str], urls: Sequence[str], usual: int = 0) -> list[tuple[str, int]]:
    """`urls` are those of etcd's `--listen-…-urls` that count. An empty address stands for all."""
    given = [
        *(flag(f"listen-{kind}-urls") for kind in urls),
        f"//{flag('bind-address')}:{flag('secure-port') or usual}",
    ]
    return [(host, int(port)) for host, port in _ADDRESS.findall(",".join(given)) if 0 < int(port) < 65536]


def of_pods(pods: Mapping[str, Json]) -> dict[int, list[str]]:
    """The addresses for each port. As with kubeadm, etcd's metrics are left out."""
    found: dict[int, list[str]] = {}
    for name, pod in pods.items():
        for host, port in by_flags(partial(reading.flag, pod, name), ("client", "peer"), PORTS.get(name, 0)):
            found.setdefault(port, []).append(host)
    return found
