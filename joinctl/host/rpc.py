"""gRPC without generated code: a protocol is a table of the few messages and methods that joinctl uses.

Importing gRPC takes a tenth of a second, so callers import this module only when they first make a call.
"""

import os
import socket
import ssl
from collections.abc import Generator, Mapping
from typing import Any

# gRPC reads these as it loads. Otherwise it writes to stderr, above all whenever another thread starts a program.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from joinctl.engine import waiting
from joinctl.host.relay import Relay

# Each field is (number, type); a leading * repeats it. Protobuf skips the fields that a table leaves out.
Messages = Mapping[str, Mapping[str, tuple[int, str]]]
# Each method is (service, request, response).
Methods = Mapping[str, tuple[str, str, str]]

_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", 16 << 20),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


class Failed(Exception):
    """A failed call. `status` is gRPC's name for the kind of failure, such as UNAVAILABLE."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class Protocol:
    def __init__(self, package: str, messages: Messages, methods: Methods) -> None:
        self.package, self.methods, self.classes = package, methods, _classes(messages)

    def at_socket(self, path: str) -> "Channel":
        authority = ("grpc.default_authority", "localhost")  # Some servers refuse a socket's path as the authority.
        return Channel(self, grpc.insecure_channel(f"unix:{path}", (*_OPTIONS, authority)))

    def over(self, connection: socket.socket, authority: str) -> "Channel":
        """A channel that ends with `connection`.

        The caller makes the connection because gRPC's own TLS refuses P-521 and Ed25519 keys, which Go accepts, and
        tells why it distrusts a server only in prose.
        """
        scheme = "https" if isinstance(connection, ssl.SSLSocket) else "http"  # Or Go hides the client's certificate.
        options = (*_OPTIONS, ("grpc.default_authority", authority), ("grpc.http2_scheme", scheme))
        relay = Relay(connection)
        return Channel(self, grpc.insecure_channel(f"unix-abstract:{relay.name}", options), relay)


class Channel:
    """Connects at the first call."""

    def __init__(self, protocol: Protocol, channel: grpc.Channel, relay: Relay | None = None) -> None:
        self._protocol, self._channel, self._relay = protocol, channel, relay

    @property
    def connected(self) -> bool:
        """False once the connection that it was given has ended."""
        return not (self._relay and self._relay.ended)

    def call(self, method: str, fields: Mapping[str, Any], timeout: float, *, cancellable: bool = False) -> Any:
        """Raises Failed. A `cancellable` call, such as a pull, is given up when the run is cancelled."""
        stub, request = self._prepare(self._channel.unary_unary, method, fields)
        pending = stub.future(request, timeout=timeout)
        try:
            while True:
                try:
                    return pending.result(timeout=0.2 if cancellable else None)
                except grpc.FutureTimeoutError:
                    waiting.pause(0)
        except grpc.RpcError as error:
            raise self._failure(error) from None
        finally:
            pending.cancel()

    def stream(self, method: str, fields: Mapping[str, Any], timeout: float) -> Generator[Any, None, None]:
        """An answer that comes in parts. Raises Failed, also part of the way."""
        stub, request = self._prepare(self._channel.unary_stream, method, fields)
        parts = stub(request, timeout=timeout)
        try:
            yield from parts
        except grpc.RpcError as error:
            raise self._failure(error) from None
        finally:
            parts.cancel()

    def _failure(self, error: grpc.RpcError) -> Failed:
        status, reason = error.code().name, error.details()
        if self._relay and self._relay.name in (reason or ""):  # An address that would mean nothing to the reader.
            reason = "the connection ended without an answer in gRPC"
        return Failed(status, str((self._relay and self._relay.failure) or reason or status))

    def _prepare(self, kind: Any, method: str, fields: Mapping[str, Any]) -> tuple[Any, Any]:
        """`kind` is the channel's `unary_unary`, or its `unary_stream` for an answer that comes in parts."""
        service, *names = self._protocol.methods[method]
        request, response = (self._protocol.classes[name] for name in names)
        stub = kind(f"/{self._protocol.package}.{service}/{method}", request.SerializeToString, response.FromString)
        return stub, request(**fields)


def _classes(messages: Messages) -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="table.proto", syntax="proto3")
    kinds = descriptor_pb2.FieldDescriptorProto
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            label = kinds.LABEL_REPEATED if kind.startswith("*") else kinds.LABEL_OPTIONAL
            added = message.field.add(name=field, number=number, label=label)
            if (single := kind.lstrip("*")) in messages:
                added.type, added.type_name = kinds.TYPE_MESSAGE, f".{single}"
            else:
                added.type = getattr(kinds, f"TYPE_{single.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in messages}
