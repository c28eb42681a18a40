"""The files that control planes share, sealed as in kubeadm's `kubeadm-certs` Secret."""

import base64
import re
import secrets
from collections.abc import Mapping
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from joinctl.config.model import ClusterConfiguration
from joinctl.engine.wants import File, Reader
from joinctl.errors import InputError, PreflightError, Problem, TrustError

_NONCE_BYTES = 12
# kubeadm's join opens every value, and then passes over the names that it does not know.
_NAMED_FILES = "joinctl-files"
_UPLOAD_AGAIN = (
    "run `joinctl init phase upload-certs --upload-certs` on a control plane, and use the key that it prints"
)


def new_certificate_key() -> str:
    return secrets.token_hex(32)


def paths(cluster: ClusterConfiguration) -> dict[str, Path]:
    """The file for each key of the Secret. An external etcd without TLS has none."""
    return {name: Path(path) for name, path in _locations(cluster).items() if path}


def seal(cluster: ClusterConfiguration, key: str, read: Reader, named_files: bytes | None = None) -> dict[str, str]:
    """The Secret's `data`. A missing file, such as an external CA's key, is an empty value: kubeadm needs each name."""
    cipher, data = _cipher(key), dict.fromkeys(_locations(cluster), "")
    contents = {name: read(path) for name, path in paths(cluster).items()} | {_NAMED_FILES: named_files}
    for name, content in contents.items():
        if content:
            nonce = secrets.token_bytes(_NONCE_BYTES)
            data[name] = base64.b64encode(nonce + cipher.encrypt(nonce, content, None)).decode()
    return data


def unseal(cluster: ClusterConfiguration, key: str, data: Mapping[str, str | None]) -> list[File]:
    """Keys come first, so that a run that is cut short never leaves what looks like an external CA."""
    cipher, files = _cipher(key), {}
    wanted = paths(cluster)
    if missing := [name for name in wanted if name not in data]:
        cause = f"the Secret kubeadm-certs lacks {', '.join(missing)}"
        raise PreflightError(Problem(code="IncompleteSharedCertificates", cause=cause, fix=_UPLOAD_AGAIN))
    for name in sorted(wanted, key=lambda name: not name.endswith(".key")):
        if not (value := data[name]):
            continue
        content = _opened(cipher, value)
        mode = 0o600 if name.endswith(".key") or b"PRIVATE KEY" in content else 0o644
        files[wanted[name]] = File(path=wanted[name], content=content, mode=mode, opaque=True)
    return list(files.values())


def unseal_named_files(key: str, data: Mapping[str, str | None]) -> bytes | None:
    return _opened(_cipher(key), value) if (value := data.get(_NAMED_FILES)) else None


def _opened(cipher: AESGCM, value: str) -> bytes:
    try:
        sealed = base64.b64decode(value)
        return cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except (InvalidTag, ValueError):
        cause = "the certificate key does not open the Secret kubeadm-certs; each upload may have a new key"
        raise TrustError(Problem(code="WrongCertificateKey", cause=cause, fix=_UPLOAD_AGAIN)) from None


def _locations(cluster: ClusterConfiguration) -> dict[str, str]:
    stems = ["ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.pub", "sa.key"]
    external = cluster.etcd.external
    if external is None:
        stems += ["etcd/ca.crt", "etcd/ca.key"]
    found = {stem.replace("/", "-"): f"{cluster.certificates_dir}/{stem}" for stem in stems}
    if external:
        found["external-etcd-ca.crt"] = external.ca_file
        found["external-etcd.crt"] = external.cert_file
        found["external-etcd.key"] = external.key_file
    return found


def _cipher(key: str) -> AESGCM:
    if not re.fullmatch("[0-9a-fA-F]{64}", key):
        cause = "the certificate key is not 64 hexadecimal digits"
        fix = "copy all of it, or make one with `joinctl certs certificate-key`"
        raise InputError(Problem(code="InvalidCertificateKey", cause=cause, fix=fix))
    return AESGCM(bytes.fromhex(key))
