"""Single values: what each Go type accepts, and how it is written back."""

import re
from datetime import datetime, timezone
from typing import Any

from joinctl.documents.durations import parse_duration
from joinctl.schema import quantities

_RANGES = {"int32": range(-(2**31), 2**31), "int64": range(-(2**63), 2**63)}
_RANGES |= {"uint32": range(2**32), "uint64": range(2**64)}
_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:[.,]\d+)?(Z|[-+]\d\d:\d\d)")

WANTED = {
    "string": "text",
    "bool": "true or false",
    "float": "a number",
    **{name: f"a whole number ({name})" for name in _RANGES},
    **dict.fromkeys(("Duration", "TimeOrMetaDuration"), "a duration such as 30s, 5m or 24h"),
    **dict.fromkeys(("Quantity", "QuantityValue"), "a quantity such as 500m, 2 or 1Gi"),
    "IntOrString": "a whole number or text",
    "Time": "a time such as 2025-01-31T12:00:00Z",
    "FieldsV1": "anything",
}


def written(type_: str, value: Any) -> Any:
    """`value` as Go would write it after reading it as `type_`. Raises ValueError if Go would not read it."""
    if isinstance(value, str):
        if type_ in ("string", "IntOrString"):
            return value
        if type_ == "Time":
            return _utc(value)
        if type_ in ("Duration", "TimeOrMetaDuration"):
            parse_duration(value)
            return value
    elif isinstance(value, bool):
        if type_ == "bool":
            return value
    elif isinstance(value, int | float):
        whole = {"IntOrString": "int32", "TimeOrMetaDuration": "int64"}.get(type_, type_)
        if type_ == "float" or (value == int(value) and int(value) in _RANGES.get(whole, ())):
            return value
    if type_ in ("Quantity", "QuantityValue") and isinstance(value, str | int | float) and not isinstance(value, bool):
        return quantities.canonical(value)
    if type_ == "FieldsV1":
        return value
    raise ValueError(f"not {WANTED[type_]}")


def zero(type_: str) -> Any:
    """What Go writes for a field that was never set."""
    texts = {"string": "", "Quantity": "0", "QuantityValue": "0", "Duration": "0s"}
    return {**texts, "bool": False, "Time": None, "FieldsV1": None}.get(type_, 0)


def _utc(text: str) -> str | None:
    match = _TIME.fullmatch(text)
    if not match:
        raise ValueError("not a time")
    try:
        moment = datetime.fromisoformat(match[1] + match[2].replace("Z", "+00:00")).astimezone(timezone.utc)
    except OverflowError:
        raise ValueError("not a time") from None
    result = moment.isoformat().replace("+00:00", "Z")
    return None if result == "0001-01-01T00:00:00Z" else result
