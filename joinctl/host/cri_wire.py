"""The few CRI v1 messages that joinctl uses, and the gRPC channel that carries them.

Importing gRPC takes a tenth of a second, so `cri` imports this module only when it first makes a call.
"""

import os
from typing import Any

# gRPC reads these as it loads. Otherwise it writes to stderr, above all whenever another thread starts a program.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from joinctl import waiting

# Each field is (number, type); a leading * repeats it. Protobuf skips the fields that are left out here.
_MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    "Empty": {},
    "Id": {"id": (1, "string")},
    "Pair": {"key": (1, "string"), "value": (2, "string")},
    "StatusRequest": {"verbose": (1, "bool")},
    "Condition": {"type": (1, "string"), "status": (2, "bool"), "reason": (3, "string"), "message": (4, "string")},
    "Conditions": {"conditions": (1, "*Condition")},
    "Status": {"status": (1, "Conditions"), "info": (2, "*Pair")},
    "Linux": {"cgroup_driver": (1, "int32")},
    "RuntimeConfig": {"linux": (1, "Linux")},
    "SandboxMetadata": {"name": (1, "string"), "namespace": (3, "string")},
    "Sandbox": {"id": (1, "string"), "metadata": (2, "SandboxMetadata")},
    "Sandboxes": {"items": (1, "*Sandbox")},
    "ContainerMetadata": {"name": (1, "string"), "attempt": (2, "uint32")},
    "Container": {
        "id": (1, "string"),
        "metadata": (3, "ContainerMetadata"),
        "state": (6, "int32"),
        "created_at": (7, "int64"),
        "labels": (8, "*Pair"),
    },
    "Containers": {"containers": (1, "*Container")},
    "ContainerState": {
        "finished_at": (6, "int64"),
        "exit_code": (7, "int32"),
        "reason": (10, "string"),
        "message": (11, "string"),
        "log_path": (15, "string"),
    },
    "ContainerStatus": {"status": (1, "ContainerState")},
    "ImageSpec": {"image": (1, "string")},
    "ImageRequest": {"image": (1, "ImageSpec")},
    "ImageStatus": {"image": (1, "Id")},
    "Filesystem": {"mountpoint": (1, "string")},
    "FilesystemUsage": {"fs_id": (2, "Filesystem")},
    "ImageFsInfo": {"image_filesystems": (1, "*FilesystemUsage")},
}
_METHODS = {
    "Status": ("RuntimeService", "StatusRequest", "Status"),
    "RuntimeConfig": ("RuntimeService", "Empty", "RuntimeConfig"),
    "ListPodSandbox": ("RuntimeService", "Empty", "Sandboxes"),
    "StopPodSandbox": ("RuntimeService", "Id", "Empty"),
    "RemovePodSandbox": ("RuntimeService", "Id", "Empty"),
    "ListContainers": ("RuntimeService", "Empty", "Containers"),
    "ContainerStatus": ("RuntimeService", "Id", "ContainerStatus"),
    "ImageStatus": ("ImageService", "ImageRequest", "ImageStatus"),
    "PullImage": ("ImageService", "ImageRequest", "Empty"),
    "ImageFsInfo": ("ImageService", "Empty", "ImageFsInfo"),
}
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.default_authority", "localhost"),  # Some servers refuse a socket's path as the authority.
    ("grpc.max_receive_message_length", 16 << 20),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


class Refused(Exception):
    """A failed call. `status` is gRPC's name for the kind of failure, such as UNAVAILABLE."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="cri.proto", package="cri", syntax="proto3")
    kinds = descriptor_pb2.FieldDescriptorProto
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            label = kinds.LABEL_REPEATED if kind.startswith("*") else kinds.LABEL_OPTIONAL
            added = message.field.add(name=field, number=number, label=label)
            if kind.islower():
                added.type = getattr(kinds, f"TYPE_{kind.upper()}")
            else:
                added.type, added.type_name = kinds.TYPE_MESSAGE, f".cri.{kind.lstrip('*')}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"cri.{name}")) for name in _MESSAGES}


CLASSES = _classes()


class Channel:
    def __init__(self, path: str) -> None:
        self._channel = grpc.insecure_channel(f"unix:{path}", _OPTIONS)

    def call(self, method: str, fields: dict[str, Any], timeout: float) -> Any:
        """Raises Refused. A call that takes a while, such as a pull, ends when the run is cancelled."""
        service, request, response = _METHODS[method]
        stub = self._channel.unary_unary(
            f"/runtime.v1.{service}/{method}", CLASSES[request].SerializeToString, CLASSES[response].FromString
        )
        pending = stub.future(CLASSES[request](**fields), timeout=timeout)
        try:
            while True:
                try:
                    return pending.result(timeout=0.2)
                except grpc.FutureTimeoutError:
                    waiting.pause(0)
        except grpc.RpcError as error:
            raise Refused(error.code().name, error.details() or error.code().name) from None
        finally:
            pending.cancel()
