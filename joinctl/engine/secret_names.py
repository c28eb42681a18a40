"""Tells from its name whether the value of a flag, a variable or a field is a secret."""

import re

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CERTAIN = re.compile(
    r"pass(word|wd|phrase|code)|\bpass\b|.pwd?\b|secret|token|credential|\bcreds?\b|(api|access) ?key"
)
# Only for a flag, a variable or a field. In running text these are more often a label or a taint.
_LIKELY = re.compile(r".keys?\b|\bauth(orization)?$|\bheaders?\b|cookie|bearer|\bsig(nature)?$|\bdsn$")
_PUBLIC = re.compile(
    r"\b(ttl|period|expiration|syncs|version|policy|strategy|mode|cert hash(es)?|secret name)$"
    r"|\b(topology|label|config|public) keys?$|^requestheader|\bskip (log )?headers$"
)
_OF_A_FILE = re.compile(r"(file|path|dir|directory|config|\bkubelet client key|\bsni cert key)$")
_A_FILE = re.compile(r"(/[\w.-]+)+\.(key|pem|crt|pub|json|ya?ml|conf)")


def is_secret(name: str, value: str, *, certainly: bool = False) -> bool:
    """A switch is none, and nor is a path. A random secret may begin with a slash, so that alone makes no path."""
    words = " " * name.startswith("-") + " ".join(_WORDS.findall(name)).lower()
    if not (_CERTAIN.search(words) or (not certainly and _LIKELY.search(words))) or _PUBLIC.search(words.strip()):
        return False
    is_path = _A_FILE.fullmatch(value) or (value.startswith(("/", "./")) and _OF_A_FILE.search(words))
    return not is_path and value.lower() not in ("", "true", "false")
