"""The connection to one client URL of etcd, and what its failures mean."""

import socket
import ssl
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from joinctl.cluster.tls import Trust
from joinctl.cluster.transport import Unreachable
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.host import deadlines

if TYPE_CHECKING:
    from joinctl.host.rpc import Channel

_CONNECT_SECONDS = 3


class Refused(NotYet):
    """etcd declined a change, which therefore did not happen. After Unreachable, nobody knows whether it did."""


class Unhealthy(Refused):
    """Not all of its members have been connected for 5 s."""


# etcd gives these the gRPC codes of a lost connection too, so its own client also knows them by their fixed text.
_REFUSALS = {
    "too many learner": Refused,
    "unhealthy cluster": Unhealthy,
    "not enough started members": Refused,
    "Peer URLs already exists": Refused,
    "member not found": Refused,
    "can only promote a learner": Refused,
    "has been compacted": Refused,
}


class Endpoint:
    """Peers never talk through a proxy, so one that is set for pulling images does not catch these calls."""

    def __init__(self, url: str, access: Access) -> None:
        self._url = url
        self._trust = None if url.startswith("http://") else Trust(replace(access, server=url))
        self._channel: Channel | None = None

    def call(self, method: str, fields: Json, timeout: float) -> Any:
        """Raises Refused, Unreachable or TrustError."""
        with self._connected(timeout) as channel:
            return channel.call(method, fields, deadlines.etcd(timeout))

    def stream(self, method: str, timeout: float) -> Generator[Any, None, None]:
        with self._connected(timeout) as channel:
            yield from channel.stream(method, {}, deadlines.etcd(timeout))

    @contextmanager
    def _connected(self, timeout: float) -> Iterator["Channel"]:
        from joinctl.host.rpc import Failed

        try:
            if not (self._channel and self._channel.connected):
                self._channel = self._connect(deadlines.etcd(min(timeout, _CONNECT_SECONDS)))
            yield self._channel
        except (Failed, OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            if kind := next((kind for text, kind in _REFUSALS.items() if text in reason), None):
                fix = "`joinctl etcd members` shows each member's health"
                raise kind(reason, code="EtcdRefused", fix=fix) from None
            self._channel = None
            raise Unreachable(f"{self._url}: {reason}", code="EtcdUnreachable") from None

    def _connect(self, timeout: float) -> "Channel":
        from joinctl.etcd.wire import ETCD

        parts = urlsplit(self._url)

        def dial() -> socket.socket:
            connection = socket.create_connection((parts.hostname, parts.port or (443 if self._trust else 80)), timeout)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            return connection

        def secure(context: ssl.SSLContext) -> socket.socket:
            context.set_alpn_protocols(["h2"])
            return context.wrap_socket(dial(), server_hostname=parts.hostname)

        return ETCD.over(self._trust.attempt(secure) if self._trust else dial(), parts.netloc)
