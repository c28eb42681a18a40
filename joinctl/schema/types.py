"""Kubernetes' Go types, from the tables that scripts/generate_schema.py takes out of each kubeadm.

A type is written `string`, `int32`, a struct's name, `*T` (optional), `[]T` (a list) or `{}T` (a map).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from joinctl.releases import release
from joinctl.versions import Version

FORMAT = 1
# Structs in Go, but single values in YAML.
SELF_PARSING = ("Duration", "FieldsV1", "IntOrString", "Quantity", "QuantityValue", "Time", "TimeOrMetaDuration")


@dataclass(frozen=True, kw_only=True)
class Field:
    type: str
    omit_empty: bool = False
    omit_zero: bool = False
    # How a strategic patch treats it. A list with no merge key is replaced; one with the key "" holds scalars.
    merge_key: str | None = None


Structs = Mapping[str, Mapping[str, Field]]


def structs(version: Version) -> Structs:
    """The fields of every struct, by the struct's name. Other releases get the nearest table."""
    return _load(release(version).basis)


def element(type_: str) -> str:
    """What a list or a map holds."""
    return type_[2:].lstrip("*")


@cache
def _load(basis: Version) -> Structs:
    table = release(basis).data("schema")
    return {name: {key: _field(text) for key, text in fields.items()} for name, fields in table["structs"].items()}


@cache
def _field(text: str) -> Field:
    type_, *options = text.split()
    return Field(
        type=type_,
        omit_empty="omitempty" in options,
        omit_zero="omitzero" in options,
        merge_key=next((option.removeprefix("merge=") for option in options if option.startswith("merge=")), None),
    )
