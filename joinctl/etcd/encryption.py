"""Whether an API server with a given encryption configuration can read the objects that etcd holds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from joinctl.pki import encryption
from joinctl.pki.encryption import Key, ResourceKeys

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


def entries_in(configuration: bytes) -> list[ResourceKeys]:
    """Empty for a file that is no EncryptionConfiguration."""
    with suppress(ValueError):
        return encryption.entries(configuration)
    return []


def unreadable(
    values: Iterable[tuple[bytes, bytes]], configuration: bytes, *, prefix: str = "/registry"
) -> list[Unreadable]:
    """`values` are etcd's keys and values, and `prefix` is the API server's --etcd-prefix."""
    entries, start = entries_in(configuration), f"/{prefix.strip('/')}/"
    known, failed = dict[tuple[str, str], list[Key]](), Counter[tuple[str, str]]()
    for path, value in ((path.decode(errors="replace"), value) for path, value in values):
        if path.startswith(start):
            group = (_resource(path.removeprefix(start)), encryption.prefix_of(value))
            if group not in known:
                known[group] = _keys(entries, *group)
            failed[group] += not any(key.opens(path, value) for key in known[group])
    found = []
    for (resource, written_by), count in (+failed).items():
        _, _, provider, _, name, *_ = (written_by or "::identity::").split(":") + [""] * 2
        found.append(Unreadable(resource, provider, name, count, name_is_known=bool(known[resource, written_by])))
    return sorted(found)


def _resource(path: str) -> str:
    """From RESOURCE/... or GROUP/RESOURCE/..., where a group has a dot."""
    first, second, *_ = (*path.split("/"), "")
    if "." in first:
        return f"{second}.{first}"
    return second if (first, second) == ("services", "endpoints") else _STORED_AS.get(first, first)


def _keys(entries: Sequence[ResourceKeys], resource: str, written_by: str) -> list[Key]:
    """The keys of that prefix. A built-in resource's path hides its group, so any group that is named may be it.

    A plain value counts only against an entry of its own: the API server also stores some that no wildcard covers.
    """
    names = {name for entry in entries for name in entry.resources}
    if resource not in names and not written_by:
        return [Key()]
    groups = set() if resource in names or "." in resource else {name.partition(".")[2] for name in names}
    candidates = (resource, *(f"{resource}.{group}" for group in groups - {"", "*"}))
    return [key for name in candidates for key in encryption.keys_for(entries, name) if key.prefix == written_by]
