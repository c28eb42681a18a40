"""Reads a static pod, whoever wrote it and however it was patched."""

from contextlib import suppress
from pathlib import Path, PurePosixPath

from joinctl import documents
from joinctl.engine.wants import Json, Reader
from joinctl.errors import JoinctlError
from joinctl.kubelet import flags
from joinctl.versions import Version


def container(pod: Json, name: str) -> Json:
    """Empty if there is none. A sidecar from a patch comes first in the list, so position says nothing."""
    return next((each for each in pod.get("spec", {}).get("containers") or [] if each.get("name") == name), {})


def flag(pod: Json, name: str, flag_name: str) -> str:
    own = container(pod, name)
    words = [(str(word), None) for word in (*(own.get("command") or []), *(own.get("args") or []))]
    return flags.last(flags.parse(words), flag_name)


def encrypts(server: Json) -> bool:
    """Whether an API server has an encryption configuration."""
    return bool(flag(server, "kube-apiserver", "encryption-provider-config"))


def mounts(pod: Json, name: str) -> dict[PurePosixPath, PurePosixPath]:
    """The host's folder for each one in the container."""
    volumes = {volume["name"]: volume.get("hostPath") for volume in pod.get("spec", {}).get("volumes") or []}
    return {
        PurePosixPath(mount["mountPath"]): PurePosixPath(source["path"], mount.get("subPath", ""))
        for mount in container(pod, name).get("volumeMounts") or []
        if (source := volumes.get(mount["name"]))
    }


def on_host(pod: Json, name: str, inside: str) -> Path | None:
    """None if no hostPath volume holds it."""
    path, known = PurePosixPath(inside), mounts(pod, name)
    mount = next((folder for folder in (path, *path.parents) if folder in known), None)
    return None if mount is None else Path(known[mount] / path.relative_to(mount))


def version(pod: Json, name: str) -> Version | None:
    return Version.of_image(str(container(pod, name).get("image", "")))


def pod_in(path: Path, read: Reader) -> Json | None:
    """A broken manifest gives an empty pod: the kubelet's log says what is wrong with it."""
    if (data := read(path)) is None:
        return None
    with suppress(JoinctlError, LookupError, TypeError, AttributeError):
        pod = documents.load(data, str(path))
        for each in pod["spec"]["containers"]:
            mounts(pod, each["name"])
        return dict(pod)
    return {}
