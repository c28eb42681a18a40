"""How a node's pending changes are shown, in text and in JSON."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import PurePath
from typing import Any

from joinctl.change.model import ORDER
from joinctl.change.pending import OBJECTS, Pending
from joinctl.engine.redaction import hidden
from joinctl.engine.wants import Json
from joinctl.errors import Problem, Source
from joinctl.node.merging import Difference


def as_json(items: Sequence[Pending]) -> Json:
    """`restarts` names each component that would be restarted, and `diff` is the text."""
    listed = [
        {
            "subject": item.subject,
            "restarts": item.part if item.restarts else None,
            "handEdit": item.edited,
            "fields": [
                {
                    "field": found.field,
                    "old": _shown(found.old, found.field),
                    "new": _shown(found.new, found.field),
                    "source": source and source.name,
                    "line": source and source.line,
                }
                for found, source in item.differences
            ],
        }
        for item in items
    ]
    return {"differences": listed, "restarts": _restarted(items), "diff": as_text(items) if items else ""}


def _restarted(items: Sequence[Pending]) -> list[str]:
    return list(dict.fromkeys(item.part for item in items if item.restarts))


def as_text(items: Sequence[Pending]) -> str:
    """Neighbours that change alike, such as renewed certificates, share their lines."""
    text: list[str] = []
    for body, alike in groupby(items, lambda item: list(_body(item))):
        subjects = (item.subject + " (edited by hand)" * item.edited for item in alike)
        text += [(",\n" if body else "\n").join(subjects), *body]
    return "\n".join([*text, f"This restarts {', '.join(_restarted(items)) or 'nothing'}."])


def _body(item: Pending) -> Iterator[str]:
    """What every line would repeat is left out: the path to the subject's own container, and a stored source."""
    name, told = re.escape(PurePath(item.subject).stem), set[Source]()
    for found, source in item.differences:
        field = re.sub(rf"^spec\.(template\.spec\.)?containers\[{name}\]\.", "", found.field)
        for line in _lines(replace(found, field=field)):
            if source and (line[0] != "-" or found.new is None) and (source.line or source not in told):
                told.add(source)
                line += f"   # {str(source).removeprefix('ConfigMap kube-system/')}"
            yield f"  {line}"


def lines(differences: Iterable[Difference]) -> tuple[str, ...]:
    """Each begins with +, - or ~."""
    return tuple(line for found in differences for line in _lines(found))


def _lines(found: Difference) -> Iterator[str]:
    """Of a list, only the entries that come or go. They are compared before they are masked."""
    field, shown = found.field, [_shown(value, found.field) for value in (found.old, found.new)]
    lead, (old, new) = _lead(field), map(_text, shown)
    if _keeps_order(found.old, found.new):
        for sign, own, other, all_masked in (
            ("-", found.old, found.new, shown[0]),
            ("+", found.new, found.old, shown[1]),
        ):
            for each, masked in zip(own, all_masked, strict=True):
                if each not in other:
                    yield f"{sign} {_lead(_entry_of(field, masked))}{_text(masked)}"
    elif found.old is None or found.new is None:
        yield f"+ {lead}{new}" if found.old is None else f"- {lead}{old}"
    else:
        yield f"~ {lead}{old} -> {new.removeprefix(old[: old.rfind(':') + 1]) if field.endswith('image') else new}"


def _keeps_order(old: Any, new: Any) -> bool:
    """Whether both are lists, and have the entries that they share in one order."""
    both = isinstance(old, list) and isinstance(new, list)
    return both and [each for each in old if each in new] == [each for each in new if each in old]


def _entry_of(field: str, entry: Any) -> str:
    return f"{field}[{entry['name']}]" if _is_setting(entry) else f"{field}[]"


def _is_setting(value: Any) -> bool:
    """An entry of `extraArgs` or `env`."""
    return isinstance(value, dict) and value.keys() == {"name", "value"}


def _lead(field: str) -> str:
    return f"{field}=" if field.startswith("--") else re.sub(r"(?<=\])\.value$", "", field) + ": "


def _text(value: Any) -> str:
    value = value["value"] if _is_setting(value) else value
    return value if isinstance(value, str) and value and "\n" not in value else json.dumps(value)


def _shown(value: Any, field: str) -> Any:
    """An entry of a list, as in `env[API_KEY].value`, has its name in brackets."""
    entry = re.search(r"\[([^\[]*)\]\.value$", field)
    return hidden(value, f"-{entry[1]}" if entry else field.rpartition("]")[2])


def refusal(item: Pending) -> Problem:
    """For a hand edit that `apply` would undo. Its lines are what `apply` would do."""
    cause = "it was edited since joinctl wrote it, or is not what the cluster's settings give, and this would change it"
    keep = "run `joinctl adopt`" if item.part in (*ORDER, OBJECTS) else "give --patches with the pod as it is now"
    fix = f"{keep} to keep the edit, or add --overwrite to drop it"
    detail = lines(found for found, _ in item.differences)
    return Problem(code="HandEdit", cause=cause, fix=fix, source=Source(item.subject), detail=detail)
