"""An API server's EncryptionConfiguration: its keys, and whether one of them opens a value as etcd stores it."""

import base64
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.poly1305 import Poly1305

from joinctl.engine.wants import Json, parsed

ENCRYPTED = "k8s:enc:"


@dataclass(frozen=True)
class Key:
    prefix: str = ""  # Of each value that it writes, such as `k8s:enc:aescbc:v1:NAME:`. Empty for `identity`.
    secret: bytes = field(default=b"", repr=False)  # Empty for a KMS, which keeps its own.

    def opens(self, name: str, value: bytes) -> bool:
        """For the `value` of etcd's key `name`. Of a KMS, only the name can be compared."""
        if not value.startswith(self.prefix.encode()) or (prefix_of(value) and not self.prefix):
            return False
        data, provider = value[len(self.prefix.encode()) :], [*self.prefix.split(":"), "", ""][2]
        with suppress(ValueError, InvalidTag, InvalidSignature, struct.error):
            if provider == "aescbc":  # It has no checksum, so the start of an object in protobuf or JSON stands in.
                plain = Cipher(algorithms.AES(self.secret), modes.CBC(data[:16])).decryptor().update(data[16:32])
                return plain.startswith((b"k8s\0", b'{"apiV', b'{"kind', b"\xd9\xd9\xf7"))
            if provider == "aesgcm":
                AESGCM(self.secret).decrypt(data[:12], data[12:], name.encode())
            if provider == "secretbox":
                Poly1305.verify_tag(_xsalsa20_start(self.secret, data[:24]), data[40:], data[24:40])
            return True
        return False


@dataclass(frozen=True)
class ResourceKeys:
    """One item of `resources`. Its first key writes, and all of them read."""

    resources: tuple[str, ...]
    keys: tuple[Key, ...]


def entries(content: bytes) -> list[ResourceKeys]:
    """Raises ValueError unless this is an EncryptionConfiguration."""
    config: Any = parsed(content)
    try:
        return [
            ResourceKeys(tuple(each["resources"]), tuple(key for one in each["providers"] for key in _keys(one)))
            for each in config["resources"]
        ]
    except (ValueError, TypeError, LookupError, AttributeError):
        raise ValueError("not an EncryptionConfiguration") from None


def keys_for(found: Sequence[ResourceKeys], resource: str) -> list[Key]:
    """For a resource such as `secrets` or `deployments.apps`. One that no entry names is stored as it is."""
    for name in (resource, f"*.{resource.partition('.')[2]}", "*.*"):
        if keys := [key for entry in found if name in entry.resources for key in entry.keys]:
            return keys
    return [Key()]


def prefix_of(value: bytes) -> str:
    """That of the key that wrote a stored value."""
    parts = value[:1024].split(b":", 5)[:5] if value.startswith(ENCRYPTED.encode()) else []
    return "".join(f"{part.decode(errors='replace')}:" for part in parts)


def _keys(provider: Json) -> Iterator[Key]:
    for kind, settings in provider.items():
        if settings is None:
            continue
        if kind == "identity":
            yield Key()
        elif kind == "kms":
            yield Key(f"{ENCRYPTED}kms:{settings.get('apiVersion') or 'v1'}:{settings['name']}:")
        else:
            for key in settings["keys"]:
                yield Key(f"{ENCRYPTED}{kind}:v1:{key['name']}:", base64.b64decode(key["secret"]))


def _xsalsa20_start(key: bytes, nonce: bytes) -> bytes:
    """The first 32 bytes of the key stream, which are secretbox's Poly1305 key. `cryptography` has no Salsa20."""
    _, mixed = _salsa20(key, nonce[:16])
    subkey = struct.pack("<8I", *(mixed[index] for index in (0, 5, 10, 15, 6, 7, 8, 9)))
    state, mixed = _salsa20(subkey, nonce[16:] + bytes(8))
    return struct.pack("<8I", *((state[index] + mixed[index]) & 0xFFFFFFFF for index in range(8)))


def _salsa20(key: bytes, block: bytes) -> tuple[Sequence[int], Sequence[int]]:
    """The state before and after the twenty rounds."""
    state = struct.unpack("<16I", b"expa" + key[:16] + b"nd 3" + block + b"2-by" + key[16:] + b"te k")
    columns = [[(5 * column + 4 * step) % 16 for step in range(4)] for column in range(4)]
    rows = [[4 * row + (row + step) % 4 for step in range(4)] for row in range(4)]
    words = list(state)
    for a, b, c, d in (columns + rows) * 10:
        for target, one, other, bits in ((b, a, d, 7), (c, b, a, 9), (d, c, b, 13), (a, d, c, 18)):
            total = (words[one] + words[other]) & 0xFFFFFFFF
            words[target] ^= (total << bits | total >> 32 - bits) & 0xFFFFFFFF
    return state, words
