"""The keys with which an API server signs and verifies service-account tokens."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from joinctl.engine.wants import Json
from joinctl.pki import keys

_CURVES = {"P-256": ec.SECP256R1(), "P-384": ec.SECP384R1(), "P-521": ec.SECP521R1()}


def in_file(content: bytes) -> Iterator[bytes]:
    """The public key, in PEM, of each private key, public key and certificate."""
    for block in re.findall(rb"-----BEGIN [^-]+-----.+?-----END [^-]+-----", content, re.DOTALL):
        with suppress(ValueError, UnsupportedAlgorithm):
            if b"PRIVATE KEY" in block:
                yield keys.public_pem(keys.load_key(block).public_key())
            elif found := keys.certificates_in(block):
                yield keys.public_pem(found[0].public_key())
            else:
                yield keys.public_pem(load_pem_public_key(block))


def published(key_set: Json) -> dict[bytes, str]:
    """The same for each key of `/openid/v1/jwks`, with its ID."""
    found = {}
    for key in key_set.get("keys") or []:
        if key.get("kty") == "RSA":
            found[keys.public_pem(rsa.RSAPublicNumbers(_number(key["e"]), _number(key["n"])).public_key())] = key["kid"]
        elif curve := _CURVES.get(key.get("crv")):
            numbers = ec.EllipticCurvePublicNumbers(_number(key["x"]), _number(key["y"]), curve)
            found[keys.public_pem(numbers.public_key())] = key["kid"]
    return found


def _number(text: str) -> int:
    return int.from_bytes(base64.urlsafe_b64decode(f"{text}=="), "big")
