"""Durations in Go's notation, as kubeadm's flags and files have them."""

import re
from fractions import Fraction

_SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ms": 10**6}
_UNITS |= {"s": _SECOND, "m": 60 * _SECOND, "h": 3600 * _SECOND}
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")


def parse_duration(text: str) -> float:
    """Seconds. Raises ValueError for what Go refuses, such as `1d` or a bare `30`."""
    body = text[1:] if text.startswith(("+", "-")) else text
    if body == "0":
        return 0.0
    if not 0 < len(body) < 200 or _PART.sub("", body):
        raise ValueError(f"{text!r} is not a duration such as 90s, 15m or 24h (there is no unit for days)")
    nanoseconds = sum(int(Fraction(number) * _UNITS[unit]) for number, unit in _PART.findall(body))
    if nanoseconds >= 2**63:
        raise ValueError(f"{text!r} is longer than the longest duration, about 292 years")
    return (-nanoseconds if text.startswith("-") else nanoseconds) / _SECOND


def format_duration(seconds: float) -> str:
    """As Go prints it: `1h0m0s`, `1m30s`, `500ms`."""
    sign, nanoseconds = "-" * (seconds < 0), round(abs(Fraction(repr(float(seconds)))) * _SECOND)
    if nanoseconds == 0:
        return "0s"
    if nanoseconds < _SECOND:
        unit = next(unit for unit in ("ms", "\u00b5s", "ns") if nanoseconds >= _UNITS[unit])
        return sign + _decimal(nanoseconds, unit)
    minutes, rest = divmod(nanoseconds, _UNITS["m"])
    hours, minutes = divmod(minutes, 60)
    return sign + (f"{hours}h" if hours else "") + (f"{minutes}m" if hours or minutes else "") + _decimal(rest, "s")


def _decimal(nanoseconds: int, unit: str) -> str:
    whole, fraction = divmod(nanoseconds, _UNITS[unit])
    return f"{whole}.{fraction:0{len(str(_UNITS[unit])) - 1}d}".rstrip("0").rstrip(".") + unit
