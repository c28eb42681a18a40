"""systemd's two kinds of quoting: that of command lines and that of environment files. Neither is the shell's."""

import re
from collections.abc import Iterator

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SPACE = " \t\n\r"
_WORD = re.compile(r"""(?:"(?:\\.?|[^"\\])*"?|'(?:\\.?|[^'\\])*'?|\\.?|[^ \t\n\r"'\\])+""", re.DOTALL)
_PIECE = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.)?|.", re.DOTALL)
_C_ESCAPES = dict(zip("abfnrtvs\\\"'", "\a\b\f\n\r\t\v \\\"'", strict=True))

# Quotes count only at the start of a value, or straight after other quotes. Elsewhere they are text.
_QUOTED = r"""[ \t]*(?:'(?P<single>[^']*)'?|"(?P<double>(?:\\.?|[^"\\])*)"?)"""
_QUOTED_PART = re.compile(_QUOTED, re.DOTALL)
_BARE_PART = re.compile(r"[ \t]*(?P<text>(?:\\.?|[^\\\n\r])*?)[ \t]*(?=[\n\r]|\Z)", re.DOTALL)
_KEY = re.compile(r"[ \t\n\r]*(?:[#;][^\n\r]*|(?P<key>[^ \t\n\r][^=\n\r]*)(?P<equals>=)?)")


def split(text: str, *, c_escapes: bool = False) -> list[str]:
    """Splits at white space outside quotes. Unit files have `c_escapes`; the value of a `$VARIABLE` has not."""
    return [_unquoted(word, c_escapes) for word in _WORD.findall(text)]


def _unquoted(word: str, c_escapes: bool) -> str:
    result, quote = "", ""
    for piece in _PIECE.findall(word):
        if piece[0] == "\\":
            result += _c_escape(piece) if c_escapes else piece[1:]
        elif piece == quote or (not quote and piece in "\"'"):
            quote = "" if quote else piece
        else:
            result += piece
    return result


def _c_escape(piece: str) -> str:
    if len(piece) <= 2:
        return _C_ESCAPES.get(piece[1:], piece)
    number = int(piece[2:], 16) if piece[1] in "xuU" else int(piece[1:], 8)
    return chr(number) if 0 < number < 0x110000 else piece


def assignments(text: str) -> Iterator[tuple[str, str, int]]:
    """The name, value and first line of each variable that an EnvironmentFile sets. `export A=b` sets none."""
    position = 0
    while start := _KEY.match(text, position):
        position = start.end()
        if not start["equals"]:
            continue
        value = ""
        while part := _QUOTED_PART.match(text, position):
            position = part.end()
            value += part["single"] or re.sub(r'\\(?:\n|\Z|(["\\`$]))', r"\1", part["double"] or "")
        if part := _BARE_PART.match(text, position):
            position = part.end()
            value += re.sub(r"\\(?:[\n\r]|\Z|(.))", r"\1", part["text"])
        if NAME.fullmatch(name := start["key"].rstrip(_SPACE)):
            yield name, value, text.count("\n", 0, start.start("key")) + 1


def quoted(word: str) -> str:
    return '"' + one_line(word.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\x{ord(found[0]):02x}", text.replace("%", "%%"))
