"""JSON values as Go's templates read, compare and print them."""

import json
import operator
import re
from decimal import Decimal
from typing import Any

QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
COMPARISONS |= {">": operator.gt, ">=": operator.ge}

_ESCAPES = dict(zip("abfnrtv\\\"'", "\a\b\f\n\r\t\v\\\"'", strict=True))
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|([0-7]{3})|(.))")


class TemplateError(ValueError):
    """The template cannot be read, or does not fit the document."""


def as_read(document: Any) -> Any:
    """Go passes a document through JSON, which makes every number a float."""
    return json.loads(json.dumps(document, sort_keys=True), parse_int=float)


def as_json(value: Any, indent: int | None = None) -> str:
    whole = json.loads(json.dumps(value), parse_float=lambda text: int(text[:-2]) if text[-2:] == ".0" else float(text))
    text = json.dumps(whole, indent=indent, separators=None if indent else (",", ":"), ensure_ascii=False)
    return re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", text)


def unquoted(literal: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[4] and found[4] not in _ESCAPES:
            raise TemplateError(f"{found[0]} in {literal} is not an escape")
        return _ESCAPES[found[4]] if found[4] else chr(int(found[3], 8) if found[3] else int(found[1] or found[2], 16))

    return literal[1:-1] if literal[0] == "`" else _ESCAPE.sub(character, literal[1:-1])


def printed(value: Any) -> str:
    """As the verb %v prints it."""
    if isinstance(value, dict):
        return f"map[{' '.join(f'{key}:{printed(item)}' for key, item in value.items())}]"
    if isinstance(value, list):
        return f"[{' '.join(map(printed, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        exact = Decimal(repr(value)).normalize()
        return f"{exact:f}" if -4 <= exact.adjusted() < 6 else f"{value:.{len(exact.as_tuple().digits) - 1}e}"
    return "<nil>" if value is None else str(value)


def compare(left: Any, sign: str, right: Any) -> bool:
    """Unlike Go, this compares a whole number with a float."""
    kinds = {float if type(each) is int else type(each) for each in (left, right)}
    if sign in ("==", "!=") and None in (left, right):
        return bool(COMPARISONS[sign](left, right))
    if len(kinds) > 1 or not kinds <= ({str, float, bool} if sign in ("==", "!=") else {str, float}):
        raise TemplateError(f"{printed(left)} and {printed(right)} cannot be compared with {sign}")
    return bool(COMPARISONS[sign](left, right))
