"""The API server's flags on which stored data and issued tokens depend, and how to keep them in an earlier manifest."""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from joinctl.config.control_plane import API_SERVER
from joinctl.engine.wants import Json, Reader
from joinctl.manifests import reading
from joinctl.manifests.program import Program, mount_point
from joinctl.pki import token_keys

ENCRYPTION = "encryption-provider-config"
ISSUER, AUDIENCES, KEY_FILE = "service-account-issuer", "api-audiences", "service-account-key-file"

Flags = Mapping[str, Sequence[str]]  # Each flag's values.


@dataclass(frozen=True)
class ApiServer:
    """A manifest, with the files as that API server has them or would have them."""

    pod: Json
    read: Reader
    is_pod: bool = True  # A host process also sees the files that no volume holds.

    def values(self, flag: str) -> list[str]:
        flags = Program.of(API_SERVER, self.pod).flags if self.pod.get("spec") else ()
        return [each.value for each in flags if each.name == flag and each.value]

    def files(self, flag: str) -> list[Path]:
        found = {each: reading.on_host(self.pod, API_SERVER, each) for each in self.values(flag)}
        return [path or Path(value) for value, path in found.items() if path or not self.is_pod]

    @property
    def encryption(self) -> bytes | None:
        """The encryption configuration: empty if there is none, and None if its content is not known."""
        return self.read(paths[-1]) if (paths := self.files(ENCRYPTION)) else b""

    @property
    def audiences(self) -> list[str]:
        return [each for value in self.values(AUDIENCES) for each in value.split(",")] or self.values(ISSUER)

    @property
    def verifying_keys(self) -> set[bytes]:
        return {key for path in self.files(KEY_FILE) for key in token_keys.in_file(self.read(path) or b"")}

    @property
    def signing_keys(self) -> set[bytes]:
        """Where the private key has been replaced since, it was one of those that it verifies with."""
        contents = [self.read(path) for path in self.files("service-account-signing-key-file")[-1:]]
        return self.verifying_keys if None in contents else set(token_keys.in_file(b"".join(filter(None, contents))))


def rejected(signer: ApiServer, verifier: ApiServer) -> Iterator[tuple[str, str]]:
    """Each flag of `verifier` for which it refuses the service account tokens of `signer`, with what it lacks."""
    if (issuers := signer.values(ISSUER)) and verifier.values(ISSUER) and issuers[0] not in verifier.values(ISSUER):
        yield ISSUER, issuers[0]
    elif signer.audiences and verifier.audiences and set(signer.audiences).isdisjoint(verifier.audiences):
        yield AUDIENCES, signer.audiences[0]
    if verifier.verifying_keys and not signer.signing_keys <= verifier.verifying_keys:
        yield KEY_FILE, "the key that signs them"


def keeping(earlier: ApiServer, now: ApiServer, flags: Flags) -> Json:
    """The earlier manifest with these flags, and with the present volumes that hold what they name."""
    pod = copy.deepcopy(earlier.pod)
    own = reading.container(pod, API_SERVER)
    volumes = {each["name"]: each for each in now.pod["spec"].get("volumes") or []}
    for part in {"command", "args"} & own.keys():
        own[part] = [word for word in own[part] if word.removeprefix("--").partition("=")[0] not in flags]
    own["command"] += [f"--{name}={value}" for name, values in flags.items() for value in values]
    sockets = re.findall(r"unix://(/[^\s\"',}]+)", (now.encryption or b"").decode(errors="replace"))  # Of a KMS.
    for inside in (*(value for values in flags.values() for value in values), *sockets * (ENCRYPTION in flags)):
        if (path := reading.on_host(now.pod, API_SERVER, inside)) and path != reading.on_host(pod, API_SERVER, inside):
            mounts = reading.container(now.pod, API_SERVER)["volumeMounts"]
            holders = (each for each in mounts if PurePosixPath(inside).is_relative_to(mount_point(each)))
            mount = max(holders, key=lambda each: len(each["mountPath"]))
            own["volumeMounts"] = _with(own.get("volumeMounts") or [], mount, "mountPath")
            pod["spec"]["volumes"] = _with(pod["spec"].get("volumes") or [], volumes[mount["name"]], "name")
    return pod


def _with(entries: Iterable[Json], entry: Json, key: str) -> list[Json]:
    return [*(each for each in entries if each[key] != entry[key]), entry]
