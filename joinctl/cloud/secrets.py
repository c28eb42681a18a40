"""A cluster's secrets, made before any of its machines exists."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from joinctl.documents.text import decode
from joinctl.errors import InputError, Problem, Source
from joinctl.objects import tokens
from joinctl.pki import checks, keys, shared, signing

# In the order of writing. A key without its certificate can be completed; the reverse cannot.
FILES = ("ca.key", "ca.crt", "ca-cert-hash", "token", "certificate-key")
PUBLIC = ("ca.crt", "ca-cert-hash")


@dataclass(frozen=True, kw_only=True)
class ClusterSecrets:
    ca_certificate: bytes
    ca_key: bytes | None = field(repr=False)  # Only the first node needs it, so a folder may be passed on without.
    pin: str
    token: str = field(repr=False)
    certificate_key: str = field(repr=False)


def is_certificate_key(text: str) -> bool:
    return re.fullmatch("[0-9a-fA-F]{64}", text) is not None


def complete(held: Mapping[str, bytes], folder: Path, algorithm: str, seconds: float) -> dict[str, bytes]:
    """The files that the folder should have. Secrets that it holds are kept, since machines may depend on them."""
    made = dict(held)
    if "ca.crt" not in made:
        made.setdefault("ca.key", keys.key_pem(keys.new_key(algorithm)))
        key = _load_key(made["ca.key"], folder)
        made["ca.crt"] = keys.certificate_pem(signing.self_signed(key, "kubernetes", seconds))
    made.setdefault("token", f"{tokens.generate()}\n".encode())
    made.setdefault("certificate-key", f"{shared.new_certificate_key()}\n".encode())
    made["ca-cert-hash"] = f"{parse(made, folder).pin}\n".encode()
    return {name: made[name] for name in FILES if name in made}


def parse(held: Mapping[str, bytes], folder: Path) -> ClusterSecrets:
    """Only the certificate must be there. The pin is worked out from it, so the two cannot disagree."""
    if "ca.crt" not in held:
        raise _invalid(folder / "ca.crt", "it does not exist", f"run `joinctl certs new-cluster {folder}`")
    try:
        certificate = keys.load_certificates(held["ca.crt"])[0]
    except ValueError:
        raise _invalid(folder / "ca.crt", "it is not a PEM certificate") from None
    for objection in [*checks.dates(certificate), *([] if checks.is_ca(certificate) else ["is not a CA's"])]:
        raise _invalid(folder / "ca.crt", f"it {objection}")
    if "ca.key" in held and not keys.belong_together(_load_key(held["ca.key"], folder), certificate):
        raise _invalid(folder / "ca.key", "it is not the key of ca.crt")
    token, key = (decode(held.get(name, b"")).strip() for name in ("token", "certificate-key"))
    if "token" in held and not tokens.is_token(token):
        raise _invalid(folder / "token", "it is not a bootstrap token")
    if "certificate-key" in held and not is_certificate_key(key):
        raise _invalid(folder / "certificate-key", "it is not 64 hexadecimal digits")
    return ClusterSecrets(
        ca_certificate=b"".join(map(keys.certificate_pem, keys.load_certificates(held["ca.crt"]))),
        ca_key=held.get("ca.key"),
        pin=keys.pin(certificate),
        token=token,
        certificate_key=key,
    )


def _load_key(pem: bytes, folder: Path) -> keys.Key:
    try:
        return keys.load_key(pem)
    except ValueError:
        raise _invalid(folder / "ca.key", "it is not an unencrypted RSA or ECDSA key") from None


def _invalid(path: Path, cause: str, fix: str = "restore the file, or start again in an empty folder") -> InputError:
    return InputError(Problem(code="InvalidSecrets", cause=cause, fix=fix, source=Source(str(path))))
