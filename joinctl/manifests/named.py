"""The files that a component reads: those that its flags name, and those that such a file names in turn."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from joinctl.engine.wants import Json, Reader, parsed
from joinctl.manifests import reading
from joinctl.manifests.program import WRITTEN, Program

_REPEATED = ("service-account-key-file", "tls-sni-cert-key")  # Of any other flag, only the last counts.
# The fields that name a file in a kubeconfig, and in the configuration of admission, authorization, egress and the
# scheduler. A file of the first kind may name more.
_CONFIGURATIONS = ("path", "kubeConfigFile", "kubeconfig")
_CREDENTIALS = (
    *("certificate-authority", "client-certificate", "client-key", "tokenFile"),
    *("caBundle", "clientCert", "clientKey", "caFile", "certFile", "keyFile"),
)


def files_of(component: str, pod: Json, read: Reader) -> dict[Path, str]:
    """Each file's place on the host, with the flag that leads to it. It may be missing there."""
    found: dict[Path, str] = {}

    def follow(inside: str, flag: str, *, is_configuration: bool) -> None:
        path = reading.on_host(pod, component, posixpath.normpath(inside))
        if path is None or path in found:
            return
        found[path] = flag
        for field, value in _fields(parsed(read(path) or b"")) if is_configuration else ():
            follow(posixpath.join(posixpath.dirname(inside), value), flag, is_configuration=field in _CONFIGURATIONS)

    for flag, value in _values(Program.of(component, pod)) if pod.get("spec") else ():
        follow(value, flag, is_configuration="config" in flag)
    return found


def _values(program: Program) -> Iterator[tuple[str, str]]:
    for flag, _ in program.paths():
        if flag.name in _REPEATED:  # An SNI certificate is `CERTIFICATE,KEY:NAMES`.
            given = (each.value.partition(":")[0] for each in program.flags if each.name == flag.name)
            yield from ((flag.name, path) for value in given for path in value.split(","))
        elif flag.name not in WRITTEN:
            yield flag.name, flag.value


def _fields(value: object) -> Iterator[tuple[str, str]]:
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in pairs:
        if key in (*_CONFIGURATIONS, *_CREDENTIALS) and item and isinstance(item, str):
            yield str(key), item
        else:
            yield from _fields(item)
