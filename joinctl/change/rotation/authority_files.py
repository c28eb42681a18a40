"""A node's files at one stage of a CA's rotation or renewal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cryptography import x509

from joinctl.change import stages
from joinctl.change.observed import Observed
from joinctl.change.rotation.copies import Copy
from joinctl.config.control_plane import ControlPlane
from joinctl.config.model import DEFAULT_CERTIFICATES_DIR
from joinctl.engine.wants import Absent, File, Want, parsed
from joinctl.kubelet.credentials import current_certificate
from joinctl.manifests.flags import SIGNER
from joinctl.node.plan import KUBELET
from joinctl.objects.rotation import Rotation
from joinctl.pki import authorities, checks, contexts, keys, renewal
from joinctl.pki.certificates import CATALOG

Edit = Callable[[bytes], bytes]
_REISSUED = (stages.KUBELETS.name, stages.DROP.name)  # The stages at which no kubelet has the CA that goes.


def trusting(rotation: Rotation) -> Edit:
    """Gives a bundle the CAs of this stage, and leaves it any others."""
    both = [_certificate(rotation.old), _certificate(rotation.new)]
    is_alone = rotation.is_renewal or rotation.stage == stages.DROP.name
    wanted = [_certificate(rotation.staying)] if is_alone else both
    return lambda held: authorities.bundle(held, wanted, set(map(keys.pin, both)))


def of_control_plane(observed: Observed, copy: Copy, cp: ControlPlane) -> Iterator[Want]:
    """The first certificate in a CA's file signs, and its key is beside it."""
    rotation, (path, key_path) = copy.rotation, CATALOG[copy.rotation.subject].paths(cp)
    is_first = rotation.stage == stages.TRUST.name
    signer = _certificate(rotation.old if is_first else rotation.staying)
    bundle = authorities.bundle(trusting(rotation)(observed.read(path) or b""), [signer], ())
    wants = [File(path=path, content=bundle, mode=0o644, opaque=True)]
    if not (is_first or rotation.is_renewal or _is_pair(signer, observed.read(key_path))):
        wants.insert(0, File(path=key_path, content=copy.staying, opaque=True))
    yield from wants
    if rotation.subject == "ca":
        if len(keys.certificates_in(bundle)) == 1:
            yield Absent(path=path.with_name(SIGNER))
        yield from (found := list(of_node(observed.having(wants), rotation)))
        wants += [each for each in found if isinstance(each, File)]
    if not (is_first or rotation.is_renewal):
        yield from _leaves(observed.having(wants), rotation, cp)


def of_node(observed: Observed, rotation: Rotation) -> Iterator[Want]:
    yield from retrusted(observed, trusting(rotation))
    if rotation.stage in _REISSUED:
        yield from without_serving_certificate(observed, [_certificate(rotation.going)])


def caught_up(observed: Observed, bundle: bytes) -> Iterator[Want]:
    """For a node that has missed a whole rotation or renewal. Its record comes first, and so stays this cluster's."""
    new, old = keys.load_certificates(bundle), keys.certificates_in(observed.installed.kubeconfigs[KUBELET].ca)
    gone = [each for each in old if keys.pin(each) not in map(keys.pin, new)]
    if (remembered := observed.installed.remembered) and gone:
        yield replace(remembered, pins=remembered.pins.union(map(keys.pin, new))).file(observed.layout.remembered)
    yield from without_serving_certificate(observed, gone)
    yield from retrusted(observed, lambda held: authorities.bundle(held, new, observed.installed.pins))


def retrusted(observed: Observed, edit: Edit) -> Iterator[File]:
    """The kubelet's CA file and the kubeconfigs, where the `edit` gives them other CAs. Their order means nothing."""

    def edited(held: bytes) -> bytes | None:
        return None if {*keys.certificates_in(held)} == {*keys.certificates_in(new := edit(held))} else new

    bundles = {path: edited(observed.read(path) or b"") for path in ca_files(observed)}
    yield from (
        files := [File(path=path, content=new, mode=0o644, opaque=True) for path, new in bundles.items() if new]
    )
    for path in map(observed.layout.kubeconfig, contexts.IDENTITIES):
        access = contexts.access_in(path, observed.having(files).read)  # It may name one of those.
        if access and access.ca and (bundle := edited(access.ca)):
            yield renewal.with_authorities(path, bundle, observed.read)


def ca_files(observed: Observed) -> list[Path]:
    """Those that hold the cluster's CA. A kubelet may have been given another for its clients."""
    named: list[Path] = []
    with suppress(LookupError, TypeError):
        config = parsed(observed.read(observed.layout.kubelet_config) or b"")
        named.append(Path(config["authentication"]["x509"]["clientCAFile"]))  # type: ignore[index]
    paths = {observed.installed.certificates_dir / "ca.crt", Path(DEFAULT_CERTIFICATES_DIR, "ca.crt"), *named}
    own = {*observed.installed.pins, *(observed.installed.remembered.pins if observed.installed.remembered else ())}
    return sorted(path for path in paths if own & set(map(keys.pin, keys.certificates_in(observed.read(path)))))


def without_serving_certificate(observed: Observed, issuers: Sequence[x509.Certificate]) -> Iterator[Absent]:
    """A kubelet that finds none asks for one as it starts."""
    client = current_certificate(observed.ask.kubelet_flags(), observed.layout)
    if _is_from(observed.read(path := client.with_name("kubelet-server-current.pem")), issuers):
        yield Absent(path=path)


def kubelet_is_due(observed: Observed, rotation: Rotation) -> bool:
    access = observed.installed.kubeconfigs.get(KUBELET)
    is_time = rotation.subject == "ca" and rotation.stage in _REISSUED
    return is_time and is_from_going(access.certificate if access else b"", rotation)


def is_from_going(pem: bytes, rotation: Rotation) -> bool:
    return _is_from(pem, [_certificate(rotation.going)])


def _leaves(observed: Observed, rotation: Rotation, cp: ControlPlane) -> Iterator[File]:
    """Each gets a new key. One from another issuer is the operator's own, and stays."""
    going, staying = [_certificate(rotation.going)], [_certificate(rotation.staying)]
    has_bridge = not rotation.back and rotation.stage != stages.DROP.name
    for held in (each for each in renewal.leaves(cp, observed.read) if each.ca == rotation.subject):
        if not held.certificate:
            continue
        chain = rotation.cross_signed.encode() if has_bridge and held.name == "apiserver" else b""
        is_new = checks.descends([held.certificate], staying)
        # A kill may have come between a key and its certificate.
        is_parted = held.name in CATALOG and not _is_pair(
            held.certificate, observed.read(held.path.with_suffix(".key"))
        )
        if checks.descends([held.certificate], going) or (is_new and is_parted):
            *key, certificate = renewal.renewed(replace(held, chain=()), cp, observed.read)
            yield from (*key, replace(certificate, content=certificate.content + chain))
        elif is_new and held.name == "apiserver":
            yield File(path=held.path, content=keys.certificate_pem(held.certificate) + chain, mode=0o644, opaque=True)


def _certificate(pem: str) -> x509.Certificate:
    return keys.load_certificates(pem.encode())[0]


def _is_from(pem: bytes | None, issuers: Sequence[x509.Certificate]) -> bool:
    return any(checks.descends([leaf], issuers) for leaf in keys.certificates_in(pem)[:1])


def _is_pair(certificate: x509.Certificate, key: bytes | None) -> bool:
    with suppress(ValueError):
        return keys.belong_together(keys.load_key(key or b""), certificate)
    return False
