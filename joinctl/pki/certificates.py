"""The control plane's certificates: which there are, and the files that each still needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from cryptography.x509.oid import ExtendedKeyUsageOID

from joinctl.config.control_plane import ControlPlane, split_endpoint
from joinctl.config.model import ClusterConfiguration
from joinctl.config.networks import api_service_address
from joinctl.engine.wants import File, Reader
from joinctl.errors import PreflightError, Problem, Source
from joinctl.pki import checks, keys, signing

T = TypeVar("T")
SERVER, CLIENT = ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH


def _api_server_names(cp: ControlPlane) -> list[str]:
    cluster, service = cp.cluster, "kubernetes.default.svc"
    names = [cp.name, "kubernetes", "kubernetes.default", service, f"{service}.{cluster.networking.dns_domain}"]
    return [*names, api_service_address(cluster), cp.address]


def _api_server_extras(cluster: ClusterConfiguration) -> list[str]:
    endpoint = [split_endpoint(cluster.control_plane_endpoint)[0]] if cluster.control_plane_endpoint else []
    return [*endpoint, *cluster.api_server.cert_sans]


def _etcd_names(cp: ControlPlane) -> list[str]:
    return [cp.name, "localhost", cp.address, "127.0.0.1", "::1"]


@dataclass(frozen=True, kw_only=True)
class Spec:
    stem: str
    help: str
    issuer: str | None = None  # None for a CA.
    etcd: bool = False  # Needed only with stacked etcd.
    common_name: str = ""  # Empty for the node's name.
    organization: Callable[[ControlPlane], str] = lambda _: ""
    usages: tuple[x509.ObjectIdentifier, ...] = (CLIENT,)
    own_names: Callable[[ControlPlane], list[str]] = lambda _: []
    configured: Callable[[ClusterConfiguration], Sequence[str]] = lambda _: ()  # Names that every machine's has.

    def names(self, cp: ControlPlane) -> list[str]:
        return [*self.own_names(cp), *self.configured(cp.cluster)]

    def paths(self, cp: ControlPlane) -> tuple[Path, Path]:
        """The certificate's file and the key's."""
        folder = Path(cp.cluster.certificates_dir)
        return folder / f"{self.stem}.crt", folder / f"{self.stem}.key"


_SPECS = (
    Spec(stem="ca", help="Make the cluster's CA", common_name="kubernetes"),
    Spec(
        stem="apiserver",
        help="Make the API server's serving certificate",
        issuer="ca",
        common_name="kube-apiserver",
        usages=(SERVER,),
        own_names=_api_server_names,
        configured=_api_server_extras,
    ),
    Spec(
        stem="apiserver-kubelet-client",
        help="Make the certificate with which the API server calls kubelets",
        issuer="ca",
        common_name="kube-apiserver-kubelet-client",
        organization=lambda cp: "" if cp.cluster.release.kubelet_client_has_own_role else "kubeadm:cluster-admins",
    ),
    Spec(stem="front-proxy-ca", help="Make the front proxy's CA", common_name="front-proxy-ca"),
    Spec(
        stem="front-proxy-client",
        help="Make the certificate with which the API server calls aggregated APIs",
        issuer="front-proxy-ca",
        common_name="front-proxy-client",
    ),
    Spec(stem="etcd/ca", help="Make etcd's CA", etcd=True, common_name="etcd-ca"),
    Spec(
        stem="etcd/server",
        help="Make etcd's serving certificate",
        issuer="etcd-ca",
        etcd=True,
        usages=(SERVER, CLIENT),
        own_names=_etcd_names,
        configured=lambda cluster: cluster.etcd.stacked.server_cert_sans if cluster.etcd.stacked else (),
    ),
    Spec(
        stem="etcd/peer",
        help="Make the certificate with which etcd members call each other",
        issuer="etcd-ca",
        etcd=True,
        usages=(SERVER, CLIENT),
        own_names=_etcd_names,
        configured=lambda cluster: cluster.etcd.stacked.peer_cert_sans if cluster.etcd.stacked else (),
    ),
    Spec(
        stem="etcd/healthcheck-client",
        help="Make the certificate for checking and managing etcd",
        issuer="etcd-ca",
        etcd=True,
        common_name="kube-etcd-healthcheck-client",
    ),
    Spec(
        stem="apiserver-etcd-client",
        help="Make the certificate with which the API server calls etcd",
        issuer="etcd-ca",
        etcd=True,
        common_name="kube-apiserver-etcd-client",
    ),
)
CATALOG = {spec.stem.replace("/", "-"): spec for spec in _SPECS}


def ensure(name: str, cp: ControlPlane, read: Reader, *, reissue: bool = False) -> list[File]:
    """What is still to be written for one certificate. With `reissue`, one that is out of date or lacks a name gives
    way to a new one, if its CA's key is here. A CA is never replaced.

    The key comes first: a CA's certificate without its key would pass for an external CA after a kill between the two.
    """
    spec = CATALOG[name]
    if read(spec.paths(cp)[0]) is not None:
        if spec.issuer is None:
            authority(name, cp, read)
            return []
        if _serves(spec, spec.issuer, cp, read, reissue=reissue):
            return []
    return reissued(name, cp, read)


def reissued(name: str, cp: ControlPlane, read: Reader, *, also: Sequence[str] = ()) -> list[File]:
    """A new certificate, for the key that is there if there is one. `also` are names beyond the configured ones."""
    spec, cluster = CATALOG[name], cp.cluster
    certificate_path, key_path = spec.paths(cp)
    issuer = signer(spec.issuer, cp, read, needed_for=certificate_path) if spec.issuer else None
    key, files = _key(key_path, cp, read)
    if spec.issuer is None or issuer is None:
        pem = keys.certificate_pem(signing.self_signed(key, spec.common_name, cluster.ca_certificate_validity_period))
    else:
        subject = keys.subject(spec.common_name or cp.name, spec.organization(cp))
        seconds, old = cluster.certificate_validity_period, keys.certificates_in(read(certificate_path))
        names, first = [*spec.names(cp), *also], next(iter(old), None)
        certificate = signing.issue(
            key, subject, issuer, usages=spec.usages, names=names, seconds=seconds, replaces=first
        )
        pem = with_chain(certificate, old[1:], trusted(spec.issuer, cp, read))
    return [*files, File(path=certificate_path, content=pem, mode=0o644, opaque=True)]


def with_chain(new: x509.Certificate, chain: Sequence[x509.Certificate], ca: Sequence[x509.Certificate]) -> bytes:
    """`new` as PEM, followed by the `chain` that followed the old certificate, for clients that trust only the root.

    If the CA has been replaced since, the chain is made anew from `ca`, which is all that the CA's file holds.
    """
    if chain and not checks.issuers_of(new, chain):
        chain = [each for each in checks.issuers_of(new, [*ca, *chain]) if each.subject != each.issuer]
    return b"".join(map(keys.certificate_pem, [new, *chain]))


def ensure_service_account(cp: ControlPlane, read: Reader) -> list[File]:
    key_path, public_path = (Path(cp.cluster.certificates_dir, name) for name in ("sa.key", "sa.pub"))
    held = read(public_path)
    if held is not None and read(key_path) is None:
        raise invalid(public_path, [f"has no {key_path.name} beside it"], "restore the key, or remove this file")
    key, files = _key(key_path, cp, read)
    public = keys.public_pem(key.public_key())
    if held is None:
        return [*files, File(path=public_path, content=public, opaque=True)]
    if public not in _public_keys(held):
        raise invalid(public_path, [f"does not match {key_path.name}"], "restore the pair, or remove this file")
    return []


def is_external(cp: ControlPlane, read: Reader, ca: str = "ca") -> bool:
    certificate_path, key_path = CATALOG[ca].paths(cp)
    return read(certificate_path) is not None and read(key_path) is None


def trusted(ca: str, cp: ControlPlane, read: Reader) -> list[x509.Certificate]:
    """All that a CA's file holds. The first one signs; others are its parents, or an older CA during a rotation."""
    path = CATALOG[ca].paths(cp)[0]
    bundle = _load(path, keys.load_certificates, read)
    if bundle is None:
        fix = f"run the phase that provides it: certs/{ca} on init, control-plane-prepare/download-certs on join"
        raise PreflightError(Problem(code="MissingCA", cause=f"{path} does not exist", fix=fix))
    return bundle


def authority(ca: str, cp: ControlPlane, read: Reader) -> signing.Authority:
    certificate_path, key_path = CATALOG[ca].paths(cp)
    (certificate, *others), key = trusted(ca, cp, read), _load(key_path, keys.load_key, read)
    objections = list(checks.dates(certificate))
    if not checks.is_ca(certificate):
        objections.append("is not a CA's certificate")
    if key and not keys.belong_together(key, certificate):
        objections.append(f"does not match {key_path.name}")
    if objections:
        fix = "put a valid CA of the cluster here; only to give up the cluster, run `joinctl reset`"
        if checks.has_expired(certificate):
            fix = f"check this machine's clock; if it is right, {f'run `joinctl certs renew {ca}`' if key else fix}"
        raise invalid(certificate_path, objections, fix)
    return signing.Authority(certificate=certificate, key=key, others=tuple(others))


def signer(ca: str, cp: ControlPlane, read: Reader, *, needed_for: Path | str) -> signing.Authority:
    found = authority(ca, cp, read)
    if found.key is None:
        key_path = CATALOG[ca].paths(cp)[1]
        cause = f"{needed_for} is missing or has to change, and cannot be made without {key_path}"
        fix = "with an external CA, put every certificate and kubeconfig in place first; otherwise restore the CA's key"
        raise PreflightError(Problem(code="ExternalCAIncomplete", cause=cause, fix=fix))
    return found


def _serves(spec: Spec, ca: str, cp: ControlPlane, read: Reader, *, reissue: bool) -> bool:
    """False if it is to be issued again. Raises for any other fault."""
    certificate_path, key_path = spec.paths(cp)
    chain = _load(certificate_path, keys.load_certificates, read) or []
    key = _load(key_path, keys.load_key, read)
    stale, external = [*checks.dates(chain[0]), *checks.names(chain[0], spec.names(cp))], is_external(cp, read, ca)
    objections = [] if reissue and not external else list(stale)
    if not checks.descends(chain, trusted(ca, cp, read)):
        objections.append(f"was not issued by {CATALOG[ca].paths(cp)[0]}")
    if key is None:
        objections.append(f"has no {key_path.name} beside it")
    elif not keys.belong_together(key, chain[0]):
        objections.append(f"does not match {key_path.name}")
    if objections:
        name = spec.stem.replace("/", "-") if objections == list(checks.dates(chain[0])) else ""
        raise invalid(certificate_path, objections, advice(name, external=external))
    return not stale


def _key(path: Path, cp: ControlPlane, read: Reader) -> tuple[keys.Key, list[File]]:
    if key := _load(path, keys.load_key, read):
        return key, []
    key = keys.new_key(signing.algorithm(cp.cluster))
    return key, [File(path=path, content=keys.key_pem(key), opaque=True)]


def _public_keys(bundle: bytes) -> Iterable[bytes]:
    """The API server takes several keys in one file, in any of these forms, which is how they are rotated."""
    for block in bundle.split(b"-----BEGIN")[1:]:
        pem = b"-----BEGIN" + block
        try:
            if block.startswith(b" CERTIFICATE"):
                yield keys.public_pem(keys.load_certificates(pem)[0].public_key())
            elif b"PRIVATE KEY" in block:
                yield keys.public_pem(keys.load_key(pem).public_key())
            else:
                yield keys.public_pem(load_pem_public_key(pem))
        except (ValueError, UnsupportedAlgorithm):
            continue


def _load(path: Path, parse: Callable[[bytes], T], read: Reader) -> T | None:
    data = read(path)
    try:
        return None if data is None else parse(data)
    except ValueError as error:
        raise invalid(path, [f"is {error}"], "restore the file, or remove it") from None


def advice(expired: str, *, external: bool) -> str:
    """`expired` is the certificate's name, if a renewal is all that it needs."""
    if external:
        return "have the external CA issue a new one"
    return f"run `joinctl certs renew {expired} --no-restart`" if expired else "remove it, and a new one will be made"


def invalid(path: Path, objections: Iterable[str], fix: str) -> PreflightError:
    clock = "check this machine's clock, for example with `timedatectl`, and that of the machine that issued it"
    fixes = {each: clock if each.startswith(checks.EARLY) else fix for each in objections}
    source = Source(str(path))
    return PreflightError(
        *(Problem(code="InvalidCertificate", cause=f"it {each}", fix=fix, source=source) for each, fix in fixes.items())
    )
