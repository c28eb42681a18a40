"""`{instance_id}` and its kind: placeholders that are filled on the node from cloud-init's instance data."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem, Source

# `${x}` belongs to a shell or to Terraform, and `{{x}}` to Jinja.
_PLACEHOLDER = re.compile(r"(?<![${])\{([A-Za-z_][\w-]*(?:\.[\w:-]+)*)\}(?!\})", re.ASCII)
_REDACTED = "redacted for non-root user"
_MOST_NAMES_SHOWN = 60


def has_template(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def with_samples(text: str, sample: str) -> str:
    """`text` as it might be once filled, so that the rest of it can be checked before the node exists."""
    return _PLACEHOLDER.sub(lambda _: sample, text)


def fill(text: str, data: Json, source: Source) -> str:
    """Replaces every placeholder, once: what a value holds is never read as a template."""
    known = values(data)
    missing = dict.fromkeys(name for name in _PLACEHOLDER.findall(text) if _plain(name) not in known)
    if missing:
        raise InputError(*(_missing(name, known, source) for name in missing))
    return _PLACEHOLDER.sub(lambda match: known[_plain(match[1])], text)


def values(data: Json) -> dict[str, str]:
    """Every value by its dotted path. cloud-init's standard keys and the cloud's own also go by their short names."""
    paths = dict(_leaves(data, ""))
    short: dict[str, str] = {}
    for prefix in ("ds.meta_data.", "v1."):
        short |= {path.removeprefix(prefix): value for path, value in paths.items() if path.startswith(prefix)}
    return paths | short


def _plain(name: str) -> str:
    """Data sources differ on `meta-data` and `meta_data`, so the two spellings are one."""
    return name.replace("-", "_")


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}.{_plain(str(key))}" if path else _plain(str(key)))
    elif isinstance(value, bool):
        yield path, str(value).lower()
    elif value not in (None, "", _REDACTED):
        yield path, str(value)


def _missing(name: str, known: dict[str, str], source: Source) -> Problem:
    below = sorted(path for path in known if path.startswith(f"{_plain(name)}."))
    offered = below or sorted(path for path in known if "." not in path and not path.startswith("_"))
    close = below or get_close_matches(_plain(name), known, n=1, cutoff=0.8)
    return Problem(
        code="TemplateValueMissing",
        cause=f"cloud-init's instance data has no value for {{{name}}} on this machine",
        fix=f"did you mean {{{close[0]}}}?" if close else "use a name that it has; `cloud-init query --all` shows all",
        source=source,
        detail=(f"it has: {', '.join(offered[:_MOST_NAMES_SHOWN]) or 'nothing'}",),
    )
