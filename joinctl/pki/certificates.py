"""The control plane's certificates: which there are, and the files that each still needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from cryptography.x509.oid import ExtendedKeyUsageOID

from joinctl.errors import PreflightError, Problem, Source
from joinctl.machine import ControlPlane, split_endpoint
from joinctl.networks import api_service_address
from joinctl.pki import checks, keys, signing
from joinctl.wants import File, Reader

T = TypeVar("T")
SERVER, CLIENT = ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH


def _api_server_names(cp: ControlPlane) -> list[str]:
    cluster, service = cp.cluster, "kubernetes.default.svc"
    names = [cp.name, "kubernetes", "kubernetes.default", service, f"{service}.{cluster.networking.dns_domain}"]
    endpoint = [split_endpoint(cluster.control_plane_endpoint)[0]] if cluster.control_plane_endpoint else []
    return [*names, api_service_address(cluster), cp.address, *endpoint, *cluster.api_server.cert_sans]


def _etcd_names(cp: ControlPlane, *, peer: bool = False) -> list[str]:
    local = cp.cluster.etcd.stacked
    extra = () if local is None else local.peer_cert_sans if peer else local.server_cert_sans
    return [cp.name, "localhost", cp.address, "127.0.0.1", "::1", *extra]


@dataclass(frozen=True, kw_only=True)
class Spec:
    stem: str
    help: str
    issuer: str | None = None  # None for a CA.
    etcd: bool = False  # Needed only with stacked etcd.
    common_name: str = ""  # Empty for the node's name.
    organization: str = ""
    usages: tuple[x509.ObjectIdentifier, ...] = (CLIENT,)
    names: Callable[[ControlPlane], list[str]] = lambda _: []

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
        names=_api_server_names,
    ),
    Spec(
        stem="apiserver-kubelet-client",
        help="Make the certificate with which the API server calls kubelets",
        issuer="ca",
        common_name="kube-apiserver-kubelet-client",
        organization="kubeadm:cluster-admins",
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
        names=_etcd_names,
    ),
    Spec(
        stem="etcd/peer",
        help="Make the certificate with which etcd members call each other",
        issuer="etcd-ca",
        etcd=True,
        usages=(SERVER, CLIENT),
        names=lambda cp: _etcd_names(cp, peer=True),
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


def ensure(name: str, cp: ControlPlane, read: Reader) -> list[File]:
    """What is still to be written for one certificate. Nothing that exists is ever replaced.

    The key comes first: a CA's certificate without its key would pass for an external CA after a kill between the two.
    """
    spec, cluster = CATALOG[name], cp.cluster
    certificate_path, key_path = spec.paths(cp)
    if read(certificate_path) is not None:
        if spec.issuer is None:
            authority(name, cp, read)
        else:
            _check_leaf(spec, spec.issuer, cp, read)
        return []
    issuer = signer(spec.issuer, cp, read, needed_for=certificate_path) if spec.issuer else None
    key, files = _key(key_path, cp, read)
    if issuer is None:
        certificate = signing.self_signed(key, spec.common_name, cluster.ca_certificate_validity_period)
    else:
        subject = keys.subject(spec.common_name or cp.name, spec.organization)
        seconds = cluster.certificate_validity_period
        certificate = signing.issue(key, subject, issuer, usages=spec.usages, names=spec.names(cp), seconds=seconds)
    return [*files, File(path=certificate_path, content=keys.certificate_pem(certificate), mode=0o644, opaque=True)]


def ensure_service_account(cp: ControlPlane, read: Reader) -> list[File]:
    key_path, public_path = (Path(cp.cluster.certificates_dir, name) for name in ("sa.key", "sa.pub"))
    held = read(public_path)
    if held is not None and read(key_path) is None:
        raise _invalid(public_path, [f"has no {key_path.name} beside it"], "restore the key, or remove this file")
    key, files = _key(key_path, cp, read)
    public = keys.public_pem(key.public_key())
    if held is None:
        return [*files, File(path=public_path, content=public, opaque=True)]
    if public not in _public_keys(held):
        raise _invalid(public_path, [f"does not match {key_path.name}"], "restore the pair, or remove this file")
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
    certificate, key = trusted(ca, cp, read)[0], _load(key_path, keys.load_key, read)
    objections = list(checks.dates(certificate))
    if not checks.is_ca(certificate):
        objections.append("is not a CA's certificate")
    if key and not keys.belong_together(key, certificate):
        objections.append(f"does not match {key_path.name}")
    if objections:
        raise _invalid(certificate_path, objections, "put the cluster's CA here, or run `joinctl reset` to start anew")
    return signing.Authority(certificate=certificate, key=key)


def signer(ca: str, cp: ControlPlane, read: Reader, *, needed_for: Path) -> signing.Authority:
    found = authority(ca, cp, read)
    if found.key is None:
        key_path = CATALOG[ca].paths(cp)[1]
        cause = f"{needed_for} does not exist, and cannot be made without {key_path}"
        fix = "with an external CA, put every certificate and kubeconfig in place first; otherwise restore the CA's key"
        raise PreflightError(Problem(code="ExternalCAIncomplete", cause=cause, fix=fix))
    return found


def _check_leaf(spec: Spec, ca: str, cp: ControlPlane, read: Reader) -> None:
    certificate_path, key_path = spec.paths(cp)
    chain = _load(certificate_path, keys.load_certificates, read) or []
    key = _load(key_path, keys.load_key, read)
    objections = [*checks.dates(chain[0]), *checks.names(chain[0], spec.names(cp))]
    if not checks.descends(chain, trusted(ca, cp, read)):
        objections.append(f"was not issued by {CATALOG[ca].paths(cp)[0]}")
    if key is None:
        objections.append(f"has no {key_path.name} beside it")
    elif not keys.belong_together(key, chain[0]):
        objections.append(f"does not match {key_path.name}")
    if objections:
        external = is_external(cp, read, ca)
        fix = "have the external CA issue a new one" if external else "remove it, and a new one will be made"
        raise _invalid(certificate_path, objections, fix)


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
        raise _invalid(path, [f"is {error}"], "restore the file, or remove it") from None


def _invalid(path: Path, objections: Iterable[str], fix: str) -> PreflightError:
    source = Source(str(path))
    return PreflightError(
        *(Problem(code="InvalidCertificate", cause=f"it {each}", fix=fix, source=source) for each in objections)
    )
