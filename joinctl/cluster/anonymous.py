"""What an API server tells any caller: its clock and its loopback certificate. Expired credentials do not hide them."""

import socket
import ssl
from contextlib import suppress
from urllib.parse import urlsplit

from cryptography import x509

from joinctl.cluster.transport import Transport, Unreachable
from joinctl.config.kubeconfig import Access
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError
from joinctl.manifests import health
from joinctl.pki import keys

_LOOPBACK_NAME = "apiserver-loopback-client"
_SECONDS = 2


def clock_offset(server: str) -> float | None:
    """How far this machine's clock is ahead of the server's. By a wrong clock the server's certificate fails too."""
    with suppress(Unreachable, JoinctlError):
        transport = Transport(Access(server=server, insecure=True), direct=True)
        return transport.request("GET", "/version", timeout=_SECONDS).clock_offset
    return None


def loopback_certificate(pod: Json | None) -> x509.Certificate | None:
    """The certificate with which the API server of this manifest calls itself, or None if it does not listen.

    The server makes it as it starts, and keeps it in memory. It lasts a year up to 1.32 and three years later, and
    vendors have backported that, so the server is asked.
    """
    if not pod:
        return None
    url, context = urlsplit(health.url(pod)), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with (
        suppress(OSError, ValueError),
        socket.create_connection((url.hostname, url.port or 0), _SECONDS) as plain,
        context.wrap_socket(plain, server_hostname=_LOOPBACK_NAME) as tls,
    ):
        certificate = x509.load_der_x509_certificate(tls.getpeercert(binary_form=True) or b"")
        return certificate if keys.common_name(certificate).startswith(_LOOPBACK_NAME) else None
    return None
