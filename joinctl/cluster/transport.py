"""HTTPS with JSON bodies, on the Kubernetes client's REST layer."""

import json
import os
import ssl
import time
import warnings
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from joinctl import __version__
from joinctl.cluster import plugins
from joinctl.cluster.deferred import defer
from joinctl.cluster.tls import Trust
from joinctl.cluster.urls import PROXY_SCHEMES, basic_auth, split_url, without_login
from joinctl.config.kubeconfig import Access
from joinctl.engine import events
from joinctl.engine.waiting import NotYet
from joinctl.errors import InputError, Problem, TrustError
from joinctl.host import deadlines
from joinctl.host.proxies import proxy_for

_CONNECT_SECONDS = 3
_REDIRECTS, _MOST_REDIRECTS = (301, 302, 303, 307, 308), 10


class Unreachable(NotYet):
    """No answer, or one that says to come back later."""


@dataclass(frozen=True, kw_only=True)
class Response:
    status: int
    body: bytes
    clock_offset: float | None  # How far this machine's clock is ahead of the server's.
    retry_after: float = 0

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

    def raise_if_busy(self, cause: str, fix: str) -> None:
        if self.status == 429 or self.status >= 500:
            busy = Unreachable(cause, code="Unreachable", fix=fix)
            busy.retry_after = self.retry_after
            raise busy


class Transport:
    """Connections to one server. Each request is tried once; callers retry Unreachable under their own deadline."""

    def __init__(self, access: Access, *, direct: bool = False) -> None:
        """`direct` ignores the proxy variables, for a server on this machine."""
        # Imported here, so that commands that need no cluster do not pay for it.
        defer("kubernetes")
        defer("kubernetes.utils")
        from kubernetes.client.configuration import Configuration
        from kubernetes.client.rest import RESTClientObject

        self.server, login = without_login(access.server)
        self._access = access = plugins.resolved(replace(access, server=self.server))
        self._direct = direct
        self._headers = {"User-Agent": f"joinctl/{__version__}", "Accept": "application/json, */*"}
        if access.token:
            events.keep_secret(access.token)
            self._headers["Authorization"] = f"Bearer {access.token}"
        elif login:
            self._headers["Authorization"] = basic_auth(login)
        chosen = None if direct else access.proxy or proxy_for(self.server, os.environ)
        self._proxy, proxy_login = without_login(chosen, PROXY_SCHEMES) if chosen else ("", "")
        socks = self._proxy.startswith("socks")
        settings = Configuration(host=self.server)
        settings.proxy = self._proxy.replace("socks5:", "socks5h:")  # In Go, the proxy always resolves the name.
        settings.no_proxy = ""
        settings.proxy_headers = {"Proxy-Authorization": basic_auth(proxy_login)} if proxy_login and not socks else None
        settings.verify_ssl = not access.insecure
        settings.tls_server_name = access.server_name or None
        settings.retries = False
        self._trust = Trust(access)

        @cache
        def client(context: ssl.SSLContext) -> Any:
            made = RESTClientObject(settings)
            made.pool_manager.connection_pool_kw["ssl_context"] = context
            if socks and proxy_login:  # urllib3 would not undo the URL's escapes.
                user, password = map(unquote, proxy_login.partition(":")[::2])
                made.pool_manager.connection_pool_kw["_socks_options"].update(username=user, password=password)
            return made

        self._client = client
        if access.insecure:
            warnings.filterwarnings("ignore", "Unverified HTTPS request")

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        content_type: str = "application/json",
        timeout: float = 10,
        accept: str = "",
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """A GET follows redirects."""
        transport, target = self, self.server + path
        for _ in range(_MOST_REDIRECTS + 1):
            sent = transport._headers | ({} if body is None else {"Content-Type": content_type})
            sent |= {**({"Accept": accept} if accept else {}), **(headers or {})}
            with transport._explained():
                answer = transport._send(method, target, sent, body, timeout)
                data = answer.read()
            if method != "GET" or answer.status not in _REDIRECTS or not (location := answer.getheader("Location")):
                return _response(answer, data)
            transport, target = transport._redirected(target, location)
        raise _bad_redirect(f"{self.server} redirects more than {_MOST_REDIRECTS} times")

    def lines(self, path: str, *, timeout: float) -> Generator[Response, None, None]:
        """A streamed answer, line by line as it arrives."""
        with self._explained():
            answer = self._send("GET", self.server + path, self._headers, None, timeout)
            with closing(answer.response):
                for line in answer.response if answer.status == 200 else [answer.read()]:
                    yield _response(answer, line)

    def _redirected(self, url: str, location: str) -> tuple["Transport", str]:
        """Another server is held to the same CA, and is given no credentials but those in its own URL."""
        try:
            server, path = split_url(urljoin(url, location))
        except (InputError, ValueError):
            raise _bad_redirect(f"{self.server} redirects to something that is no HTTPS URL") from None
        if server == split_url(url)[0]:
            return self, server + path
        if url.startswith("https:") and not server.startswith("https:"):
            raise _bad_redirect(f"{self.server} redirects to {without_login(server)[0]}, which is not HTTPS")
        anonymous = Access(server=server, ca=self._access.ca, insecure=self._access.insecure, proxy=self._access.proxy)
        other = Transport(anonymous, direct=self._direct)
        return other, other.server + path

    def _send(self, method: str, url: str, headers: dict[str, str], body: Any, timeout: float) -> Any:
        limits = (deadlines.api(min(_CONNECT_SECONDS, timeout)), deadlines.api(timeout))

        def send(context: ssl.SSLContext) -> Any:
            with _unwrapped():
                return self._client(context).request(method, url, headers, body, _request_timeout=limits)

        return self._trust.attempt(send)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with _unwrapped():
                yield
        except OSError as error:
            raise self._explain(error) from None

    def _explain(self, error: OSError) -> Exception:
        reason = error.strerror or str(error) or type(error).__name__
        if self._proxy:
            return Unreachable(
                f"{self.server} does not answer through the proxy {self._proxy}: {reason}",
                code="ProxyInTheWay",
                fix=f"add {urlsplit(self.server).hostname} to NO_PROXY, or check the proxy",
            )
        fix = "check the address, that the server runs, and any firewall or load balancer in between"
        return Unreachable(f"{self.server} does not answer: {reason}", code="Unreachable", fix=fix)


@contextmanager
def _unwrapped() -> Iterator[None]:
    """Raises the OSError that the two libraries have wrapped in their own."""
    from kubernetes.client.exceptions import ApiException
    from urllib3.exceptions import HTTPError

    try:
        yield
    except (ApiException, HTTPError) as outer:
        error: BaseException = outer
        while (inner := error.__cause__ or error.__context__) and not isinstance(error, OSError):
            error = inner
        raise (error if isinstance(error, OSError) else OSError(str(error))) from None
    except ValueError:  # Its text may quote a credential.
        raise OSError("a header of the request or of its answer is malformed") from None


def _response(answer: Any, body: bytes) -> Response:
    offset, rest = _clock_offset(answer.getheader("Date")), _retry_after(answer.getheader("Retry-After"))
    return Response(status=answer.status, body=body, clock_offset=offset, retry_after=rest)


def _bad_redirect(cause: str) -> TrustError:
    return TrustError(Problem(code="Redirect", cause=cause, fix="give the HTTPS address that serves it in the end"))


def _retry_after(header: str | None) -> float:
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    try:
        return Retry().parse_retry_after(header) if header else 0
    except InvalidHeader:
        return 0


def _clock_offset(date: str | None) -> float | None:
    try:
        return time.time() - parsedate_to_datetime(date or "").timestamp()
    except ValueError:
        return None
