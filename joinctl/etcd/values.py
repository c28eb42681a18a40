"""etcd as an API server's pod reaches it, whether stacked or external."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from joinctl.config.kubeconfig import Access
from joinctl.engine.wants import Json, Reader
from joinctl.manifests import reading

_SERVER = "kube-apiserver"


def access_of(pod: Json, read: Reader, endpoints: Iterable[str] = ()) -> tuple[Access, list[str]]:
    """That pod's credentials, and its --etcd-servers unless `endpoints` take their place."""

    def content(flag: str) -> bytes:
        path = reading.on_host(pod, _SERVER, reading.flag(pod, _SERVER, flag))
        return (path and read(path)) or b""

    access = Access(
        server="", ca=content("etcd-cafile"), certificate=content("etcd-certfile"), key=content("etcd-keyfile")
    )
    return access, list(endpoints) or list(filter(None, reading.flag(pod, _SERVER, "etcd-servers").split(",")))


def root_of(pod: Json) -> str:
    """What each of that API server's keys starts with, such as `/registry/`."""
    return f"{str(PurePosixPath('/', reading.flag(pod, _SERVER, 'etcd-prefix') or 'registry')).rstrip('/')}/"
