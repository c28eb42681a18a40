"""The record with which a rotation begins, and what rules one out."""

import json
from dataclasses import replace
from pathlib import Path

from cryptography import x509

from joinctl.change import key_reports, stages
from joinctl.change.api_server import ENCRYPTION as FLAG
from joinctl.change.api_server import KEY_FILE, ApiServer
from joinctl.change.observed import Observed
from joinctl.change.rotation.copies import Copy
from joinctl.config.control_plane import API_SERVER, ControlPlane
from joinctl.documents.text import decode
from joinctl.errors import PreflightError, Problem, Source
from joinctl.objects.rotation import ENCRYPTION, SERVICE_ACCOUNT, Rotation
from joinctl.pki import authorities, certificates, checks, encryption, keys, providers, shared, signing
from joinctl.pki.certificates import CATALOG
from joinctl.pki.named_files import SIGNING_KEY
from joinctl.validation import named


def of_renewal(observed: Observed, subject: str, cp: ControlPlane) -> Rotation:
    old, key = _own_authority(observed, subject, cp)
    new = authorities.renewed(old, key, cp.cluster.ca_certificate_validity_period)
    return _record(observed, subject, keys.certificate_pem(old), keys.certificate_pem(new), is_renewal=True)


def of_authority(observed: Observed, subject: str, cp: ControlPlane) -> Rotation:
    old, old_key = _own_authority(observed, subject, cp)
    signer = certificates.authority(subject, cp, observed.read)
    key = keys.new_key(signing.algorithm(cp.cluster))
    new = authorities.successor(CATALOG[subject].common_name, key, cp.cluster.ca_certificate_validity_period)
    record = _record(observed, subject, keys.certificate_pem(old), keys.certificate_pem(new))
    if subject == "ca":
        record = replace(record, cross_signed=keys.certificate_pem(authorities.cross_signed(new, signer)).decode())
    return _sealed(observed, Copy(record, keys.key_pem(old_key), keys.key_pem(key)), cp)


def of_service_account(observed: Observed, cp: ControlPlane) -> Rotation:
    server, pki = ApiServer(observed.pod(API_SERVER), observed.read), Path(cp.cluster.certificates_dir)
    if server.files(SIGNING_KEY) != [pki / "sa.key"] or pki / "sa.pub" not in server.files(KEY_FILE):
        cause = f"the API server does not sign tokens with {pki / 'sa.key'} and verify them with sa.pub"
        raise _not_ours(cause, "replace the key that its flags name, with `joinctl apply`")
    certificates.ensure_service_account(cp, observed.read)  # Raises unless the two are a pair.
    pair = keys.load_key(observed.read(pki / "sa.key") or b""), keys.new_key(signing.algorithm(cp.cluster))
    record = _record(observed, SERVICE_ACCOUNT, *(keys.public_pem(each.public_key()) for each in pair))
    return _sealed(observed, Copy(record, *map(keys.key_pem, pair)), cp)


def of_encryption(observed: Observed, cp: ControlPlane, kind: str, secret: bytes) -> Rotation:
    """Without a `kind`, the provider stays."""
    old = configuration(observed, cp)
    writer = key_reports.keys_for(key_reports.of(old) or {}, "secrets")[0]
    kind = kind or next((each for each in providers.KINDS if writer.startswith(f"{each}:")), providers.KINDS[0])
    new = providers.provider(kind, secret, observed.now)
    name = new[kind]["keys"][0]["name"]
    record = _record(observed, ENCRYPTION, key_reports.named(writer).encode() if old else b"", name.encode())
    return _sealed(observed, Copy(record, old, json.dumps(new).encode()), cp)


def configuration(observed: Observed, cp: ControlPlane) -> bytes:
    """The API server's encryption configuration, if it is one that joinctl may take over. Empty if it has none."""
    server = ApiServer(observed.pod(API_SERVER), observed.read)
    if not server.values(FLAG):
        path = Path(cp.cluster.certificates_dir, providers.FILE)
        if (content := observed.read(path)) and not is_plain(content):
            cause, fix = "the API server does not use this file, and its keys would be lost", "move it away"
            raise PreflightError(Problem(code="KeyExists", cause=cause, fix=fix, source=Source(str(path))))
        return b""
    if not (paths := server.files(FLAG)):
        raise _not_ours(f"--{FLAG} names no file of this machine", "mount it from the host, with `joinctl apply`")
    if faults := list(named.check(API_SERVER, server.pod, FLAG, paths[-1], server.encryption)):
        raise PreflightError(*faults)
    content = decode(server.encryption or b"").encode()
    if any(key.prefix and not key.secret for entry in encryption.entries(content) for key in entry.keys):
        raise _not_ours("it has a KMS provider, which keeps its own keys", "rotate the key in the KMS", paths[-1])
    own = key_reports.of(content)
    if others := [peer.name for peer in observed.ask.peers() if peer.keys not in (None, own)]:
        cause = f"{', '.join(others)} and this control plane do not have the same encryption keys"
        fix = "give each the same file, and run `joinctl apply` there"
        raise PreflightError(Problem(code="EncryptionDiffers", cause=cause, fix=fix, source=Source(str(paths[-1]))))
    return content


def is_plain(content: bytes) -> bool:
    """Whether it is an encryption configuration, and holds no key."""
    report = key_reports.of(content)
    return report is not None and not any(":" in label for labels in report.values() for label in labels)


def _own_authority(observed: Observed, subject: str, cp: ControlPlane) -> tuple[x509.Certificate, keys.Key]:
    """Also one that has expired."""
    path, key_path = CATALOG[subject].paths(cp)
    if CATALOG[subject].etcd and not cp.cluster.etcd.stacked:
        raise _not_ours("this cluster's etcd is external", "replace its CA where it was made")
    old = certificates.trusted(subject, cp, observed.read)[0]
    if (pem := observed.read(key_path)) is None:
        raise _not_ours(f"{key_path.name} is not here, so this CA is external", "replace it where its key is", path)
    if not checks.descends([old], [old]):
        raise _not_ours("another CA has issued it", "have that CA issue the next one", path)
    try:
        key = keys.load_key(pem)
    except ValueError as error:
        raise certificates.invalid(key_path, [f"is {error}"], "restore the file") from None
    if not keys.belong_together(key, old):
        raise certificates.invalid(path, [f"does not match {key_path.name}"], "restore the pair")
    return old, key


def _record(observed: Observed, subject: str, old: bytes, new: bytes, *, is_renewal: bool = False) -> Rotation:
    first = stages.of_key(subject, is_renewal=is_renewal)[0].name
    begun = f"{observed.now:%Y%m%dT%H%M%SZ}"
    return Rotation(subject=subject, begun=begun, stage=first, old=old.decode(), new=new.decode())


def _sealed(observed: Observed, copy: Copy, cp: ControlPlane) -> Rotation:
    """With all the shared keys that are here, so that one which has leaked is not enough."""
    pki = Path(cp.cluster.certificates_dir)
    paths = (path for name, path in shared.paths(cp.cluster).items() if name.endswith(("ca.key", "sa.key")))
    names = tuple(str(path.relative_to(pki)) for path in paths if observed.read(path))
    record = replace(copy.rotation, sealed_with=names)
    try:
        return replace(record, sealed=replace(copy, rotation=record).sealed(pki, observed.read))
    except ValueError as error:
        cause, fix = f"the shared keys cannot seal the new one: {error}", "restore them from another control plane"
        raise PreflightError(Problem(code="RotationSealed", cause=cause, fix=fix, source=Source(str(pki)))) from None


def _not_ours(cause: str, fix: str, path: Path | None = None) -> PreflightError:
    return PreflightError(Problem(code="KeyNotOurs", cause=cause, fix=fix, source=Source(str(path)) if path else None))
