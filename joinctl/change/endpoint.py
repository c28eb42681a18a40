"""This node's part in a change of the cluster's endpoint. `stages.py` has the stages."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from joinctl.change.address import Move
from joinctl.change.deltas import Delta
from joinctl.change.observed import Observed
from joinctl.change.pending import OBJECTS, Pending
from joinctl.config.control_plane import API_SERVER, MANAGER, SCHEDULER
from joinctl.engine.wants import File, Json
from joinctl.errors import TrustError
from joinctl.manifests import health
from joinctl.node.merging import Difference
from joinctl.node.plan import KUBELET, NodePlan
from joinctl.objects import endpoint as objects
from joinctl.objects.core import describe
from joinctl.objects.endpoint import Published
from joinctl.pki import checks, keys, kubeconfigs
from joinctl.validation.review import Review

# Who reads each kubeconfig. The admins' belong to no component, and restart none.
_READERS = {"admin": API_SERVER, "super-admin": API_SERVER, "controller-manager": MANAGER, "scheduler": SCHEDULER}
_READERS |= {KUBELET: KUBELET}


@dataclass(frozen=True, kw_only=True)
class Switch:
    server: str
    waits_for: tuple[str, ...] = ()  # The control planes that are not known to present its name.
    publishes: tuple[Delta, ...] = ()
    follows: Published | None = None
    files: tuple[Pending, ...] = ()  # The kubeconfigs, and the restart of kube-proxy.

    @property
    def pending(self) -> list[Pending]:
        return [*(delta.item for delta in self.publishes if delta.item), *self.files]


def switch(observed: Observed, plan: NodePlan, review: Review, *, changes_pods: bool) -> Switch | None:
    """An address that is silent now passes only if this run `changes_pods` that may come to serve it."""
    if observed.ask.unreachable() or not (found := _wanted(observed, plan)):
        return None
    is_named = not (found.waits_for or found.publishes)
    error = observed.ask.tried(found.server, is_named)
    if error is None or (changes_pods and error.code == "EndpointUnreachable"):
        return found
    review.object_to([error])  # If it is ignored, the rest of the change goes ahead, and nothing moves.
    return None


def published(observed: Observed) -> Published | None:
    """Until there is one, no role lets a kubelet ask."""
    with suppress(TrustError):
        return Published.of(observed.config_map(objects.CONFIG_MAP))
    return None


def cluster_info(observed: Observed) -> Json | None:
    with suppress(TrustError):
        return observed.ask.find("ConfigMap", "cluster-info", "kube-public")
    return None


def names(certificate: bytes | None, server: str) -> bool:
    held = keys.certificates_in(certificate)
    return bool(held) and not checks.missing_names(held[0], [urlsplit(server).hostname or ""])


def _wanted(observed: Observed, plan: NodePlan) -> Switch | None:
    asked, last = plan.cp.cluster.control_plane_endpoint, published(observed)
    info = cluster_info(observed) if plan.spec.control_plane and asked else None
    if not (info and (old := objects.server_in(info))) or objects.is_at(old, asked):
        files = tuple(_files(observed, plan, last)) if last else ()
        return Switch(server=last.server, follows=last, files=files) if last and files else None
    server = plan.cp.shared_url
    if lacking := tuple(_lacking(observed, server, old)):
        return Switch(server=server, waits_for=lacking)
    earlier = {old, *((last.server, *last.earlier) if last else ())} - {server}
    new = Published(server=server, earlier=tuple(sorted(earlier)), since=f"{observed.now:%Y-%m-%dT%H:%M:%SZ}")
    files = tuple(_files(observed, plan, new))
    return Switch(server=server, publishes=tuple(_publishing(observed, info, last, new)), follows=new, files=files)


def _lacking(observed: Observed, server: str, old: str) -> Iterator[str]:
    """A control plane that is silent holds nothing up once the `old` address is silent too: nothing is left to lose."""
    for peer in observed.ask.peers():
        shown = observed.ask.presented(health.url(peer.server.pod)) if peer.server.pod else b""
        if not names(shown, server) and (shown or observed.ask.presented(old)):
            yield peer.name


def _publishing(observed: Observed, info: Json, last: Published | None, new: Published) -> Iterator[Delta]:
    """cluster-info comes last, since it is by it that a second run knows that the rest is stored."""
    move = Move(new.earlier, new.server)

    def moved(live: Json | None, key: str) -> Iterator[Delta]:
        if live and (old := objects.server_in(live, key)) in new.earlier:
            yield Delta(
                live, move.config_map(live), Pending.of(describe(live), [Difference("server", old, new.server)])
            )

    yield from (Delta({}, body) for body in objects.empty_record() if not observed.find(body))
    yield from moved(observed.config_map("kube-proxy"), "kubeconfig.conf")
    yield Delta(objects.record(last.data if last else {}), objects.record(new.data))
    yield from moved(info, "kubeconfig")


def _files(observed: Observed, plan: NodePlan, wanted: Published) -> Iterator[Pending]:
    for name, part in _READERS.items():
        path, access = observed.layout.kubeconfig(name), observed.installed.kubeconfigs.get(name)
        is_local = plan.spec.control_plane and kubeconfigs.is_local(name, plan.cp)
        server = plan.cp.local_url if is_local else wanted.server
        if access and access.server in wanted.earlier and access.server != server:
            content = Move((access.server,), server).content(observed.read(path) or b"")
            shown, file = [Difference("server", access.server, server)], File(path=path, content=content, opaque=True)
            yield Pending.of(str(path), shown, part, restarts=part != API_SERVER, wants=[file])
    if (node := observed.node) and not wanted.is_followed_by(node):
        yield Pending.of("kube-proxy on this node", [Difference("server", "as at its start", wanted.server)], OBJECTS)
