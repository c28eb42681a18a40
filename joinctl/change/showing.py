"""How a node's pending changes are shown, in text and in JSON."""

import json
import re
from collections.abc import Sequence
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
    lines = []
    for item in items:
        lines.append(item.subject + (" (edited by hand)" if item.edited else ""))
        lines += [f"  {line(found)}" + (f"   # {source}" if source else "") for found, source in item.differences]
    return "\n".join([*lines, f"This restarts {', '.join(_restarted(items)) or 'nothing'}."])


def line(found: Difference) -> str:
    old, new = (_shown(value, found.field) for value in (found.old, found.new))
    old, new = (value if isinstance(value, str) and "\n" not in value else json.dumps(value) for value in (old, new))
    lead = f"{found.field}=" if found.field.startswith("--") else f"{found.field}: "
    if found.old is None or found.new is None:
        return f"+ {lead}{new}" if found.old is None else f"- {lead}{old}"
    return f"~ {lead}{old} -> {new}"


def _shown(value: Any, field: str) -> Any:
    """An entry of a list, as in `env[API_KEY].value`, has its name in brackets."""
    entry = re.search(r"\[([^\[]*)\]\.value$", field)
    return hidden(value, f"-{entry[1]}" if entry else field.rpartition("]")[2])


def refusal(item: Pending) -> Problem:
    """For a hand edit that `apply` would undo. Its lines are what `apply` would do."""
    cause = "it was edited since joinctl wrote it, or is not what the cluster's settings give, and this would change it"
    keep = "run `joinctl adopt`" if item.part in (*ORDER, OBJECTS) else "give --patches with the pod as it is now"
    fix = f"{keep} to keep the edit, or add --overwrite to drop it"
    detail = tuple(line(found) for found, _ in item.differences)
    return Problem(code="HandEdit", cause=cause, fix=fix, source=Source(item.subject), detail=detail)
