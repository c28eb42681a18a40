"""Writes YAML as kubeadm does: its key order, its quoting, and no anchors."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cmp_to_key
from typing import Any

import yaml

from joinctl.documents import scalars
from joinctl.documents.syntax import ODD_SPACE

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
# Text to Go, but a time, a date or a keyword to other readers. Go quotes these too, `=` and `<<` apart.
_AMBIGUOUS = re.compile(
    r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?|\d{4}-\d\d?-\d\d?([Tt ]+\d\d?:\d\d?:\d\d?.*)?|<<|="
)
_DIGITS = re.compile("[0-9]*")


def dump(value: Any) -> str:
    events = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(), *_events(value), yaml.DocumentEndEvent()]
    written: str = yaml.emit([*events, yaml.StreamEndEvent()], Dumper=_DUMPER, allow_unicode=True)
    # The emitter may close with `...`, which kubeadm never writes.
    return written[:-4] if written.endswith("\n...\n") else written


def dump_all(values: Iterable[Any]) -> str:
    return "---\n".join(map(dump, values))


def _events(value: Any, *, quoted: bool = False) -> Iterator[yaml.Event]:
    if isinstance(value, Mapping):
        yield yaml.MappingStartEvent(None, None, True, flow_style=False)
        entries = {scalars.as_key(key): item for key, item in value.items()}
        for key in sorted(entries, key=cmp_to_key(_compare_keys)):
            yield from _events(key, quoted=bool(ODD_SPACE.search(key)))
            yield from _events(entries[key])
        yield yaml.MappingEndEvent()
    elif isinstance(value, list | tuple):
        yield yaml.SequenceStartEvent(None, None, True, flow_style=False)
        for item in value:
            yield from _events(item)
        yield yaml.SequenceEndEvent()
    elif isinstance(value, str):
        misread = quoted or not isinstance(scalars.resolve(value), str) or _AMBIGUOUS.fullmatch(value)
        # YAML takes these for line ends, and only double quotes keep them as they are.
        style = '"' if misread or re.search("[\x85\u2028\u2029]", value) else "|" if "\n" in value else None
        yield yaml.ScalarEvent(None, None, (True, True), str.__str__(value), style=style)
    elif value is None or isinstance(value, int | float):
        number = int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value
        yield yaml.ScalarEvent(None, None, (True, True), "null" if number is None else scalars.as_key(number))
    else:
        raise TypeError(f"cannot write a {type(value).__name__} as YAML")


def _compare_keys(left: str, right: str) -> int:
    """Go's order: numbers inside keys by value, and letters after all else."""
    for index, (a, b) in enumerate(zip(left, right, strict=False)):
        if a == b:
            continue
        if a.isalpha() or b.isalpha():
            return -1 if (a.isalpha(), a) < (b.isalpha(), b) else 1
        # Inside a number that has already begun, a zero is not padding.
        begun = "0" in (a, b) and left[len(left[:index].rstrip("0123456789")) : index].strip("0")
        return -1 if _number_at(left, index, bool(begun)) < _number_at(right, index, bool(begun)) else 1
    return len(left) - len(right)


def _number_at(key: str, index: int, begun: bool) -> tuple[int, int, str]:
    match = _DIGITS.match(key, index, index + 18)
    digits = match[0] if match else ""
    return int(f"{begun:d}{digits}"), len(digits), key[index]
