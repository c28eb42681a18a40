"""Which certificates a renewal replaces, and their new files, on a node and on a control plane without an agent."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509

from joinctl.change.model import Request
from joinctl.change.observed import Observed
from joinctl.config.control_plane import ControlPlane, https_url
from joinctl.engine.wants import File, Json, Reader
from joinctl.errors import Problem, Source
from joinctl.manifests import health
from joinctl.pki import certificates, checks, renewal, signing
from joinctl.pki.renewal import KUBELET_CONF, Held


@dataclass(frozen=True, kw_only=True)
class RenewalRequest(Request):
    name: str  # Or `all`.
    restart: bool = True
    within: float | None = None  # Seconds.
    folder: Path | None = None
    has_kubeconfig: bool = False
    token: str = ""
    pins: tuple[str, ...] = ()  # Of a CA that this node has missed.


def asked_for(request: RenewalRequest, cp: ControlPlane, read: Reader, begun: Collection[str]) -> list[Held]:
    """Also those that a killed run had `begun` to replace: one of them may be a certificate without its key."""
    if request.name == "all":
        return renewal.leaves(cp, read)
    missing = Held(name=request.name, path=Path(), ca="", certificate=None, external=False)
    others = [each for each in (renewal.leaves(cp, read) if begun else []) if each.name != request.name]
    named = renewal.leaves(cp, read, [request.name]) or [missing]
    return [*named, *(each for each in others if str(each.path) in begun)]


class Due:
    """What is to become of each of `held`. A certificate that is not valid yet is due, like one that ends soon."""

    def __init__(
        self, request: RenewalRequest, held: Sequence[Held], begun: Collection[str], observed: Observed
    ) -> None:
        self._request, self._held, self._observed, self._now = request, held, observed, observed.now
        self.outcomes = {each.name: self._outcome(each, str(each.path) in begun) for each in held}
        self.leaves = [each for each in held if each.name != KUBELET_CONF and self.outcomes[each.name] == "renewed"]
        self.kubelet = self.outcomes.get(KUBELET_CONF) == "renewed"
        self.is_repair = any(each.certificate and checks.is_out_of_date(each.certificate) for each in self.leaves)
        wants_server = request.restart and request.name in ("all", "apiserver")
        self.loopback = observed.ask.loopback_certificate() if wants_server else None

    def restarts_api_server(self, cp: ControlPlane) -> bool:
        """Whether its loopback certificate is due, or would end before the serving certificate that is made now."""
        is_renewed = self._request.within is None or self.outcomes.get("apiserver") == "renewed"
        seconds = max(self._request.within or 0, cp.cluster.certificate_validity_period * is_renewed)
        return bool(self.loopback and _ends_within(self.loopback, seconds, self._now))

    def files(self, cp: ControlPlane, read: Reader, *, guessed: bool) -> dict[str, list[File]]:
        """By name. Every new certificate is made before the first is written, so that a CA's fault changes nothing."""
        return {each.name: renewal.renewed(each, cp, read, guessed=guessed) for each in self.leaves}

    def clock_problems(self) -> Iterator[Problem]:
        """Certificates are not due because of this machine's clock alone, if an API server's says otherwise."""
        if (within := self._request.within) is None:
            return
        held = [each.certificate for each in self._held if self.outcomes[each.name] == "renewed"]
        due = [each for each in (*held, self.loopback) if each and _ends_within(each, within, self._now)]
        for server, offset in self._observed.ask.clock_offsets(self._servers()).items() if due else ():
            skew = timedelta(seconds=offset or 0)
            if abs(skew) > signing.BACKDATE and not any(_ends_within(each, within, self._now - skew) for each in due):
                cause = (
                    f"this machine's clock says {self._now:%Y-%m-%d %H:%M} UTC, but the API server at {server} "
                    f"says {self._now - skew:%Y-%m-%d %H:%M}, and by that no certificate is due"
                )
                fix = "synchronise the clocks with NTP; if this machine's is right, run `joinctl certs renew all`"
                yield Problem(code="ClockSkew", cause=cause, fix=fix)
                return

    def warnings(self, cp: ControlPlane, read: Reader) -> Iterator[Problem]:
        for ca in sorted({each.ca for each in self.leaves}):
            end = certificates.trusted(ca, cp, read)[0].not_valid_after_utc
            if (end - self._now).total_seconds() < cp.cluster.certificate_validity_period:
                cause = f"the CA {ca} expires on {end:%Y-%m-%d %H:%M} UTC, and the new certificates stop working then"
                yield Problem(
                    code="CertificateExpiring", cause=cause, fix=f"run `joinctl certs renew {ca}`", warning=True
                )
        for each in self._held if self._request.within is not None else ():
            if self.outcomes[each.name] == "external":
                cause, fix = "it is due, and its CA's key is not here", "have the external CA issue a new one"
                source = Source(str(each.path))
                yield Problem(code="CertificateExpiring", cause=cause, fix=fix, source=source, warning=True)

    def as_json(self) -> Json:
        return {"certificates": [{"name": name, "outcome": text} for name, text in self.outcomes.items()]}

    def as_text(self, *, dry_run: bool) -> str:
        words = {"notDue": "not due", "external": "left to its external CA"}
        words |= {"renewed": "would be renewed"} if dry_run else {}
        return "\n".join(f"{name}: {words.get(text, text)}" for name, text in self.outcomes.items())

    def _outcome(self, held: Held, is_begun: bool) -> str:
        within = self._request.within
        if held.certificate is None:
            return "missing"
        if within is not None and not is_begun and not _ends_within(held.certificate, within, self._now):
            return "notDue"
        return "external" if held.external and held.name != KUBELET_CONF else "renewed"

    def _servers(self) -> tuple[str, ...]:
        """This machine's, the cluster's endpoint, and those beside the other etcd members."""
        installed, pod = self._observed.installed, self._observed.installed.pods.get("kube-apiserver")
        own = [f"https://{urlsplit(health.url(pod)).netloc}"] if pod else []
        named = [installed.kubeconfigs[name].server for name in ("admin", "kubelet") if name in installed.kubeconfigs]
        peers = [urlsplit(url).hostname or "" for url in (installed.etcd.others() if installed.etcd else [])]
        return tuple(dict.fromkeys([*own, *named, *(https_url(host, installed.endpoint.bind_port) for host in peers)]))


def _ends_within(certificate: x509.Certificate, seconds: float, now: datetime) -> bool:
    """Or has not started."""
    return now < certificate.not_valid_before_utc or (certificate.not_valid_after_utc - now).total_seconds() <= seconds
