"""What only a node knows of itself, as it reports that on its Node for `status` and `doctor`."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from joinctl.engine.journal_record import Notes
from joinctl.engine.wants import Json
from joinctl.versions import Version

# Not under `joinctl/`: every release takes a Node with such a key for one that follows the ConfigMaps by marks.
ANNOTATION = "report.joinctl/node"
_FORMAT = "v1:"
_WORD = re.compile(r"[\w./+-]{0,128}", re.ASCII)
_YEAR_3000 = 32503680000


@dataclass(frozen=True, kw_only=True)
class NodeReport:
    """Times are in seconds since 1970."""

    at: int
    certificate: str = ""  # The first to end of those that nothing renews by itself,
    end: int = 0  # and its end.
    rotating: tuple[int, ...] = ()  # The start and end of the kubelet's client certificate, if the kubelet renews it.
    unfinished: str = ""  # The job of a change that has begun and not ended.
    target: str = ""  # The version, if that job is `upgrade apply`.
    server: str = ""  # The API server's container. Once another runs, the files may be others too.
    adopted: tuple[str, ...] = ()  # The targets that have an adopted edit.
    key: str = ""  # Names the key of the digests. Only those with the same can be compared.
    files: Mapping[str, str] = field(default_factory=dict)  # A digest by flag; empty for a file that is not known.

    @property
    def annotation(self) -> str:
        fields = {name: value for name, value in asdict(self).items() if value}
        return _FORMAT + json.dumps(fields, sort_keys=True, separators=(",", ":"))


def job_of(notes: Notes) -> tuple[str, str]:
    """A journal's `unfinished` and `target`."""
    target = notes.upgrade.target if notes.upgrade and notes.upgrade.first else ""
    return "move" if notes.addresses else notes.job or "apply", target


def on_node(node: Json) -> NodeReport | None:
    """None also for a report of a later format, or a malformed one: any node can write its own, and it gets printed."""
    text = (node["metadata"].get("annotations") or {}).get(ANNOTATION, "")
    with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
        if text.startswith(_FORMAT):
            value = json.loads(text.removeprefix(_FORMAT))
            start, end = value.get("rotating", (0, 0))
            return NodeReport(
                at=_time(value["at"]),
                end=_time(value.get("end", 0)),
                rotating=(_time(start), _time(end)) if end else (),
                target=str(Version.parse(_word(value["target"]))) if "target" in value else "",
                adopted=tuple(map(_word, value.get("adopted", ()))),
                files={_word(flag): _word(digest) for flag, digest in value.get("files", {}).items()},
                certificate=_word(value.get("certificate", "")),
                unfinished=_word(value.get("unfinished", "")),
                server=_word(value.get("server", "")),
                key=_word(value.get("key", "")),
            )
    return None


def as_word(text: str) -> str:
    """A file's name, as a report may hold it."""
    return "".join(each if _WORD.fullmatch(each) else "_" for each in text[-128:])


def _word(value: Any) -> str:
    if not _WORD.fullmatch(value):
        raise ValueError(value)
    return str(value)


def _time(value: Any) -> int:
    """A certificate that is never to end has the year 9999."""
    if not isinstance(value, int) or value < 0:
        raise ValueError(value)
    return min(value, _YEAR_3000)
