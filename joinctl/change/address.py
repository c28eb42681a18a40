"""A control plane's move to another address: whatever named the old one names the new one, and nothing else changes.

It needs no plan and no cluster, so it also serves a node that is down and that kubeadm made, and keeps hand edits.
"""

import base64
import ipaddress
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from joinctl.change import pending
from joinctl.change.pending import Pending
from joinctl.config.control_plane import ControlPlane
from joinctl.config.layout import KUBECONFIGS, Layout
from joinctl.config.model import ClusterConfiguration
from joinctl.engine import stored
from joinctl.engine.wants import File, Json, Reader
from joinctl.node import compare
from joinctl.node.installed import Installed
from joinctl.node.merging import Difference
from joinctl.node.plan import KUBELET, NodePlan
from joinctl.node.spec import ANY_ADDRESS
from joinctl.objects.components import checksum
from joinctl.pki import checks, renewal


@dataclass(frozen=True)
class Move:
    old: tuple[str, ...]  # More than one if the address changed again before a move was finished.
    new: str

    @property
    def back(self) -> "Move":
        return Move((self.new,), self.old[0])

    def text(self, text: str) -> str:
        """Not a longer address, a network, or a host name that begins with it."""
        before, after = (r"[\w:]", r"[\w:]") if ":" in self.new else (r"[\w.]", r"\w|\.\w")
        found = rf"(?<!{before})({'|'.join(map(re.escape, self.old))})(?!{after}|/\d)"
        return re.sub(found, self.new, text, flags=re.IGNORECASE)

    def content(self, content: bytes) -> bytes:
        return self.text(content.decode("latin-1")).encode("latin-1")

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.value, value))
        return self.text(value) if isinstance(value, str) else value

    def config_map(self, live: Json) -> Json:
        """One that kubeadm's checksum shows as not customised stays so."""
        data, metadata = live.get("data") or {}, live["metadata"]
        if (moved := self.value(data)) == data:
            return live
        if checksum(data).items() <= (annotations := metadata.get("annotations") or {}).items():
            metadata = metadata | {"annotations": annotations | checksum(moved)}
        return live | {"data": moved, "metadata": metadata}


def asked(given: str, installed: Installed) -> Move | None:
    """None if this is no control plane, or has that address. What is no address is left to validation."""
    has, remembered = installed.endpoint.advertise_address, installed.remembered
    known = [*installed.moving, has, remembered.spec.endpoint.advertise_address if remembered else ""]
    with suppress(ValueError):
        new = ipaddress.ip_address(given)
        old = [each for each in dict.fromkeys(known) if each not in ANY_ADDRESS and ipaddress.ip_address(each) != new]
        return Move(tuple(old), str(new)) if has and old and not new.is_unspecified else None
    return None


def items(move: Move, installed: Installed, layout: Layout, read: Reader) -> list[Pending]:
    found = list(_certificates(move, installed, read))
    parts = {layout.manifest(name): name for name in (*installed.pods, *installed.extra_pods)}
    parts |= dict.fromkeys((layout.kubelet_config, layout.kubelet_flags), KUBELET)
    for path, part in parts.items():
        if (held := read(path)) and (content := move.content(held)) != held:
            want = File(path=path, content=content, mode=0o644 if part == KUBELET else 0o600)
            found.append(
                Pending.of(str(path), pending.of_files(held, content, path), part, restarts=True, wants=[want])
            )
    for name in KUBECONFIGS:
        path, access = layout.kubeconfig(name), installed.kubeconfigs.get(name)
        if access and (server := move.text(access.server)) != access.server:
            want = File(path=path, content=move.content(read(path) or b""), opaque=True)
            part = KUBELET if "kubelet" in name else f"kube-{name}"
            shown, restarts = [Difference("server", access.server, server)], part in (KUBELET, *installed.pods)
            found.append(Pending.of(str(path), shown, part, restarts=restarts, wants=[want]))
    return found


def record(move: Move, value: Json, plan: NodePlan, read: Reader) -> File:
    """What the node remembers, from `value` as it is stored. A file that was no hand edit is none afterwards."""
    moved = value | move.value({key: value[key] for key in value.keys() - {"node", "written"}})
    patches = {path: move.content(base64.b64decode(data)) for path, data in value["spec"]["patches"].items()}
    moved["spec"]["patches"] = {path: base64.b64encode(data).decode() for path, data in patches.items()}
    moved["written"] = value["written"] | dict(_digests(move, value["written"], plan, read))
    return stored.file(plan.host.layout.remembered, moved)


def _digests(move: Move, written: Mapping[str, str], plan: NodePlan, read: Reader) -> Iterator[tuple[str, str]]:
    for part in compare.components(plan):
        for want in compare.wanted(plan, part, read):
            held = read(want.path) if isinstance(want, File) else None
            if isinstance(want, File) and held and written.get(str(want.path)) == compare.digest(want, held):
                yield str(want.path), compare.digest(want, move.content(held))


def _certificates(move: Move, installed: Installed, read: Reader) -> Iterator[Pending]:
    """One that has the new address already stays, which is how an external CA's are put in place."""
    cluster = ClusterConfiguration(certificates_dir=str(installed.certificates_dir))
    cp = ControlPlane(cluster=cluster, name=installed.name, address=move.new)
    for name in ("apiserver", *(("etcd-server", "etcd-peer") if installed.etcd else ())):
        held = renewal.held(name, cp, read)
        if held.certificate and checks.missing_names(held.certificate, [move.new]):
            # etcd checks a peer's certificate against the address that it calls from, which may be the old one.
            old = [each for each in move.old if name != "etcd-peer" or each not in installed.identity.addresses]
            dropped = sorted(checks.names_in(held.certificate) & checks.as_held(old))
            shown = (Difference("name", None, move.new), *(Difference("name", each, None) for each in dropped))
            yield Pending.of(
                str(held.path), shown, held.component, wants=[renewal.readdressed(held, cp, read, without=dropped)]
            )
