"""The encryption keys that each control plane reports on its Node, so that none writes what another cannot read."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from joinctl.engine.wants import Json
from joinctl.pki import encryption
from joinctl.pki.encryption import Key

ANNOTATION = "joinctl/encryption-keys"
_FORMAT = "v1:"
PLAIN = "identity"
_STORED_AS = {"nodes": "minions", "replicationcontrollers": "controllers", "ingresses": "ingress"}
_STORED_AS |= {"services": "services/specs", "endpoints": "services/endpoints"}

# The keys of each resource, the one that writes first. A key is its provider, its name, and a digest of its secret.
Report = Mapping[str, list[str]]


def of(configuration: bytes | None) -> Report | None:
    """None for a configuration that is not known, or is none that an API server would take."""
    with suppress(ValueError):
        found = encryption.entries(configuration) if configuration else []
        names = (name for entry in found for name in entry.resources)
        report = {name: [label(key) for key in encryption.keys_for(found, name)] for name in names}
        return None if configuration is None else report
    return None


def label(key: Key) -> str:
    provider, _, name = [*key.prefix.split(":"), "", "", "", ""][2:5]
    return f"{provider}:{name}:{hashlib.sha256(key.secret).hexdigest()[:16]}" if key.prefix else PLAIN


def named(label: str) -> str:
    provider, _, name = label.rpartition(":")[0].partition(":")
    return f"the {provider} key {name}" if name else f"{PLAIN} (no encryption)"


def annotation(report: Report) -> str | None:
    return _FORMAT + json.dumps(report, sort_keys=True, separators=(",", ":")) if report else None


def on_node(node: Json) -> Report | None:
    text = (node["metadata"].get("annotations") or {}).get(ANNOTATION, "")
    with suppress(ValueError, TypeError, AttributeError):
        if text.startswith(_FORMAT):
            return {name: list(keys) for name, keys in json.loads(text.removeprefix(_FORMAT)).items()}
    return None


def keys_for(report: Report, resource: str) -> list[str]:
    names = (resource, f"*.{resource.partition('.')[2]}", "*.*")
    return next((report[name] for name in names if report.get(name)), [PLAIN])


def unread(writer: Report, reader: Report) -> Iterator[tuple[str, str]]:
    """Each resource that `writer` stores with a key that `reader` lacks, and that key."""
    for resource in {**writer, **reader}:
        if (key := keys_for(writer, resource)[0]) not in keys_for(reader, resource):
            yield resource, key


def prefixes(resources: Collection[str]) -> list[str]:
    """Where etcd has them, below the API server's root. A built-in resource's path has no group."""
    if any("*" in name for name in resources):
        return [""]
    pairs = [name.partition(".")[::2] for name in resources]
    own = {f"{_STORED_AS.get(plural, plural)}/" for plural, _ in pairs}
    return sorted(own | {f"{group}/{plural}/" for plural, group in pairs if "." in group})


def writing(report: Report) -> Report:
    """All that a control plane which reports nothing is known to have, if it works beside this one."""
    return {resource: keys[:1] for resource, keys in report.items()}


def between(has: Report | None, gets: Report) -> Report:
    """For an API server that is about to change: the key that will write, and those that it has before and after."""
    return {
        resource: [writer, *(key for key in others if key in keys_for(has or {}, resource))]
        for resource, (writer, *others) in gets.items()
    }
