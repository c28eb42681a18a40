"""The files that flags name and that every control plane must have alike: for encryption, audit, access and tokens."""

import base64
import json
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

from joinctl.config.control_plane import COMPONENTS, ControlPlane
from joinctl.config.layout import KUBECONFIGS
from joinctl.engine import stored
from joinctl.engine.wants import File, Json, Reader, parsed
from joinctl.errors import PreflightError, Problem, Source
from joinctl.manifests import reading
from joinctl.manifests.named import files_of
from joinctl.manifests.program import Program
from joinctl.pki import shared
from joinctl.pki.certificates import CATALOG

ENCRYPTION = "kube-apiserver --encryption-provider-config"
SIGNING_KEY = "service-account-signing-key-file"
# Serving and client certificates are left out, since they may be one machine's own.
_FLAGS = {
    "kube-apiserver": (
        "admission-control-config-file",
        "audit-policy-file",
        "audit-webhook-config-file",
        "authentication-config",
        "authentication-token-webhook-config-file",
        "authorization-config",
        "authorization-policy-file",
        "authorization-webhook-config-file",
        "egress-selector-config-file",
        "encryption-provider-config",
        "oidc-ca-file",
        "token-auth-file",
        "tracing-config-file",
    ),
    "kube-scheduler": ("config",),
}
_TOKEN_FLAGS = ("service-account-key-file", SIGNING_KEY, "service-account-private-key-file")
_MOST_BYTES = 512 * 1024  # A Secret holds 1 MiB.


def in_pods(pods: Mapping[str, Json]) -> dict[str, Path]:
    """Where each is on the host, by its component and flag."""
    return {
        f"{component} --{flag.name}": path
        for component, names in _FLAGS.items()
        if pods.get(component)
        for flag, _ in Program.of(component, pods[component]).paths()
        if flag.name in names and (path := reading.on_host(pods[component], component, flag.value))
    }


def all_of(cp: ControlPlane, pods: Mapping[str, Json], read: Reader, carried: Mapping[str, bytes]) -> dict[str, Path]:
    """With the service-account keys and the files that files name, each by its flag and its base name.

    A file that is not here yet names others by its `carried` content.
    """
    own = {*shared.paths(cp.cluster).values(), *map(cp.layout.kubeconfig, KUBECONFIGS)}
    own |= {path for spec in CATALOG.values() for path in spec.paths(cp)}
    paths = in_pods(pods)

    def reader(path: Path) -> bytes | None:
        return read(path) or next((carried.get(name) for name in paths if paths[name] == path), None)

    def next_one() -> Iterator[tuple[str, Path]]:
        for component in COMPONENTS:
            for path, flag in files_of(component, pods.get(component) or {}, reader).items():
                if flag in (*_FLAGS.get(component, ()), *_TOKEN_FLAGS) and path not in (*own, *paths.values()):
                    names = (f"{component} --{flag} {path.name}{f' ({n})' if n > 1 else ''}" for n in count(1))
                    yield next(name for name in names if name not in paths), path

    while found := next(next_one(), None):
        paths[found[0]] = found[1]
    return paths


def public_key_to_fetch(pod: Json, read: Reader) -> Path | None:
    """The one missing file that this API server only verifies tokens with. Of two, nothing says which key is whose."""
    server = "kube-apiserver"
    given = set(Program.of(server, pod).items("service-account-key-file")) - {reading.flag(pod, server, SIGNING_KEY)}
    paths = filter(None, (reading.on_host(pod, server, each) for each in given))
    absent = [path for path in paths if path.name != "sa.pub" and not read(path)]
    return absent[0] if len(absent) == 1 else None


def pack(cp: ControlPlane, pods: Mapping[str, Json], read: Reader) -> bytes | None:
    """By flag, and with no folder: where a file goes is for the machine that gets it to say."""
    paths = all_of(cp, pods, read, {})
    found = {name: content for name, path in paths.items() if (content := read(path))}
    if sum(map(len, found.values())) > _MOST_BYTES:
        cause = f"the files that flags name are over {_MOST_BYTES // 1024} KiB together, and this is the largest"
        source = Source(str(paths[max(found, key=lambda name: len(found[name]))]))
        fix = "copy the shared files to each control plane, in place of --upload-certs"
        raise PreflightError(Problem(code="InputTooLarge", cause=cause, fix=fix, source=source))
    files = {name: base64.b64encode(content).decode() for name, content in found.items()}
    return json.dumps({"formatVersion": stored.FORMAT_VERSION, "files": files}).encode() if files else None


def unpack(data: bytes) -> dict[str, bytes]:
    fix = "use the joinctl that uploaded it, or upload again with this one"
    with stored.opened(data, Path("Secret kube-system/kubeadm-certs"), "list of files", fix) as value:
        return {name: base64.b64decode(content, validate=True) for name, content in value["files"].items()}


def wanted(paths: Mapping[str, Path], carried: Mapping[str, bytes], read: Reader) -> list[File]:
    """A file that is there stays. An empty one is what a volume of type FileOrCreate leaves."""
    return [
        File(path=path, content=carried[name], opaque=True)
        for name, path in paths.items()
        if name in carried and not read(path)
    ]


def differences(paths: Mapping[str, Path], carried: Mapping[str, bytes], read: Reader) -> Iterator[Problem]:
    for name, path in paths.items():
        if name in carried and (own := read(path)) and parsed(own) != parsed(carried[name]):
            cause, source = f"it differs from the cluster's file for {name}", Source(str(path))
            fix = "remove it, and the cluster's takes its place"
            if name == ENCRYPTION:
                cause += ", so one API server might not read what another has stored"
                yield Problem(code="EncryptionDiffers", cause=cause, fix=fix, source=source)
            else:
                yield Problem(code="SharedFileDiffers", cause=cause, fix=fix, source=source, warning=True)


def missing(paths: Mapping[str, Path], carried: Mapping[str, bytes], read: Reader) -> Iterator[Problem]:
    fix = (
        "copy it from a control plane; or run `joinctl init phase upload-certs --upload-certs` there, "
        "and give the key that it prints as --certificate-key"
    )
    for name, path in paths.items():
        if name not in carried and read(path) is None:
            cause = f"{' '.join(name.split()[:2])} needs this file, and it is missing here"
            yield Problem(code="SharedFileMissing", cause=cause, fix=fix, source=Source(str(path)))


def other_encryption(*, here: bool, cluster: bool) -> Iterator[Problem]:
    """Each says whether the API server has the flag."""
    if here != cluster:
        has, lacks = ("this one", "the cluster's") if here else ("the cluster's", "this one")
        cause = f"of the API servers, {has} would encrypt what it stores, and {lacks} could not read that"
        fix = "give every control plane the same --encryption-provider-config; if a patch sets it, use the same patches"
        yield Problem(code="EncryptionDiffers", cause=cause, fix=fix)
