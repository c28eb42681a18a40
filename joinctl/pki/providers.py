"""Edits the providers of an EncryptionConfiguration: each stage of a rotation, and a retired key's return."""

import base64
import copy
import hashlib
from collections.abc import Callable
from datetime import datetime
from typing import Any

from joinctl import documents
from joinctl.engine.wants import Json, parsed

KINDS = ("secretbox", "aesgcm", "aescbc")  # The first is the default.
FILE = "encryption.yaml"  # In the certificates' folder, which every API server mounts.
_IDENTITY: Json = {"identity": {}}
_PLAIN: Json = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "EncryptionConfiguration",
    "resources": [{"resources": ["secrets"], "providers": [_IDENTITY]}],
}


def provider(kind: str, secret: bytes, now: datetime) -> Json:
    """Stored values name their key, so no name may ever come again."""
    name = f"key-{now:%Y%m%d}-{hashlib.sha256(secret).hexdigest()[-8:]}"
    return {kind: {"keys": [{"name": name, "secret": base64.b64encode(secret).decode()}]}}


def reading(configuration: bytes, new: Json) -> bytes:
    return _edited(configuration, lambda entry: [*entry["providers"], new])


def writing(configuration: bytes, new: Json) -> bytes:
    return _edited(configuration, lambda entry: [new, *entry["providers"]])


def alone(configuration: bytes, new: Json) -> bytes:
    """Under a wildcard `identity` stays, since no count can tell which plain values the wildcard covers."""

    def providers(entry: Json) -> list[Json]:
        is_open = any("*" in name for name in entry["resources"]) and any(map(_is_plain, entry["providers"]))
        return [new, *[_IDENTITY] * is_open]

    return _edited(configuration, providers)


def unchanged(configuration: bytes) -> bytes:
    return configuration or documents.dump(_PLAIN).encode()


def with_retired(configuration: bytes, retired: bytes, kind: str, name: str) -> bytes | None:
    """With that key of the `retired` configuration last in each entry, so that it only reads. None if it has none."""
    earlier: Any = parsed(unchanged(retired))
    listed = (each[kind] for entry in earlier["resources"] for each in entry["providers"] if each.get(kind) is not None)
    found = [{"keys": [key]} for each in listed for key in each.get("keys") or () if key["name"] == name]
    if kind == "identity":
        return reading(configuration, _IDENTITY)
    return reading(configuration, {kind: found[0]}) if found else None


def _edited(configuration: bytes, providers: Callable[[Json], list[Json]]) -> bytes:
    """Edits the entry for Secrets, and each that encrypts. One that leaves other resources plain stays as it is."""
    document: Any = copy.deepcopy(parsed(unchanged(configuration)))
    entries = document["resources"]
    covering = (entry for name in ("secrets", "*.", "*.*") for entry in entries if name in entry["resources"])
    own = next(covering, None)
    if own is None or ("secrets" not in own["resources"] and _is_plain(own["providers"][0])):
        own = {"resources": ["secrets"], "providers": own["providers"] if own else [_IDENTITY]}
        entries.insert(0, own)
    for entry in entries:
        if entry is own or not _is_plain(entry["providers"][0]):
            entry["providers"] = copy.deepcopy(providers(entry))
    return documents.dump(document).encode()


def _is_plain(one: Json) -> bool:
    return one.get("identity") is not None
