"""The few CRI v1 messages that joinctl uses."""

from joinctl.host.rpc import Messages, Protocol

_MESSAGES: Messages = {
    "Empty": {},
    "Id": {"id": (1, "string")},
    "Stop": {"id": (1, "string"), "timeout": (2, "int64")},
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
    "RemoveContainer": ("RuntimeService", "Id", "Empty"),
    "StopContainer": ("RuntimeService", "Stop", "Empty"),
    "ListContainers": ("RuntimeService", "Empty", "Containers"),
    "ContainerStatus": ("RuntimeService", "Id", "ContainerStatus"),
    "ImageStatus": ("ImageService", "ImageRequest", "ImageStatus"),
    "PullImage": ("ImageService", "ImageRequest", "Empty"),
    "ImageFsInfo": ("ImageService", "Empty", "ImageFsInfo"),
}
CRI = Protocol("runtime.v1", _MESSAGES, _METHODS)
