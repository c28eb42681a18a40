"""The serving certificate of a kubelet that is given none, and asks for none."""

from pathlib import Path

from cryptography.x509.oid import ExtendedKeyUsageOID

from joinctl.engine.wants import File
from joinctl.pki import keys, signing

_YEAR = 365 * 24 * 3600


def self_signed(node: str, certificate: Path, key: Path) -> list[File]:
    """As the kubelet's own, it is valid for a year, and followed in its file by a CA whose key is thrown away."""
    own, ca_key = keys.new_key("RSA-2048"), keys.new_key("ECDSA-P256")
    ca = signing.Authority(certificate=signing.self_signed(ca_key, f"{node}-ca", _YEAR), key=ca_key)
    usages = [ExtendedKeyUsageOID.SERVER_AUTH]
    issued = signing.issue(own, keys.subject(node), ca, usages=usages, seconds=_YEAR, names=[node])
    chain = keys.certificate_pem(issued) + keys.certificate_pem(ca.certificate)
    return [File(path=key, content=keys.key_pem(own)), File(path=certificate, content=chain, mode=0o644)]
