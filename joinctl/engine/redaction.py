"""Takes the secrets out of all that is shown: a message, a value, a file, or the difference of two files."""

import difflib
import json
import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

from joinctl.engine.secret_names import is_secret
from joinctl.errors import InputError

_SHORTEST_SECRET = 8  # Masking anything shorter would garble ordinary words.
# Until the last step a mask has its secret's number, so that a changed secret is still a changed line.
_NUMBER = re.compile(r"(?<=\*\*\*)(~\d+~)+")
_MASK = re.compile(r"\*\*\*(~\d+~)?")
_TOKEN = re.compile(r"(?<![a-z0-9.-])[a-z0-9]{6}\.(?P<value>(?=[a-z]*[0-9])[a-z0-9]{16})(?![a-z0-9-]|\.[a-z])")
_PRIVATE_KEY = re.compile(r"(?s)(?P<value>-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\Z))")
# A password may have any character, so a login ends at the last @ before the next URL or JSON field.
_PASSWORD, _HOST = r'(?:(?!,\w+://|",")\S){0,8192}', r"@(?!sha\d+:)(?=[\w\[])"
_LOGINS = (
    re.compile(rf"://(?P<value>[^/\s:]*:{_PASSWORD}|[^/\s]+){_HOST}"),
    re.compile(rf"(?<![\w.%+\\/:@~-])(?P<value>[\w.%+\\@-]+:(?!//){_PASSWORD}){_HOST}"),
)
_PROXY_LOGIN = re.compile(r"(?s)^(\w+://)?(?P<value>.+)@")
_QUOTED = r""""(?:\\.|[^"\\\n])*"|'(?:'"'"'|''|[^'\n])*\'"""
_WORD = rf"""(?P<value>(?:{_QUOTED})(?=[\s,}}\]]|$)|(?:\\+.|\S)+?(?=["'`]?(?:\s|$)))"""
_FLAG = r"(?P<name>--?\w[\w.-]*)"
_WHOLE_FLAG = re.compile(rf"(?s)^{_FLAG}=(?P<value>.*)")
# Each has a name, which decides, and a value.
_IN_TEXT = (
    re.compile(rf"""(?<='){_FLAG}=(?=(?P<value>(?:'"'"'|''|[^'\n])*)')"""),
    re.compile(rf'(?<!=")(?<="){_FLAG}=(?=(?P<value>(?:\\.|[^"\\\n])*)")'),
    re.compile(rf"(?<![\w-]){_FLAG}=(?={_WORD})"),
    re.compile(rf"(?<![\w-])(?P<name>[A-Z][A-Z0-9_]*)=(?={_WORD})"),
    re.compile(r"(?<=[?&])(?P<name>[\w-]+)=(?=(?P<value>[^&\s]+))"),
    re.compile(rf"""(?<![\w-])name["']?: ["']?(?P<name>[\w.-]+)["']?,?\s+["']?value["']?: (?={_WORD})"""),
    re.compile(rf'"(?P<name>[\w./-]+)": ?(?=(?P<value>{_QUOTED}))'),
    re.compile(rf'invalid (?:argument|value) (?P<value>{_QUOTED}) for (?:flag )?"?(?P<name>-[\w.-]+)'),
)
_ASSIGNMENT = re.compile(rf"(?<![\w.-])(?P<name>\w[\w.-]*)=(?!(?:true|false),)(?={_WORD})")
_FOLDED = r"(?=(?P<value>.+(?:\n(?P=indent) +\S.*)*))"
_IN_FILES = (
    # For YAML that cannot be read.
    re.compile(rf"(?m)^(?P<indent> *)(?P<name>\w[\w./-]*): {_FOLDED}"),
    re.compile(rf"(?m)name: (?P<name>[\w.-]+)\n(?P<indent> *)value: {_FOLDED}"),
    re.compile(rf"(?m)^(?P<indent> *)- ['\"]?{_FLAG}={_FOLDED}"),
    re.compile(rf"(?m)^(?P<indent> *)- {_FLAG}\n *- (?!--){_FOLDED}"),
    # In a sentence, the word after a flag is not its value.
    re.compile(rf"(?<![\w-]){_FLAG} +(?!-)(?={_WORD})"),
)

_known: set[str] = set()
_numbers: dict[str, int] = {}


def keep_secret(*values: str) -> None:
    """From now on these are masked wherever they appear. A token's ID is public, and stays."""
    for value in values:
        secret = value[7:] if value[6:7] == "." else value
        if len(secret) >= _SHORTEST_SECRET:
            _known.add(secret)


def masked(text: str, *, is_file: bool = False) -> str:
    """A message, or with `is_file` what a file or a command line has."""
    return _NUMBER.sub("", _text(text, is_file=is_file))


def hidden(value: Any, name: str = "") -> Any:
    """A JSON value. `name` is that of the flag, the variable or the field that has it."""
    return json.loads(_NUMBER.sub("", json.dumps(_value(value, name))))


def diff(old: str, new: str, names: tuple[str, str] | None = None, context: int = 3) -> str:
    """A unified diff of two files, under their `names` if they have any."""
    before, after = (_text(text, is_file=True).splitlines() for text in (old, new))
    lines = list(difflib.unified_diff(before, after, *names or ("", ""), n=context, lineterm=""))
    return _NUMBER.sub("", "\n".join(lines if names else lines[2:]))


def _mask(secret: str) -> str:
    return secret if _MASK.fullmatch(secret) else f"***~{_numbers.setdefault(secret, len(_numbers))}~"


def _value(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        within = name if "header" in name.lower() and "value" not in value else ""  # Any header may be a login.
        names = {"value": f"-{name if 'Header' in name else ''} {value.get('name', '')}", "name": ""}
        names |= {key: "" for key in value if " " in str(key)}  # A sentence with a colon.
        return {key: _value(item, names.get(key, within or str(key))) for key, item in value.items()}
    if isinstance(value, list):
        return [_value(item, last if _takes(last, item) else name) for last, item in pairwise(["", *value])]
    if value is None or isinstance(value, bool):
        return value
    if is_secret(name, str(value)):
        return _mask(str(value))
    if not isinstance(value, str):
        return value
    if flag := _WHOLE_FLAG.match(value):
        return f"{flag['name']}={_value(flag['value'], flag['name'])}"
    return _text(_replaced(_PROXY_LOGIN, value) if "proxy" in name.lower() else value, is_file=True)


def _takes(flag: Any, word: Any) -> bool:
    """In a command, a flag without = has the next word as its value."""
    return isinstance(flag, str) and bool(re.fullmatch(r"--?[\w.-]+", flag)) and not str(word).startswith("--")


def _text(text: str, *, is_file: bool) -> str:
    if (document := _document(text)) is not None:
        return document
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, _mask(secret))
    for pattern in (_PRIVATE_KEY, _TOKEN, *(_LOGINS if "@" in text else ()), *(_IN_FILES * is_file), *_IN_TEXT):
        text = _replaced(pattern, text)
    return _replaced(_ASSIGNMENT, text, certainly=True)


def _document(text: str) -> str | None:
    """YAML or JSON that holds a secret, written anew without it: no pattern follows all the ways to quote and fold."""
    if not (text.startswith("{") or ("\n" in text.strip() and ":" in text and not text.startswith("@@"))):
        return None
    from joinctl import documents

    with suppress(InputError):
        value = documents.load(text.encode(errors="replace"), "")
        if isinstance(value, dict | list) and (shown := _value(value, "")) != value:
            return json.dumps(shown) if text.startswith("{") else documents.dump(shown)
    return None


def _replaced(pattern: re.Pattern[str], text: str, *, certainly: bool = False) -> str:
    """Masks the `value` of each match, or where the pattern has a `name`, of each whose name is a secret's."""
    parts, end = [], 0
    for match in pattern.finditer(text):
        value, name = match["value"], match.groupdict().get("name")
        quote = value[0] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else ""
        value = value[1:-1] if quote else value
        if match.start("value") >= end and (name is None or is_secret(name, value, certainly=certainly)):
            parts += [text[end : match.start("value")], quote, _mask(value), quote]
            end = match.end("value")
    return "".join([*parts, text[end:]])
