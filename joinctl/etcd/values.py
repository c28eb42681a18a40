"""etcd as an API server's pod reaches it, whether stacked or external."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from joinctl.config.kubeconfig import Access
from joinctl.engine.wants import Json, Reader
from joinctl.etcd.client import Etcd
from joinctl.manifests import reading

_SERVER = "kube-apiserver"


def client_of(pod: Json, read: Reader, endpoints: Iterable[str] = ()) -> Etcd:
    """With that pod's credentials. `endpoints` take the place of its --etcd-servers. `Etcd.values` reads from it."""

    def content(flag: str) -> bytes:
        path = reading.on_host(pod, _SERVER, reading.flag(pod, _SERVER, flag))
        return (path and read(path)) or b""

    access = Access(
        server="", ca=content("etcd-cafile"), certificate=content("etcd-certfile"), key=content("etcd-keyfile")
    )
    return Etcd(access, list(endpoints) or filter(None, reading.flag(pod, _SERVER, "etcd-servers").split(",")))


def root_of(pod: Json) -> str:
    """What each of that API server's keys starts with, such as `/registry/`."""
    return f"{str(PurePosixPath('/', reading.flag(pod, _SERVER, 'etcd-prefix') or 'registry')).rstrip('/')}/"
