"""Whether an API server with a given encryption configuration can read the objects that etcd holds."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from joinctl.engine.wants import parsed

_ENCRYPTED = re.compile(rb"k8s:enc:(\w+):v\d:([^:]+):")
_PLAIN = (b"k8s\0", b"{", b"\xd9\xd9\xf7")  # How an object begins in protobuf, JSON and CBOR.
_IDENTITY = ("identity", "")
_Group = tuple[str, str, str]  # A resource, a provider and a key's name.
# Resources that are stored under another name.
_STORED_AS = {"minions": "nodes", "controllers": "replicationcontrollers", "ingress": "ingresses"}


@dataclass(frozen=True, order=True)
class Unreadable:
    """The objects of one resource that one key has written."""

    resource: str
    provider: str
    key: str  # Its name; empty for `identity`.
    count: int
    name_is_known: bool  # The configuration has a key of that name, with another secret.


def is_configuration(content: bytes) -> bool:
    value = parsed(content)
    return isinstance(value, dict) and value.get("kind") == "EncryptionConfiguration"


def unreadable(
    values: Iterable[tuple[bytes, bytes]], configuration: bytes, original: bytes = b"", *, prefix: str = "/registry"
) -> list[Unreadable]:
    """`values` are etcd's keys and values. `original` is the configuration that they were written under, if known."""
    counts, samples = Counter[_Group](), dict[_Group, list[tuple[bytes, bytes]]]()
    start = f"/{prefix.strip('/')}/".encode()
    for path, value in (pair for pair in values if pair[0].startswith(start)):
        found = _ENCRYPTED.match(value)
        provider, name = (found[1].decode(), found[2].decode(errors="replace")) if found else _IDENTITY
        group = (_resource(path.removeprefix(start)), provider, name)
        counts[group] += 1
        samples[group] = [*samples.get(group, [])[:1], (path, value[found.end() :] if found else b"")]
    problems, now, then = [], parsed(configuration), parsed(original)
    for (resource, provider, name), count in counts.items():
        keys = _keys(now, resource, wildcards=provider != "identity")
        secrets = keys.get((provider, name), [])
        if provider == "identity":
            is_read = not keys or _IDENTITY in keys
        elif provider in ("aescbc", "aesgcm"):  # A key may have changed under its name, so try the first and last.
            tried = samples[resource, provider, name]
            is_read = all(any(_opens(provider, secret, *sample) for secret in secrets) for sample in tried)
        else:
            is_read = bool(secrets) and set(_keys(then, resource).get((provider, name), [])) <= set(secrets)
        if not is_read:
            problems.append(Unreadable(resource, provider, name, count, name_is_known=bool(secrets)))
    return sorted(problems)


def _resource(path: bytes) -> str:
    """From RESOURCE/... or GROUP/RESOURCE/..., where a group has a dot."""
    first, second, *_ = (*path.decode(errors="replace").split("/"), "")
    if "." in first:
        return f"{second}.{first}"
    return second if (first, second) == ("services", "endpoints") else _STORED_AS.get(first, first)


def _keys(configuration: Any, resource: str, *, wildcards: bool = True) -> Mapping[tuple[str, str], list[str]]:
    """The secrets by provider and name. A built-in resource's path hides its group, so any group's entry may count."""
    found: dict[tuple[str, str], list[str]] = {}
    group = resource.partition(".")[2]

    def entries(covers: Callable[[str], bool]) -> list[Any]:
        return [entry for entry in configuration["resources"] if any(map(covers, entry["resources"]))]

    def may_cover(name: str) -> bool:
        return name in ("*.*", f"*.{group}") if group else name.startswith(("*.", f"{resource}."))

    with suppress(AttributeError, KeyError, TypeError):  # The API server refuses such a file, and says why.
        for entry in entries(lambda name: name == resource) or (entries(may_cover) if wildcards else []):
            for provider, key in listed(entry["providers"]):
                found.setdefault((provider, str(key.get("name", ""))), []).append(str(key.get("secret", "")))
    return found


def listed(providers: Any) -> Iterator[tuple[str, Any]]:
    """Each provider's name with each of its keys. A KMS provider is its own key, and `identity` has an empty one."""
    for provider, settings in (pair for each in providers for pair in each.items() if pair[1] is not None):
        yield from ((provider, key) for key in settings.get("keys", [settings]))


def _opens(provider: str, secret: str, path: bytes, data: bytes) -> bool:
    with suppress(ValueError, InvalidTag):
        key = base64.b64decode(secret)
        if provider == "aesgcm":
            return bool(AESGCM(key).decrypt(data[:12], data[12:], path))
        plain = Cipher(algorithms.AES(key), modes.CBC(data[:16])).decryptor().update(data[16:])
        return plain.startswith(_PLAIN) and 0 < plain[-1] <= 16 and plain.endswith(plain[-1:] * plain[-1])
    return False
