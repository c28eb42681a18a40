"""What is left of an object once Go has read it into its type and written it again, as kubeadm does after patching."""

from typing import Any

from joinctl.schema import values
from joinctl.schema.types import Field, Structs, element, structs
from joinctl.versions import Version


def retype(kind: str, value: dict[str, Any], version: Version, *, keep_unknown: bool = False) -> dict[str, Any]:
    """Drops unknown fields and optional zeros, adds required ones and normalises quantities. Check the types first."""
    result: dict[str, Any] = _retype(structs(version), kind, value, keep_unknown)
    return result


def _retype(table: Structs, type_: str, value: Any, keep_unknown: bool) -> Any:
    if value is None and type_.startswith(("*", "[]", "{}")):
        return None
    type_ = type_.lstrip("*")
    if type_.startswith("[]"):
        return [_retype(table, element(type_), item, keep_unknown) for item in value]
    if type_.startswith("{}"):
        return {key: _retype(table, element(type_), item, keep_unknown) for key, item in value.items()}
    if type_ not in table:
        return values.zero(type_) if value is None else values.written(type_, value)
    given = value or {}
    result = {key: item for key, item in given.items() if keep_unknown and key not in table[type_]}
    for key, field in table[type_].items():
        item = _retype(table, field.type, given.get(key), keep_unknown)
        if not _left_out(field, item):
            result[key] = item
    return result


def _left_out(field: Field, value: Any) -> bool:
    if field.omit_zero and not value:
        return True
    if field.type.startswith("*"):
        return field.omit_empty and value is None
    # Go never counts a struct as empty, and structs are the types with a capital.
    return field.omit_empty and not value and not field.type[0].isupper()
