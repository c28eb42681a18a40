"""Issues certificates with the extensions that kubeadm gives them."""

import ipaddress
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone

from cryptography import x509

from joinctl.config.model import ClusterConfiguration
from joinctl.errors import InputError, Problem
from joinctl.pki import keys

# Lets a machine whose clock is a little behind accept a new certificate.
BACKDATE = timedelta(minutes=5)


@dataclass(frozen=True, kw_only=True)
class Authority:
    certificate: x509.Certificate
    key: keys.Key | None = field(repr=False)  # None for an external CA.
    others: tuple[x509.Certificate, ...] = ()  # The rest of its file.


def algorithm(cluster: ClusterConfiguration) -> str:
    """The older feature gate, where it is set at all, outranks `encryptionAlgorithm`."""
    if "PublicKeysECDSA" in cluster.feature_gates:
        return "ECDSA-P256" if cluster.feature_gates["PublicKeysECDSA"] else "RSA-2048"
    if cluster.encryption_algorithm not in keys.ALGORITHMS:  # A newer kubeadm may have stored it.
        cause = f"the cluster's encryptionAlgorithm is {cluster.encryption_algorithm}, and joinctl makes no such keys"
        fix = f"use a newer joinctl, or the cluster's kubeadm; this one knows {', '.join(keys.ALGORITHMS)}"
        raise InputError(Problem(code="InvalidValue", cause=cause, fix=fix))
    return cluster.encryption_algorithm


def self_signed(key: keys.Key, common_name: str, seconds: float, *more: x509.NameAttribute[str]) -> x509.Certificate:
    name = x509.Name([*keys.subject(common_name), *more])
    return (
        _begin(key, name, name, seconds, ca=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(common_name)]), critical=False)
        .sign(key, keys.digest(key))
    )


def issue(
    key: keys.Key,
    subject: x509.Name,
    authority: Authority,
    *,
    usages: Sequence[x509.ObjectIdentifier],
    seconds: float,
    names: Sequence[str] = (),
    kept: Sequence[x509.GeneralName] = (),  # An earlier certificate's names, which may be of any kind.
    replaces: x509.Certificate | None = None,
) -> x509.Certificate:
    if authority.key is None:
        raise ValueError("an external CA cannot sign here")
    builder = _begin(key, subject, authority.certificate.subject, seconds, ca=False, old=replaces)
    builder = builder.add_extension(x509.ExtendedKeyUsage(usages), critical=False)
    builder = naming_issuer(builder, authority.certificate)
    if all_names := list(dict.fromkeys([*kept, *alternative_names(names)])):
        builder = builder.add_extension(x509.SubjectAlternativeName(all_names), critical=False)
    return builder.sign(authority.key, keys.digest(authority.key))


def naming_issuer(builder: x509.CertificateBuilder, issuer: x509.Certificate) -> x509.CertificateBuilder:
    for extension in issuer.extensions:
        if isinstance(extension.value, x509.SubjectKeyIdentifier):
            identifier = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(extension.value)
            builder = builder.add_extension(identifier, critical=False)
    return builder


def alternative_names(names: Iterable[str]) -> list[x509.DNSName | x509.IPAddress]:
    """Each name once: host names sorted, then addresses in the order given."""
    hosts, addresses = set(), []
    for name in names:
        try:
            address = ipaddress.ip_address(name)
            addresses.append(getattr(address, "ipv4_mapped", None) or address)
        except ValueError:
            hosts.add(name)
    return [*map(x509.DNSName, sorted(hosts)), *map(x509.IPAddress, dict.fromkeys(addresses))]


def _dates(seconds: float, old: x509.Certificate | None) -> tuple[datetime, datetime]:
    """A new certificate's start and end, which hold by this machine's clock and by the one that issued `old`.

    Nothing on a machine tells a clock that is two years ahead from two years without power, nor one that is behind
    from one that was ahead before. So it starts no later than `old`, and keeps the end of an `old` yet to start.
    """
    now = datetime.now(timezone.utc)
    start, end = now - BACKDATE, now + timedelta(seconds=seconds)
    if old is None:
        return start, end
    is_early = now < old.not_valid_before_utc
    return min(start, old.not_valid_before_utc), max(end, old.not_valid_after_utc) if is_early else end


def _begin(
    key: keys.Key,
    subject: x509.Name,
    issuer: x509.Name,
    seconds: float,
    *,
    ca: bool,
    old: x509.Certificate | None = None,
) -> x509.CertificateBuilder:
    start, end = _dates(seconds, old)
    usage = x509.KeyUsage(
        digital_signature=True,
        key_encipherment=True,
        key_cert_sign=ca,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(1 + secrets.randbelow(2**63 - 1))
        .not_valid_before(start)
        .not_valid_after(end)
        .add_extension(usage, critical=True)
        .add_extension(x509.BasicConstraints(ca=ca, path_length=None), critical=True)
    )
