"""Whether a certificate that is already there will do. Each function gives its objections, as parts of a sentence."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timezone

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm

from joinctl.pki import signing

EARLY = "is not valid before"


def dates(certificate: x509.Certificate) -> Iterator[str]:
    now = datetime.now(timezone.utc)
    if has_expired(certificate):
        yield f"expired on {certificate.not_valid_after_utc:%Y-%m-%d %H:%M} UTC"
    if is_early(certificate):
        start = certificate.not_valid_before_utc
        yield f"{EARLY} {start:%Y-%m-%d %H:%M} UTC, and this machine's clock says {now:%Y-%m-%d %H:%M}"


def has_expired(certificate: x509.Certificate) -> bool:
    return datetime.now(timezone.utc) > certificate.not_valid_after_utc


def is_early(certificate: x509.Certificate) -> bool:
    return datetime.now(timezone.utc) < certificate.not_valid_before_utc


def is_out_of_date(certificate: x509.Certificate) -> bool:
    """Whether it has expired, or is not valid yet."""
    return has_expired(certificate) or is_early(certificate)


def is_ca(certificate: x509.Certificate) -> bool:
    return any(isinstance(each.value, x509.BasicConstraints) and each.value.ca for each in certificate.extensions)


def descends(chain: Sequence[x509.Certificate], authorities: Sequence[x509.Certificate]) -> bool:
    """Whether the first certificate leads to one of `authorities`, through any of the others in its file."""
    first, *rest = chain
    while not any(_signed_by(first, authority) for authority in authorities):
        parent = next((other for other in rest if is_ca(other) and _signed_by(first, other)), None)
        if parent is None:
            return False
        rest.remove(parent)
        first = parent
    return True


def issuers_of(certificate: x509.Certificate, candidates: Sequence[x509.Certificate]) -> list[x509.Certificate]:
    """Its issuer, the issuer of that, and so on, for as far as `candidates` have one that is in date."""
    found, rest = [certificate], [each for each in dict.fromkeys(candidates) if not is_out_of_date(each)]
    while not _signed_by(last := found[-1], last) and (issuers := [each for each in rest if _signed_by(last, each)]):
        found.append(issuers[0])
        rest.remove(issuers[0])
    return found[1:]


def names_in(certificate: x509.Certificate) -> set[str]:
    return {
        str(name.value).lower()
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
    }


def as_held(wanted: Sequence[str]) -> set[str]:
    """As `names_in` would give them."""
    return {str(name.value).lower() for name in signing.alternative_names(wanted)}


def missing_names(certificate: x509.Certificate, wanted: Sequence[str]) -> list[str]:
    held = names_in(certificate)

    def covered(name: x509.DNSName | x509.IPAddress) -> bool:
        text = str(name.value).lower()
        return text in held or (isinstance(name, x509.DNSName) and f"*.{text.partition('.')[2]}" in held)

    return [str(name.value) for name in signing.alternative_names(wanted) if not covered(name)]


def names(certificate: x509.Certificate, wanted: Sequence[str]) -> Iterator[str]:
    if missing := missing_names(certificate, wanted):
        yield f"is not valid for {', '.join(missing)}"


def _signed_by(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True
