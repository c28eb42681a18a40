"""Undoes what editors, shells and Windows do to a file. Line numbers stay as the user sees them."""

import json
import re

from joinctl.documents.limits import MAX_BYTES, too_large
from joinctl.errors import Source

# Stands for bytes that were not text. They are harmless in a comment, so only the reader can judge them.
UNDECODABLE = "\ufffd"

_JSON_ESCAPE = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\.")


def decode(data: bytes, errors: str = "replace") -> str:
    """Any file that a user wrote. YAML allows the same encodings as JSON: UTF-8, UTF-16 and UTF-32."""
    return data.decode(json.detect_encoding(data), errors)


def clean(data: bytes | str, name: str) -> tuple[str, bool]:
    """The file's text, and whether some bytes had to be replaced with UNDECODABLE."""
    if len(data) > MAX_BYTES:
        raise too_large(Source(name), f"the file is larger than {MAX_BYTES >> 20} MiB")
    if isinstance(data, str):
        data = data.encode(errors="surrogatepass")
    text = decode(data)
    lossy = text != decode(data, "ignore")
    text = re.sub(r"\r\r\n|\r\n?", "\n", text).rstrip("\x1a\0")
    # Concatenating files leaves a byte-order mark at the start of each part.
    text = re.sub("(?m)^\ufeff+", "", text)
    return _json_as_yaml(_dedent(text)), lossy


def document_ends(text: str) -> set[int]:
    """The lines, counted from 0, from which only blank space remains until a `---` or the end."""
    ends, at_end = set(), True
    for number, line in reversed(list(enumerate(text.split("\n")))):
        if at_end := line.startswith("---") or (at_end and not line.strip()):
            ends.add(number)
    return ends


def _dedent(text: str) -> str:
    """An indented heredoc indents its `---` too, and YAML then takes that for text."""
    lines = text.split("\n")
    content = [line for line in lines if line.lstrip(" \t")[:1] not in ("", "#")]
    margin = min((line[: len(line) - len(line.lstrip(" \t"))] for line in content), key=len, default="")
    if margin and all(line.startswith(margin) for line in content):
        lines = [line[len(margin) :] if line.startswith(margin) else line.lstrip(" \t") for line in lines]
    if not lines[-1].strip(" \t"):
        lines[-1] = ""  # the indentation of the heredoc's closing word
    return "\n".join(lines)


def _json_as_yaml(text: str) -> str:
    """JSON is YAML, apart from tabs between values and characters escaped as surrogate pairs."""
    if not text.lstrip().startswith(("{", "[")) or not ("\t" in text or "\\u" in text):
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return _JSON_ESCAPE.sub(_join_surrogates, text.replace("\t", " "))


def _join_surrogates(escape: re.Match[str]) -> str:
    if len(escape[0]) == 2:
        return escape[0]
    character = json.loads(f'"{escape[0]}"')
    return f"\\U{ord(character):08x}"
