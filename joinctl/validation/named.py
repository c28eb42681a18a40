"""Checks the content of a file that a component reads. No problem quotes it, since it may hold keys."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from joinctl import documents
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem, Source
from joinctl.manifests import reading
from joinctl.pki import keys

_KINDS = {"audit-policy-file": "Policy", "encryption-provider-config": "EncryptionConfiguration"}
_SPELT = {"EncryptionConfig": "EncryptionConfiguration"}  # The API server still takes the name of its first docs.
_LEVELS = ("None", "Metadata", "Request", "RequestResponse")
_KEY_BYTES = {"aescbc": (16, 24, 32), "aesgcm": (16, 24, 32), "secretbox": (32,), "identity": (), "kms": ()}
_CERTIFICATES = re.compile(r"ca-?file$|certificate-authority$|^cluster-signing.*cert-file$")
_PRIVATE_KEYS = re.compile(r"^(cluster-signing.*|service-account-(private|signing))-key-file$")

Fault = tuple[tuple[str | int, ...], str]  # Where in the document, and what is wrong there.


def check(component: str, pod: Json, flag: str, path: Path, content: bytes | None) -> Iterator[Problem]:
    """Of a file that the flag leads to only through another, it is enough that it is there."""
    is_direct = path == reading.on_host(pod, component, reading.flag(pod, component, flag))

    def problem(complaint: str, source: Source | None = None) -> Problem:
        cause = f"{complaint}, so {component} could not work with it (--{flag})"
        return Problem(code="InvalidFile", cause=cause, fix="correct this file", source=source or Source(str(path)))

    if content is None:
        yield problem("there is no such file")
    elif is_direct and _CERTIFICATES.search(flag) and not keys.certificates_in(content):
        yield problem("it has no certificate in PEM")
    elif is_direct and flag.startswith("cluster-signing") and keys.certificates_in(content)[1:]:
        fix = "leave the flag to joinctl, which gives the signer a file of its own; or name a file with one certificate"
        yield replace(problem("it has more than one certificate"), fix=fix)
    elif is_direct and _PRIVATE_KEYS.search(flag) and b"PRIVATE KEY-----" not in content:
        yield problem("it has no private key in PEM")
    elif is_direct and flag in _KINDS:
        try:
            found = documents.parse(content, str(path))
        except InputError as error:
            yield from (problem(each.cause, each.source) for each in error.problems)
            return
        value = found[0].value if found else None
        if not isinstance(value, dict) or _SPELT.get(str(value.get("kind")), value.get("kind")) != _KINDS[flag]:
            yield problem(f"its kind is not {_KINDS[flag]}")
        else:
            faults = _audit_policy(value) if value["kind"] == "Policy" else _encryption(value)
            yield from (problem(complaint, found[0].locate(where)) for where, complaint in faults)


def _audit_policy(policy: Any) -> Iterator[Fault]:
    if not _entries(policy, "rules"):
        yield ("rules",), "it has no rules"
    for index, rule in _entries(policy, "rules"):
        if rule.get("level") not in _LEVELS:
            yield ("rules", index, "level"), f"this rule's level is none of {', '.join(_LEVELS)}"


def _encryption(configuration: Any) -> Iterator[Fault]:
    if not _entries(configuration, "resources"):
        yield ("resources",), "it has no resources"
    for index, entry in _entries(configuration, "resources"):
        if not _entries(entry, "providers"):
            yield ("resources", index), "this entry has no providers"
        for position, provider in _entries(entry, "providers"):
            where = ("resources", index, "providers", position)
            if (
                len(names := [name for name in provider if provider[name] is not None]) != 1
                or names[0] not in _KEY_BYTES
            ):
                yield where, f"this provider is not exactly one of {', '.join(_KEY_BYTES)}"
            elif sizes := _KEY_BYTES[names[0]]:
                for number, key in _entries(provider[names[0]], "keys") or [(0, {})]:
                    if not key.get("name") or _size(key.get("secret")) not in sizes:
                        lengths = " or ".join(map(str, sizes))
                        yield (*where, names[0], "keys", number), f"a key needs a name, and {lengths} bytes in base64"


def _entries(holder: Any, field: str) -> list[tuple[int, dict[str, Any]]]:
    value = holder.get(field) if isinstance(holder, dict) else None
    return (
        [(index, each if isinstance(each, dict) else {}) for index, each in enumerate(value)]
        if isinstance(value, list)
        else []
    )


def _size(secret: object) -> int:
    with suppress(ValueError):
        return len(base64.b64decode(str(secret)))
    return 0
