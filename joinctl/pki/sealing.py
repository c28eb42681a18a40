"""Seals a new key for the other control planes, with the private keys that they share and the API does not hold."""

import base64
import secrets
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from joinctl.pki import keys

_NONCE_BYTES = 12


def seal(content: bytes, private_keys: Sequence[bytes], bound_to: bytes) -> str:
    """It opens only with the same `bound_to`, so nobody can put another certificate beside it."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return base64.b64encode(nonce + _cipher(private_keys).encrypt(nonce, content, bound_to)).decode()


def unseal(text: str, private_keys: Sequence[bytes], bound_to: bytes) -> bytes | None:
    try:
        sealed = base64.b64decode(text)
        return _cipher(private_keys).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], bound_to)
    except (InvalidTag, ValueError):
        return None


def _cipher(private_keys: Sequence[bytes]) -> AESGCM:
    """By the keys themselves, however their files encode them."""
    if not private_keys:
        raise ValueError("there is no key to seal with")
    material = b"".join(keys.key_pem(keys.load_key(each)) for each in private_keys)
    return AESGCM(HKDF(hashes.SHA256(), 32, salt=None, info=b"joinctl rotation v1").derive(material))
