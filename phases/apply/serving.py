"""Whether a component presents the certificates that are on its disk."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from joinctl.engine import files
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError
from joinctl.manifests import health, reading
from joinctl.phases.apply.rollout import Rollout
from joinctl.pki import keys

_RELOAD_SECONDS = 10


def wait_for_certificate(component: str, rollout: Rollout) -> None:
    """One that does not take them up by itself is restarted."""
    listeners = list(_listeners(component, rollout.health.pod(component) or {}))

    def probe() -> None:
        for url, file, key in listeners:
            wanted = keys.certificates_in(files.read(file))[:1]
            if wanted and keys.certificates_in(_presented(url, file, key)) != wanted:
                raise NotYet(f"{component} does not present {file}", code="ComponentUnhealthy", fix="see its log")

    try:
        until(probe, timeout=_RELOAD_SECONDS, interval=0.2)
    except DeadlineError:
        rollout.change(component, (), restart=True)
        until(probe, timeout=_RELOAD_SECONDS, interval=0.2)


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


def _presented(url: str, file: Path, key: Path | None) -> bytes:
    """Nothing is sent, and the answer is compared with the file, so there is no chain to verify."""
    parts, context = urlsplit(url), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with suppress(OSError):
        if key:
            context.load_cert_chain(file, key)
        with socket.create_connection((parts.hostname, parts.port or 0), 2) as plain, context.wrap_socket(plain) as tls:
            return ssl.DER_cert_to_PEM_cert(tls.getpeercert(binary_form=True) or b"").encode()
    return b""
