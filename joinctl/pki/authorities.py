"""A CA's next certificate: one with a later end, or one for a new key. And the bundles that hold them."""

import secrets
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.x509.oid import NameOID

from joinctl.pki import keys, signing
from joinctl.pki.signing import Authority


def renewed(old: x509.Certificate, key: keys.Key, seconds: float) -> x509.Certificate:
    """The subject, the start and every extension stay, so all that the CA has signed still leads to it."""
    end = max(datetime.now(timezone.utc) + timedelta(seconds=seconds), old.not_valid_after_utc)
    builder = _like(old, old.subject, end, without=x509.AuthorityKeyIdentifier)  # That may name the old serial number.
    return builder.sign(key, keys.digest(key))


def successor(common_name: str, key: keys.Key, seconds: float) -> x509.Certificate:
    """Its subject has a serial number of its own, since OpenSSL tries only the first CA of a name."""
    serial = x509.NameAttribute(NameOID.SERIAL_NUMBER, secrets.token_hex(4))
    return signing.self_signed(key, common_name, seconds, serial)


def cross_signed(new: x509.Certificate, old: Authority) -> x509.Certificate:
    """A server that presents it after its own is accepted by a client that trusts only the old CA."""
    assert old.key
    builder = signing.naming_issuer(_like(new, old.certificate.subject, new.not_valid_after_utc), old.certificate)
    return builder.sign(old.key, keys.digest(old.key))


def bundle(held: bytes, first: Sequence[x509.Certificate], without: Collection[str]) -> bytes:
    """`first`, and then what else is `held`, less the CAs with the pins `without`."""
    gone = {*without, *map(keys.pin, first)}
    others = (each for each in keys.certificates_in(held) if keys.pin(each) not in gone)
    return b"".join(map(keys.certificate_pem, (*first, *others)))


def _like(
    model: x509.Certificate, issuer: x509.Name, end: datetime, without: type | tuple[()] = ()
) -> x509.CertificateBuilder:
    start = min(model.not_valid_before_utc, datetime.now(timezone.utc) - signing.BACKDATE)
    extensions = [each for each in model.extensions if not isinstance(each.value, without)]
    public = model.public_key()
    return x509.CertificateBuilder(issuer, model.subject, public, x509.random_serial_number(), start, end, extensions)
