"""The keys with which an API server signs and verifies service-account tokens."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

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


def key_id(public: bytes) -> str:
    """The `kid` of the tokens that this key verifies."""
    encoded = load_pem_public_key(public).public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return _text(hashlib.sha256(encoded).digest())


def signer_of(token: str) -> str:
    """Its `kid`, or nothing."""
    with suppress(ValueError, AttributeError):
        return str(json.loads(base64.urlsafe_b64decode(f"{token.partition('.')[0]}==")).get("kid", ""))
    return ""


def signed_anew(token: str, key: keys.Key) -> str:
    """The same claims, as this key would have signed them."""
    digest = keys.digest(key)
    algorithm = f"{'RS' if isinstance(key, rsa.RSAPrivateKey) else 'ES'}{digest.digest_size * 8}"
    header = json.dumps({"alg": algorithm, "kid": key_id(keys.public_pem(key.public_key()))})
    signed = f"{_text(header.encode())}.{token.split('.')[1]}"
    if isinstance(key, rsa.RSAPrivateKey):
        return f"{signed}.{_text(key.sign(signed.encode(), padding.PKCS1v15(), digest))}"
    pair = utils.decode_dss_signature(key.sign(signed.encode(), ec.ECDSA(digest)))
    return f"{signed}.{_text(b''.join(each.to_bytes((key.curve.key_size + 7) // 8, 'big') for each in pair))}"


def _text(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _number(text: str) -> int:
    return int.from_bytes(base64.urlsafe_b64decode(f"{text}=="), "big")
