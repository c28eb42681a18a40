"""The certificates that a component presents, and whether the API server takes a kubeconfig's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cryptography import x509

from joinctl.components.component import Component
from joinctl.config.control_plane import API_SERVER
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import File, Json, Want
from joinctl.host import deadlines
from joinctl.machine import Machine
from joinctl.manifests import health, reading
from joinctl.pki import contexts, keys

_LOOPBACK_NAME = "apiserver-loopback-client"
_RELOAD_SECONDS = 10


def wait_until_presented(component: Component) -> None:
    """For the certificates that are on its disk, which etcd and the API server take up while they run."""
    machine, listeners = component.machine, list(_listeners(component.name, component.manifest()))

    def probe() -> None:
        for url, file, key in listeners:
            wanted = keys.certificates_in(machine.disk.read(file))[:1]
            if wanted and keys.certificates_in(machine.presented(url, client=(file, key) if key else None)) != wanted:
                raise NotYet(f"{component.name} does not present {file}", code=component.code, fix="see its log")

    machine.clock.until(probe, timeout=deadlines.component(_RELOAD_SECONDS), interval=0.2)


def loopback(machine: Machine) -> x509.Certificate | None:
    """The certificate with which this machine's API server calls itself, or None if it does not listen.

    The server makes it as it starts, and keeps it in memory. It lasts a year up to 1.32 and three years later, and
    vendors have backported that, so the server is asked.
    """
    pod = reading.pod_in(machine.layout.manifest(API_SERVER), machine.disk.read)
    shown = keys.certificates_in(machine.presented(health.url(pod), server_name=_LOOPBACK_NAME)) if pod else []
    return next((each for each in shown if keys.common_name(each).startswith(_LOOPBACK_NAME)), None)


def check_accepted(machine: Machine, wants: Sequence[Want]) -> None:
    """Tries each kubeconfig. A component calls itself healthy whatever the API server thinks of its credentials."""
    pod = reading.pod_in(machine.layout.manifest(API_SERVER), machine.disk.read)
    for file in (want for want in wants if isinstance(want, File) and want.path.suffix == ".conf"):
        if pod:
            access = contexts.access(file.content, file.path, machine.disk.read)
            machine.api(health.local_access(access, pod), direct=True).get("/api")


def _listeners(component: str, pod: Json) -> Iterator[tuple[str, Path, Path | None]]:
    """Each address and its certificate. etcd also asks callers for one, so there the key comes too."""

    def file(flag: str) -> Path | None:
        return reading.on_host(pod, component, reading.flag(pod, component, flag))

    if component != "etcd":
        if certificate := file("tls-cert-file"):
            yield health.url(pod), certificate, None
        return
    for kind, prefix in (("client", ""), ("peer", "peer-")):
        urls = reading.flag(pod, component, f"listen-{kind}-urls").split(",")
        url = next((url for url in urls if url.startswith("https://")), "")
        if url and (certificate := file(f"{prefix}cert-file")):
            yield url, certificate, file(f"{prefix}key-file")
