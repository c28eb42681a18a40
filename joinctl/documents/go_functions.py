"""The functions that kubeadm's Go templates may call."""

import base64
import json
import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any
from urllib.parse import quote_plus

from joinctl.documents.go_values import TemplateError, compare, printed

_VERB = re.compile(r"%([-+0 ]*)(\d{0,4})((?:\.\d{1,3})?)(.?)")


def _index(value: Any, *keys: Any) -> Any:
    for key in keys:
        if not isinstance(value, dict) and key < 0:
            raise IndexError
        value = value.get(key) if isinstance(value, dict) else value[key]
    return value


def _exists(value: Any, *keys: Any) -> bool:
    try:
        return _index(value, *keys) is not None
    except (TypeError, LookupError):
        return False


def _slice(value: Any, start: int = 0, end: int | None = None) -> Any:
    if not 0 <= start <= (len(value) if end is None else end) <= len(value):
        raise IndexError
    return value[start:end]


def _print(*values: Any) -> str:
    """A space goes between two values of which neither is text."""
    pairs = pairwise(("", *values))
    return "".join(" " * (str not in (type(before), type(value))) + printed(value) for before, value in pairs)


def _printf(pattern: str, *values: Any) -> str:
    left = list(values)

    def filled(found: re.Match[str]) -> str:
        flags, width, precision, verb = found.groups()
        if verb == "%":
            return "%"
        value = left.pop(0)
        if verb not in {str: "svq", int: "vdx", float: "vfe", bool: "vt"}.get(type(value), "sv") or not verb:
            raise TemplateError(f"{found[0]} cannot print {printed(value)}")
        if verb in "dxfe":
            return str(found[0] % value)
        return f"%{flags}{width}{precision}s" % (json.dumps(value) if verb == "q" else printed(value))

    text = _VERB.sub(filled, pattern)
    if left:
        raise TemplateError("it has more values than verbs")
    return text


def _compare(sign: str, left: Any, right: Any) -> bool:
    return compare(left, sign, right)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "and": lambda *values: values[-1],  # The caller stops at the value that decides.
    "or": lambda *values: values[-1],
    "not": lambda value: not value,
    "eq": lambda left, right, *others: any(compare(left, "==", each) for each in (right, *others)),
    "ne": partial(_compare, "!="),
    "lt": partial(_compare, "<"),
    "le": partial(_compare, "<="),
    "gt": partial(_compare, ">"),
    "ge": partial(_compare, ">="),
    "len": len,
    "index": _index,
    "slice": _slice,
    "exists": _exists,
    "print": _print,
    "printf": _printf,
    "println": lambda *values: " ".join(map(printed, values)) + "\n",
    "urlquery": lambda *values: quote_plus(_print(*values)),
    "base64decode": lambda text: base64.b64decode(text, validate=True).decode(errors="surrogateescape"),
}
