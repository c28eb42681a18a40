"""How a joining machine comes to trust its cluster: a token and a pin, or a kubeconfig from a file or a URL."""

import hmac
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from joinctl.cluster.api import Api, Forbidden, Unauthorized, path
from joinctl.cluster.transport import Transport, Unreachable
from joinctl.cluster.urls import split_url, without_login
from joinctl.config import kubeconfig
from joinctl.config.control_plane import https_url, split_endpoint
from joinctl.config.kubeconfig import Access
from joinctl.config.model import TokenDiscovery
from joinctl.engine import events, files
from joinctl.engine.waiting import NotYet, pause, until
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem, Source, TrustError
from joinctl.host import deadlines
from joinctl.objects import tokens
from joinctl.pki import keys

T = TypeVar("T")
CLUSTER_INFO = path("ConfigMap", "cluster-info", "kube-public")
NEW_TOKEN = "on a control plane, run `joinctl token create --print-join-command`"
_UNKNOWN_TOKEN_SECONDS = 30


@dataclass(frozen=True, kw_only=True)
class Patience:
    seconds: float = 300
    for_token: bool = False  # Whether a token that the cluster does not know may yet appear.
    before_waiting: Callable[[], None] = lambda: None
    check_clock: Callable[[float], None] = lambda _offset: None

    def wait(self, probe: Callable[[], T]) -> T:
        try:
            return probe()
        except NotYet as reason:
            events.progress(f"waiting: {reason}")
            rest = min(reason.retry_after, self.seconds)
        self.before_waiting()
        pause(rest)
        return until(probe, timeout=self.seconds - rest, interval=0.5)


def endpoint_url(endpoint: str) -> str:
    host, port = split_endpoint(endpoint.removeprefix("https://"))
    return https_url(host, port or 443)


def by_token(settings: TokenDiscovery, patience: Patience) -> Access:
    """Nothing secret is sent. The token's signature and the pin vouch for what an unverified server says."""
    server = endpoint_url(settings.api_server_endpoint)
    data = _signed_cluster_info(server, settings.token, patience)
    content, token_id = str(data.get("kubeconfig", "")), settings.token.partition(".")[0]
    signature = str(data[f"jws-kubeconfig-{token_id}"])
    if not hmac.compare_digest(signature.encode(), tokens.signature(settings.token, content).encode()):
        cause = f"the cluster knows token {token_id}, but with another secret: its signature does not match"
        raise TrustError(Problem(code="WrongToken", cause=cause, fix=f"check the part after the dot, or {NEW_TOKEN}"))
    access = _published(content)
    if settings.ca_cert_hashes:
        _check_pins(access.ca, settings.ca_cert_hashes, server)
        verified = Api(Access(server=server, ca=access.ca))
        again = patience.wait(lambda: verified.once("GET", CLUSTER_INFO)) or {}
        if again.get("data", {}).get("kubeconfig") != content:
            cause = f"{server} gave another cluster-info once its certificate was verified"
            fix = "something may be intercepting this machine's traffic; find out before trying again"
            raise TrustError(Problem(code="ClusterInfoChanged", cause=cause, fix=fix))
    return access


@contextmanager
def naming_cluster_info(given: str) -> Iterator[None]:
    """Says where a failing server's address came from, if cluster-info put it in place of the `given` one."""

    def named(problem: Problem) -> Problem:
        cause = f"{problem.cause}; ConfigMap kube-public/cluster-info gives that address, not {given}"
        fix = "if it is out of date, correct it with `kubectl -n kube-public edit configmap cluster-info`"
        return replace(problem, cause=cause, fix=f"{fix}; otherwise {problem.fix}" if problem.fix else fix)

    try:
        yield
    except Unreachable as reason:
        if given:
            reason.problem = named(reason.problem)
            reason.args = (reason.problem.cause,)
        raise
    except TrustError as error:
        if not given or isinstance(error, Forbidden | Unauthorized):
            raise
        raise TrustError(*map(named, error.problems)) from None


def read_file(location: str, patience: Patience) -> Access:
    if "://" not in location:
        data = files.read(Path(location))
        if data is None:
            fix = "check --discovery-file"
            raise InputError(Problem(code="InvalidKubeconfig", cause="no such file", fix=fix, source=Source(location)))
        return kubeconfig.parse(data, location, files.read)
    return kubeconfig.parse(patience.wait(lambda: _download(location)), _shown(location), files.read)


def by_file(location: str, patience: Patience) -> Access:
    """The file's server and credentials, with the cluster's current CA bundle if they may read it."""
    access = read_file(location, patience)
    if not access.ca or not access.server.startswith("https://"):
        cause, fix = "it gives no HTTPS server with a certificate authority", "add certificate-authority-data"
        raise InputError(Problem(code="InvalidKubeconfig", cause=cause, fix=fix, source=Source(_shown(location))))
    api = Api(replace(access, insecure=False))
    try:
        published = patience.wait(lambda: api.once("GET", CLUSTER_INFO))
    except (Forbidden, Unauthorized):
        published = None
    content = (published or {}).get("data", {}).get("kubeconfig")
    return replace(api.access, ca=_published(content).ca if content else access.ca)


def current_authorities(api: Api) -> bytes:
    """The kubeconfig's CAs. One that was copied in mid-rotation also has a CA that the cluster has dropped since."""
    held, published = keys.load_certificates(api.access.ca), list[str]()
    with suppress(TrustError):
        if held[1:] and (info := api.get(CLUSTER_INFO)):
            published += pins_of(_published(info["data"]["kubeconfig"]).ca)
    return b"".join(keys.certificate_pem(each) for each in held if keys.pin(each) in published) or api.access.ca


def pins_of(ca: bytes) -> list[str]:
    try:
        return [keys.pin(certificate) for certificate in keys.load_certificates(ca)]
    except ValueError:
        return []


def _shown(location: str) -> str:
    """Without a URL's password, or its query, which may hold a signature."""
    return without_login(location)[0].partition("?")[0] if "://" in location else location


def _download(url: str) -> bytes:
    if not url.lower().startswith("https://"):
        cause, source = "a discovery file can only be fetched over HTTPS", Source("--discovery-file")
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix="use https://, or a local file", source=source))
    server, target = split_url(url)
    response = Transport(Access(server=server)).request("GET", target)
    if response.status != 200:
        cause = f"{_shown(url)} answered with status {response.status}"
        response.raise_if_busy(cause, "check the server that holds the discovery file")
        raise InputError(Problem(code="InvalidKubeconfig", cause=cause, fix="check --discovery-file"))
    return response.body


def _signed_cluster_info(server: str, token: str, patience: Patience) -> Json:
    transport = Transport(Access(server=server, insecure=True))
    token_id = token.partition(".")[0]
    unknown_since: list[float] = []

    def probe() -> Json:
        response = transport.request("GET", CLUSTER_INFO)
        if response.status == 429:
            response.raise_if_busy(f"{server} is too busy: {response.message}", "join fewer machines at once")
        found = response.json() if response.status == 200 else None
        if not isinstance(found, dict) or not isinstance(data := found.get("data"), dict):
            fix = "check the address; where anonymous requests are off, use --discovery-file"
            raise NotYet(f"{server} does not publish cluster-info: {response.message}", code="NoClusterInfo", fix=fix)
        if response.clock_offset is not None:
            patience.check_clock(response.clock_offset)
        if f"jws-kubeconfig-{token_id}" in data:
            return data
        # The signature of a new token takes a moment to appear, so its absence is not final at once.
        cause = f"the cluster does not know token {token_id}: it has expired, or was never created"
        unknown_since.append(time.monotonic())
        if not patience.for_token and unknown_since[-1] - unknown_since[0] >= deadlines.api(_UNKNOWN_TOKEN_SECONDS):
            raise TrustError(Problem(code="UnknownToken", cause=cause, fix=NEW_TOKEN))
        raise NotYet(cause, code="UnknownToken", fix=NEW_TOKEN)

    return patience.wait(probe)


def _published(content: str) -> Access:
    """What the cluster says of itself gives a server and a CA. It can name no local file and no program."""
    access = kubeconfig.parse(content, "ConfigMap kube-public/cluster-info", lambda _path: None)
    if not access.server.startswith("https://") or not pins_of(access.ca):
        cause, fix = "cluster-info gives no HTTPS server with a CA", "run `joinctl init phase bootstrap-token` again"
        raise TrustError(Problem(code="NoClusterInfo", cause=cause, fix=fix))
    return Access(server=access.server, ca=access.ca, server_name=access.server_name)


def _check_pins(ca: bytes, pins: Sequence[str], server: str) -> None:
    found = pins_of(ca)
    if not {pin.lower() for pin in pins} & set(found):
        cause = f"the CA of {server} matches no given pin; it presents {', '.join(found)}"
        fix = f"do not copy that value: it may be another cluster's. For the right one, {NEW_TOKEN}"
        raise TrustError(Problem(code="WrongPin", cause=cause, fix=fix))
