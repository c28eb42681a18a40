"""The certificates that can be renewed, each in a file of its own or in a kubeconfig, under kubeadm's names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from cryptography import x509

from joinctl import documents
from joinctl.config import kubeconfig
from joinctl.config.control_plane import ControlPlane
from joinctl.engine.wants import File, Json, Reader
from joinctl.errors import InputError, PreflightError
from joinctl.pki import certificates, contexts, keys, signing
from joinctl.pki.certificates import CATALOG

KUBELET_CONF = "kubelet.conf"
# The components that read their kubeconfig only as they start. etcd and the API server read their files again.
RESTARTED = {"controller-manager.conf": "kube-controller-manager", "scheduler.conf": "kube-scheduler"}
ADMINS = ("admin.conf", "super-admin.conf")
NAMES = tuple(sorted([*ADMINS, *RESTARTED, *(name for name, spec in CATALOG.items() if spec.issuer)]))


@dataclass(frozen=True, kw_only=True)
class Held:
    name: str
    path: Path
    ca: str  # Empty for a CA.
    certificate: x509.Certificate | None  # None if it is missing.
    external: bool  # Its CA's key is kept elsewhere.
    chain: tuple[x509.Certificate, ...] = ()  # The CAs that follow it in its file.

    @property
    def component(self) -> str:
        """The one that reads it. Those that only people and joinctl use go with the server that they are for."""
        return RESTARTED.get(self.name) or ("etcd" if self.name.startswith("etcd-") else "kube-apiserver")


def leaves(cp: ControlPlane, read: Reader, names: Sequence[str] = NAMES) -> list[Held]:
    """An external etcd's are not the cluster's to renew."""
    return [held(name, cp, read) for name in names if name not in CATALOG or _is_used(name, cp)]


def authorities(cp: ControlPlane, read: Reader) -> list[Held]:
    return [held(name, cp, read) for name in sorted(CATALOG) if not CATALOG[name].issuer and _is_used(name, cp)]


def held(name: str, cp: ControlPlane, read: Reader) -> Held:
    spec = CATALOG.get(name)
    path, ca = (spec.paths(cp)[0], spec.issuer or "") if spec else (cp.layout.kubernetes / name, "ca")
    pem = read(path)
    if pem is not None and not spec:
        try:
            pem = contexts.access(pem, path, read, _cluster_ca(cp, read)).certificate or None
        except InputError as error:
            raise PreflightError(*error.problems) from None
    if pem is not None and not keys.certificates_in(pem):
        raise certificates.invalid(path, ["holds no certificate in PEM"], "restore the file, or remove it")
    found = keys.certificates_in(pem)
    external = pem is not None and certificates.is_external(cp, read, ca or name)
    return Held(
        name=name, path=path, ca=ca, certificate=next(iter(found), None), external=external, chain=tuple(found[1:])
    )


def renewed(old: Held, cp: ControlPlane, read: Reader, *, guessed: bool = False) -> list[File]:
    """With a new key, which comes first. If the configuration is `guessed`, the key is of the old one's kind."""
    certificate, key = successor(old, cp, read, guessed=guessed)
    if old.name in CATALOG:
        return [
            File(path=CATALOG[old.name].paths(cp)[1], content=key, opaque=True),
            File(path=old.path, content=certificate, mode=0o644, opaque=True),
        ]
    return [with_credentials(old.path, certificate, key, cp, read)]


def with_credentials(
    path: Path, certificate: bytes, key: bytes, cp: ControlPlane, read: Reader, server: str = ""
) -> File:
    """The kubeconfig at `path` with these in this cluster's context. Its other entries stay as they are."""
    content, ca = read(path) or b"", _cluster_ca(cp, read)
    config = documents.load(content, str(path))
    cluster, user = contexts.entries(config, path, read, ca)
    held = keys.certificates_in(contexts.access(content, path, read, ca).ca)
    if not {*certificates.trusted("ca", cp, read)} <= {*held}:  # A CA has been replaced or added.
        _embed(cluster, ca)
    cluster["server"] = server or cluster["server"]
    for field, value in (("client-certificate", certificate), ("client-key", key)):
        user.pop(field, None)
        user[f"{field}-data"] = kubeconfig.encoded(value)
    return File(path=path, content=documents.dump(config).encode(), opaque=True)


def with_authorities(path: Path, bundle: bytes, read: Reader) -> File:
    """The kubeconfig at `path`, trusting these for this cluster. Its other entries stay."""
    config = documents.load(read(path) or b"", str(path))
    _embed(contexts.entries(config, path, read)[0], bundle)
    return File(path=path, content=documents.dump(config).encode(), opaque=True)


def with_rotating(path: Path, current: Path, read: Reader) -> File:
    """The kubelet's kubeconfig at `path`, whose user is the file that the kubelet rotates. Its other entries stay."""
    config = documents.load(read(path) or b"", str(path))
    _, user = contexts.entries(config, path, read)
    for field in ("client-certificate", "client-key"):
        user.pop(f"{field}-data", None)
        user[field] = str(current)
    return File(path=path, content=documents.dump(config).encode(), opaque=True)


def successor(old: Held, cp: ControlPlane, read: Reader, *, guessed: bool = False) -> tuple[bytes, bytes]:
    """A certificate and its key, as PEM. It has the subject, usages and names of the old one, and configured names."""
    assert old.certificate
    algorithm = (guessed and keys.algorithm_of(old.certificate)) or signing.algorithm(cp.cluster)
    key, spec = keys.new_key(algorithm), CATALOG.get(old.name)
    certificate = signing.issue(
        key,
        old.certificate.subject,
        certificates.signer(old.ca, cp, read, needed_for=old.path),
        usages=list(_extension(old.certificate, x509.ExtendedKeyUsage)) or (spec or CATALOG["ca"]).usages,
        seconds=cp.cluster.certificate_validity_period,
        names=spec.configured(cp.cluster) if spec else (),
        kept=list(_extension(old.certificate, x509.SubjectAlternativeName)),
        replaces=old.certificate,
    )
    return certificates.with_chain(certificate, old.chain, certificates.trusted(old.ca, cp, read)), keys.key_pem(key)


def readdressed(old: Held, cp: ControlPlane, read: Reader, *, without: Sequence[str]) -> File:
    """With `cp`'s address. It keeps its key, so one file changes, and ends no sooner than the old one."""
    certificate, key_path = old.certificate, CATALOG[old.name].paths(cp)[1]
    assert certificate
    try:
        key = keys.load_key(read(key_path) or b"")
    except ValueError as error:
        raise certificates.invalid(key_path, [f"is {error}"], "restore the file") from None
    end = certificate.not_valid_after_utc
    lifetime = (end - certificate.not_valid_before_utc - signing.BACKDATE).total_seconds()  # Maybe of several renewals.
    left = (end - datetime.now(timezone.utc)).total_seconds()
    issued = signing.issue(
        key,
        certificate.subject,
        certificates.signer(old.ca, cp, read, needed_for=old.path),
        usages=list(_extension(certificate, x509.ExtendedKeyUsage)) or CATALOG[old.name].usages,
        seconds=max(left, min(lifetime, cp.cluster.certificate_validity_period)),
        names=[cp.address],
        kept=[name for name in _extension(certificate, x509.SubjectAlternativeName) if str(name.value) not in without],
        replaces=certificate,
    )
    pem = certificates.with_chain(issued, old.chain, certificates.trusted(old.ca, cp, read))
    return File(path=old.path, content=pem, mode=0o644, opaque=True)


def _embed(cluster: Json, bundle: bytes) -> None:
    cluster.pop("certificate-authority", None)
    cluster["certificate-authority-data"] = kubeconfig.encoded(bundle)


def _cluster_ca(cp: ControlPlane, read: Reader) -> bytes:
    return read(CATALOG["ca"].paths(cp)[0]) or b""


def _is_used(name: str, cp: ControlPlane) -> bool:
    return cp.cluster.etcd.stacked is not None or not CATALOG[name].etcd


def _extension(
    certificate: x509.Certificate, kind: type[x509.ExtendedKeyUsage | x509.SubjectAlternativeName]
) -> Iterator[Any]:
    return (item for each in certificate.extensions if isinstance(each.value, kind) for item in each.value)
