"""The certificates that can be renewed, each in a file of its own or in a kubeconfig, under kubeadm's names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography import x509

from joinctl import documents
from joinctl.config import kubeconfig
from joinctl.engine.wants import File, Reader
from joinctl.errors import InputError, PreflightError
from joinctl.node.control_plane import ControlPlane
from joinctl.pki import certificates, keys, signing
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
            pem = kubeconfig.parse(pem, str(path), read).certificate or None
        except InputError as error:
            raise PreflightError(*error.problems) from None
    if pem is not None and not keys.certificates_in(pem):
        raise certificates.invalid(path, ["holds no certificate in PEM"], "restore the file, or remove it")
    certificate = None if pem is None else keys.load_certificates(pem)[0]
    external = pem is not None and certificates.is_external(cp, read, ca or name)
    return Held(name=name, path=path, ca=ca, certificate=certificate, external=external)


def renewed(old: Held, cp: ControlPlane, read: Reader, *, guessed: bool = False) -> list[File]:
    """With a new key, which comes first. If the configuration is `guessed`, the key is of the old one's kind."""
    certificate, key = successor(old, cp, read, guessed=guessed)
    if old.name in CATALOG:
        return [
            File(path=CATALOG[old.name].paths(cp)[1], content=key, opaque=True),
            File(path=old.path, content=certificate, mode=0o644, opaque=True),
        ]
    content = read(old.path) or b""
    config = documents.load(content, str(old.path))
    cluster, user = kubeconfig.current(config)
    if not trusts_signer(kubeconfig.parse(content, str(old.path), read).ca, cp, read):  # The CA has been replaced.
        cluster.pop("certificate-authority", None)
        cluster["certificate-authority-data"] = kubeconfig.encoded(read(CATALOG["ca"].paths(cp)[0]) or b"")
    for field, value in (("client-certificate", certificate), ("client-key", key)):
        user.pop(field, None)
        user[f"{field}-data"] = kubeconfig.encoded(value)
    return [File(path=old.path, content=documents.dump(config).encode(), opaque=True)]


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
    )
    return keys.certificate_pem(certificate), keys.key_pem(key)


def readdressed(old: Held, cp: ControlPlane, read: Reader, *, without: Sequence[str]) -> File:
    """With `cp`'s address. It keeps its key, so one file changes, and gets the lifetime that the old one had."""
    certificate, key_path = old.certificate, CATALOG[old.name].paths(cp)[1]
    assert certificate
    try:
        key = keys.load_key(read(key_path) or b"")
    except ValueError as error:
        raise certificates.invalid(key_path, [f"is {error}"], "restore the file") from None
    lifetime = certificate.not_valid_after_utc - certificate.not_valid_before_utc - signing.BACKDATE
    issued = signing.issue(
        key,
        certificate.subject,
        certificates.signer(old.ca, cp, read, needed_for=old.path),
        usages=list(_extension(certificate, x509.ExtendedKeyUsage)) or CATALOG[old.name].usages,
        seconds=lifetime.total_seconds(),
        names=[cp.address],
        kept=[name for name in _extension(certificate, x509.SubjectAlternativeName) if str(name.value) not in without],
    )
    return File(path=old.path, content=keys.certificate_pem(issued), mode=0o644, opaque=True)


def trusts_signer(bundle: bytes, cp: ControlPlane, read: Reader) -> bool:
    return certificates.trusted("ca", cp, read)[0] in keys.certificates_in(bundle)


def _is_used(name: str, cp: ControlPlane) -> bool:
    return cp.cluster.etcd.stacked is not None or not CATALOG[name].etcd


def _extension(
    certificate: x509.Certificate, kind: type[x509.ExtendedKeyUsage | x509.SubjectAlternativeName]
) -> Iterator[Any]:
    return (item for each in certificate.extensions if isinstance(each.value, kind) for item in each.value)
