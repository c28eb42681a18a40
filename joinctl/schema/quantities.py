"""Resource quantities, spelt as Kubernetes writes them back: `0.5` is `500m`, and `1024Mi` is `1Gi`."""

import math
import re
from decimal import Decimal
from fractions import Fraction

_DECIMAL = dict(zip(("n", "u", "m", "", "k", "M", "G", "T", "P", "E"), range(-9, 19, 3), strict=True))
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_QUANTITY = re.compile(r"([-+]?)0*([0-9]{0,40})(?:\.([0-9]{0,40}))?([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{1,3}|)")


def canonical(quantity: str | float) -> str:
    """Raises ValueError for what is not a quantity."""
    text = quantity.strip() if isinstance(quantity, str) else _as_json(quantity)
    match = _QUANTITY.fullmatch(text)
    if not text or not match:
        raise ValueError("not a quantity")
    sign, whole, fraction, suffix = match[1].strip("+"), match[2] or "0", match[3] or "", match[4]
    digits = whole + fraction
    number = Fraction(int(digits), 10 ** len(fraction))
    if suffix.endswith("i"):
        power = _BINARY.index(suffix)
        # Go keeps the user's spelling whenever a quick test suggests that it is already the shortest.
        if not fraction and len(whole) + 3 * power < 15 and int(whole) % 8:
            return text
        number = min(number * 1024**power, Fraction(2**63 - 1))
    else:
        exponent = _DECIMAL[suffix] if suffix in _DECIMAL else int(suffix[1:])
        scale = exponent - len(fraction)
        if len(digits) <= 18 and scale >= -9 and scale % 3 == 0 and whole != "0" and not digits.endswith("000"):
            return text
        number *= Fraction(10) ** exponent
    nanos = math.ceil(number * 10**9)
    return sign + _shortest(nanos, suffix) if nanos else "0"


def amount(quantity: str | float) -> Fraction:
    """Raises ValueError for what is not a quantity."""
    text = canonical(quantity)
    number = text.rstrip("".join((*_DECIMAL, *_BINARY)))
    unit = text[len(number) :]
    scale = Fraction(10) ** _DECIMAL[unit] if unit in _DECIMAL else Fraction(1024) ** _BINARY.index(unit)
    return Fraction(number) * scale


def _shortest(nanos: int, suffix: str) -> str:
    units, rest = divmod(nanos, 10**9)
    if suffix.endswith("i") and units >= 1024 and not rest:
        power = max(power for power in range(len(_BINARY)) if units % 1024**power == 0)
        return f"{units // 1024**power}{_BINARY[power]}"
    mantissa, exponent = nanos, -9
    while mantissa % 1000 == 0:
        mantissa, exponent = mantissa // 1000, exponent + 3
    names = {power: name for name, power in _DECIMAL.items()}
    if exponent == 0 or (exponent in names and (suffix in _DECIMAL or suffix in _BINARY)):
        return f"{mantissa}{names[exponent]}"
    return f"{mantissa}e{exponent}"


def _as_json(number: float) -> str:
    return format(Decimal(repr(number)), "f" if number == 0 or 1e-6 <= abs(number) < 1e21 else "e")
