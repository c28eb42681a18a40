"""What an unquoted word means to Kubernetes' YAML library, which differs from PyYAML on `y`, `1e3`, `1:30`, dates."""

import math
import re

Scalar = str | int | float | bool | None


def _spellings(value: Scalar, *words: str) -> dict[str, Scalar]:
    return {spelling: value for word in words for spelling in (word, word.upper(), word.title())}


_WORDS = {
    **_spellings(True, "y", "yes", "true", "on"),
    **_spellings(False, "n", "no", "false", "off"),
    **_spellings(None, "", "~", "null"),
    **_spellings(math.inf, ".inf", "+.inf"),
    **_spellings(-math.inf, "-.inf"),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def resolve(word: str) -> Scalar:
    if word in _WORDS:
        return _WORDS[word]
    if word[0] not in "0123456789+-.":
        return word
    digits = word if word[0] == "." else word.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if match["octal"] else 0)
        if -(2**63) <= integer < 2**64:
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # Kubernetes passes YAML through JSON, where 1.0 and 1e3 are written as integers.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return word


def as_key(value: str | int | float | bool) -> str:
    """JSON keys are text, so `yes:` is the key "true"."""
    return str(value).lower() if isinstance(value, bool) else str(value)
