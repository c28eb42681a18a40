"""HTTPS with JSON bodies, on the Kubernetes client's REST layer, for the API server and for etcd's gateway."""

import ctypes
import json
import os
import ssl
import time
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from joinctl import __version__, events
from joinctl.cluster.deferred import defer
from joinctl.errors import InputError, Problem, TrustError
from joinctl.kubeconfig import Access
from joinctl.proxies import proxy_for
from joinctl.waiting import NotYet

_CONNECT_SECONDS = 3
_MFD_CLOEXEC = 1
_NOT_YET_VALID, _EXPIRED = 9, 10  # OpenSSL's verification codes.


class Unreachable(NotYet):
    """No answer, or one that says to come back later."""


@dataclass(frozen=True, kw_only=True)
class Response:
    status: int
    body: bytes
    clock_offset: float | None  # How far this machine's clock is ahead of the server's.

    def json(self) -> Any:
        """The decoded body, or None if it is not JSON."""
        try:
            return json.loads(self.body)
        except ValueError:
            return None

    @property
    def message(self) -> str:
        decoded = self.json()
        text = decoded.get("message") if isinstance(decoded, dict) else None
        return str(text or self.body[:300].decode(errors="replace").strip() or f"status {self.status}")


class Transport:
    """Connections to one server. Each request is tried once; callers retry Unreachable under their own deadline."""

    def __init__(self, access: Access, *, direct: bool = False) -> None:
        """`direct` ignores the proxy variables, for a server on this machine."""
        # Imported here, so that commands that need no cluster do not pay for it.
        defer("kubernetes")
        defer("kubernetes.utils")
        from kubernetes.client.configuration import Configuration
        from kubernetes.client.rest import RESTClientObject

        self.server = access.server
        self._headers = {"User-Agent": f"joinctl/{__version__}", "Accept": "application/json, */*"}
        settings = Configuration(host=access.server)
        context = _tls_context(access)
        if access.plugin:
            self._run_plugin(access, settings, context)
        elif access.token:
            events.keep_secret(access.token)
            self._headers["Authorization"] = f"Bearer {access.token}"
        self._proxy = None if direct else access.proxy or proxy_for(access.server, os.environ)
        settings.proxy, settings.no_proxy = self._proxy, ""
        settings.proxy_headers = _proxy_headers(self._proxy)
        settings.verify_ssl = not access.insecure
        settings.tls_server_name = access.server_name or None
        settings.retries = False
        self._client = RESTClientObject(settings)
        self._client.pool_manager.connection_pool_kw["ssl_context"] = context
        if access.insecure:
            warnings.filterwarnings("ignore", "Unverified HTTPS request")

    def request(
        self, method: str, path: str, body: Any = None, *, content_type: str = "application/json", timeout: float = 10
    ) -> Response:
        headers = self._headers | ({} if body is None else {"Content-Type": content_type})
        with self._explained():
            limits = (min(_CONNECT_SECONDS, timeout), timeout)
            answer = self._client.request(method, self.server + path, headers, body, _request_timeout=limits)
            data = answer.read()
        return Response(status=answer.status, body=data, clock_offset=_clock_offset(answer.getheader("Date")))

    def lines(self, path: str, *, timeout: float) -> Generator[Response, None, None]:
        """A streamed answer, line by line as it arrives."""
        with self._explained():
            limits = (_CONNECT_SECONDS, timeout)
            answer = self._client.request("GET", self.server + path, self._headers, _request_timeout=limits)
            with closing(answer.response):
                for line in answer.response if answer.status == 200 else [answer.read()]:
                    yield Response(status=answer.status, body=line, clock_offset=None)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from kubernetes.client.exceptions import ApiException
        from urllib3.exceptions import HTTPError

        try:
            yield
        except (ApiException, HTTPError, OSError) as error:
            raise self._explain(error) from None

    def _run_plugin(self, access: Access, settings: Any, context: ssl.SSLContext) -> None:
        from kubernetes.config.kube_config import KubeConfigLoader

        config = {
            "current-context": "only",
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "clusters": [{"name": "only", "cluster": {"server": access.server}}],
            "users": [{"name": "only", "user": dict(access.plugin)}],
        }
        KubeConfigLoader(config, config_base_path=".").load_and_set(settings)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file)
        for header in settings.api_key.values():
            events.keep_secret(header.removeprefix("Bearer "))
            self._headers["Authorization"] = header

    def _explain(self, error: BaseException) -> Exception:
        while (inner := error.__cause__ or error.__context__) and not isinstance(error, OSError):
            error = inner
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = f"the certificate of {self.server} was refused: {error.verify_message}"
            if error.verify_code in (_NOT_YET_VALID, _EXPIRED):
                fix = "check this machine's clock, and the certificate's dates"
                return TrustError(Problem(code="CertificateDates", cause=cause, fix=fix))
            fix = "check the address, and that the server's certificate names it and comes from this cluster's CA"
            return TrustError(Problem(code="ServerUntrusted", cause=cause, fix=fix))
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if self._proxy:
            return Unreachable(
                f"{self.server} does not answer through the proxy {self._proxy}: {reason}",
                code="ProxyInTheWay",
                fix=f"add {urlsplit(self.server).hostname} to NO_PROXY, or check the proxy",
            )
        fix = "check the address, that the server runs, and any firewall or load balancer in between"
        return Unreachable(f"{self.server} does not answer: {reason}", code="Unreachable", fix=fix)


def _tls_context(access: Access) -> ssl.SSLContext:
    """Verifies as Go does. Python 3.13's strict profile would refuse CAs that every Kubernetes component accepts."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if access.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif access.ca:
            context.load_verify_locations(cadata=access.ca.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
        if access.certificate:
            # OpenSSL wants a path. This one is in memory, so even a killed run leaves no key behind.
            with os.fdopen(_memory_file(), "wb", buffering=0) as file:
                file.write(access.certificate + b"\n" + access.key)
                context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password=lambda: b"")
    except ssl.SSLError as error:
        cause = f"the certificates or the key for {access.server} cannot be used: {error.reason or error}"
        raise InputError(Problem(code="InvalidKubeconfig", cause=cause, fix="check that they are PEM")) from None
    return context


def _memory_file() -> int:
    """A Python that was built for an old glibc, as conda's is, has no `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"client", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _proxy_headers(proxy: str | None) -> dict[str, str] | None:
    from urllib.parse import unquote

    from urllib3 import make_headers

    credentials = urlsplit(proxy or "").netloc.rpartition("@")[0]
    return make_headers(proxy_basic_auth=unquote(credentials)) if credentials else None


def _clock_offset(date: str | None) -> float | None:
    try:
        return time.time() - parsedate_to_datetime(date or "").timestamp()
    except ValueError:
        return None
