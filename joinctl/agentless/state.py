"""What a control plane without an agent remembers between runs."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from joinctl.config.model import ClusterConfiguration
from joinctl.errors import JoinctlError, Problem, Source
from joinctl.node.settings import lasting

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class SavedControlPlane:
    name: str = ""
    address: str = ""
    ports: dict[str, int] = field(default_factory=dict)
    bin_dir: str = ""
    version: str = ""
    identity: dict[str, str] = field(default_factory=dict)
    started: str = ""  # The digest of the processes as they were last started.
    finished: str = ""  # The version and the URL with which init last reached its end.
    # Paths inside the home are relative, so resetting a copy of it leaves the original alone.
    made: list[str] = field(default_factory=list)  # Files, and folders that go only if they are empty.
    trees: list[str] = field(default_factory=list)  # Folders that go with all that is in them.
    unknown: dict[str, Any] = field(default_factory=dict)  # A later release's fields, which are written back.

    def dump(self) -> bytes:
        known = {name: value for name, value in asdict(self).items() if name != "unknown"}
        return json.dumps({"formatVersion": FORMAT_VERSION, **known, **self.unknown}, indent=2).encode() + b"\n"

    @classmethod
    def parse(cls, data: bytes, name: str) -> "SavedControlPlane":
        try:
            value = json.loads(data)
            version = value.pop("formatVersion")
            known = {each.name: value.pop(each.name) for each in fields(cls) if each.name != "unknown"}
            if version == FORMAT_VERSION and (state := cls(**known, unknown=value))._is_well_typed():
                return state
        except (ValueError, TypeError, KeyError, AttributeError):
            pass
        cause = "this record of a control plane is damaged, or comes from a newer joinctl"
        fix = "use the joinctl that made it, or restore the file"
        raise JoinctlError(Problem(code="UnreadableRecord", cause=cause, fix=fix, source=Source(name)))

    def _is_well_typed(self) -> bool:
        blank = SavedControlPlane()
        return (
            all(type(value) is type(getattr(blank, key)) for key, value in vars(self).items())
            and all(isinstance(port, int) for port in self.ports.values())
            and all(isinstance(path, str) and path for path in (*self.made, *self.trees))
        )

    def differences(self, identity: dict[str, str]) -> Iterator[str]:
        for key, has in self.identity.items():
            if has != (wanted := identity.get(key, has)):
                yield f"{key} is {has or 'unset'}, not {wanted or 'unset'}"


def identity_of(cluster: ClusterConfiguration, root: str) -> dict[str, str]:
    """With the folders that hold its keys and data."""
    etcd = cluster.etcd.stacked
    return lasting(cluster) | {
        "certificatesDir": cluster.certificates_dir.removeprefix(f"{root}/"),
        "etcd's dataDir": etcd.data_dir.removeprefix(f"{root}/") if etcd else "",
    }
