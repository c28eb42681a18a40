"""Private keys, names and pins, in the encodings that kubeadm and the kubelet use."""

import hashlib
import threading
import warnings
from collections import Counter, deque
from collections.abc import Callable, Sequence

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from cryptography.x509.oid import NameOID

Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey

ALGORITHMS: dict[str, Callable[[], Key]] = {
    "RSA-2048": lambda: rsa.generate_private_key(65537, 2048),
    "RSA-3072": lambda: rsa.generate_private_key(65537, 3072),
    "RSA-4096": lambda: rsa.generate_private_key(65537, 4096),
    "ECDSA-P256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "ECDSA-P384": lambda: ec.generate_private_key(ec.SECP384R1()),
}

# X.509 ends a common name at 64 characters. Go does not, and a node's name may have 253.
warnings.filterwarnings("ignore", message="Attribute's length must be")
# Go gave its CAs the serial number 0 until Kubernetes 1.27, and such clusters are still running.
warnings.filterwarnings("ignore", message="Parsed a (negative )?serial number")


NEEDED_BY = {"init": 17, "join": 11}  # How many keys a new control plane gets, with its kubelet's.

_ahead: dict[str, deque[Key]] = {name: deque() for name in ALGORITHMS}
_order: tuple[str, int] | None = None  # What is being made ahead. A later one takes its place.
_begun: Counter[str] = Counter()  # Since then, and by whichever thread.


def new_key(algorithm: str = "ECDSA-P256") -> Key:
    try:
        return _ahead[algorithm].popleft()
    except IndexError:
        return _make(algorithm)


def make_ahead(algorithm: str, count: int) -> None:
    """Has another processor make keys, until there have been that many. `new_key` gives each out once."""
    global _order

    def make() -> None:
        while _order == (algorithm, count) and _begun[algorithm] < count and threading.main_thread().is_alive():
            _ahead[algorithm].append(_make(algorithm))

    earlier, _order = _order, (algorithm, count)
    if algorithm in ALGORITHMS and _order != earlier:
        _begun[algorithm] = len(_ahead[algorithm])
        threading.Thread(target=make).start()


def _make(algorithm: str) -> Key:
    _begun[algorithm] += 1
    return ALGORITHMS[algorithm]()


def algorithm_of(certificate: x509.Certificate) -> str:
    """Empty for a kind of key that joinctl does not make."""
    key = certificate.public_key()
    if isinstance(key, rsa.RSAPublicKey):
        name = f"RSA-{key.key_size}"
    else:
        name = f"ECDSA-P{key.curve.key_size}" if isinstance(key, ec.EllipticCurvePublicKey) else ""
    return name if name in ALGORITHMS else ""


def key_pem(key: Key) -> bytes:
    traditional = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, traditional, serialization.NoEncryption())


def public_pem(key: PublicKeyTypes) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def certificate_pem(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.PEM)


def load_key(pem: bytes) -> Key:
    """Raises ValueError unless this is an unencrypted RSA or ECDSA key."""
    try:
        # These are the machine's own keys, and testing an RSA key's primes takes longer than all the signing.
        key = serialization.load_pem_private_key(pem, password=None, unsafe_skip_rsa_key_validation=True)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        raise ValueError("not an unencrypted private key in PEM") from None
    if not isinstance(key, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey):
        raise ValueError("neither an RSA nor an ECDSA key")
    return key


def load_certificates(pem: bytes) -> list[x509.Certificate]:
    """Every certificate in a PEM bundle; raises ValueError if there is none."""
    try:
        return x509.load_pem_x509_certificates(pem)
    except (ValueError, x509.InvalidVersion):
        raise ValueError("not a certificate in PEM") from None


def certificates_in(pem: bytes | None) -> list[x509.Certificate]:
    """For a file that may be missing or damaged."""
    try:
        return load_certificates(pem or b"")
    except ValueError:
        return []


def belong_together(key: Key, certificate: x509.Certificate) -> bool:
    return public_pem(key.public_key()) == public_pem(certificate.public_key())


def pin(certificate: x509.Certificate) -> str:
    """The value of `--discovery-token-ca-cert-hash` for this CA."""
    info = certificate.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return f"sha256:{hashlib.sha256(info).hexdigest()}"


def subject(common_name: str, *organizations: str) -> x509.Name:
    groups = ((NameOID.ORGANIZATION_NAME, each) for each in dict.fromkeys(organizations))
    parts = (*groups, (NameOID.COMMON_NAME, common_name))
    return x509.Name([x509.NameAttribute(oid, value, _validate=False) for oid, value in parts if value])


def common_name(certificate: x509.Certificate) -> str:
    found = certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
    return str(found[-1].value) if found else ""


def digest(key: Key) -> hashes.SHA256 | hashes.SHA384 | hashes.SHA512:
    """The hash that Go signs with for this key."""
    size = key.curve.key_size if isinstance(key, ec.EllipticCurvePrivateKey) else 0
    return hashes.SHA512() if size > 384 else hashes.SHA384() if size > 256 else hashes.SHA256()


def signing_request(key: Key, common_name: str, organization: str, names: Sequence[x509.GeneralName] = ()) -> bytes:
    request = x509.CertificateSigningRequestBuilder().subject_name(subject(common_name, organization))
    if names:
        request = request.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return request.sign(key, digest(key)).public_bytes(serialization.Encoding.PEM)
