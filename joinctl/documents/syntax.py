"""Turns the parser's complaints into the likely cause, without quoting the file."""

import re

import yaml

from joinctl.errors import InputError, Problem, Source

# They look like a space, or like nothing, and YAML takes them for letters.
_ODD = "[\u00a0\u00ad\u2000-\u200b\u200e\u200f\u202f\u205f\u2060\u3000\ufeff]"
_RETYPE = "retype the spaces here: one is a no-break, wide or invisible space, as web pages use"
# In an unquoted word: one that stands where a plain space would have been indentation, or have ended the word.
ODD_SPACE = re.compile(f"(?:^-?|:)({_ODD})|({_ODD})(?:$|#)")

# What to look for on the line where parsing stopped, or just above it.
_CAUSES = (
    (r"^\s*```", "remove the ``` lines that came with the text from a web page"),
    (_ODD, _RETYPE),
    ("[\u2018\u2019\u201c\u201d]", "replace the curly quotes with straight ones"),
    (r"^ *\t", "indent with spaces, not tabs"),
    (r"\{\{|\{%", "this looks like a template that was not rendered; render it, or quote the value"),
    (r"(^|\s)(//|/\*)", "comments start with #, also in a JSON file"),
    (r"^(<{7}|={7}|>{7})", "resolve the merge conflict"),
)


def invalid(source: Source, cause: str, fix: str) -> InputError:
    return InputError(Problem(code="InvalidYAML", cause=f"invalid YAML: {cause}", fix=fix, source=source))


def odd_space(word: str, source: Source) -> Problem | None:
    if not (found := ODD_SPACE.search(word)):
        return None
    cause = f"the character U+{ord(found[1] or found[2]):04X} is read as part of the word, and not as a space"
    return Problem(code="InvalidYAML", cause=cause, fix=_RETYPE, source=source, warning=True)


def explain(error: yaml.MarkedYAMLError, content: str, name: str) -> InputError:
    lines = content.rstrip("\n").split("\n")
    number = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    # The pure Python parser quotes what it found, which may be part of a secret.
    cause = re.sub(r",? but (found|got) .*| '[^']{3,}'", "", error.problem or "cannot be parsed")
    if error.context and error.context_mark and error.context_mark.line + 1 < number:
        cause += f", {error.context} that starts on line {error.context_mark.line + 1}"
    for suspect in range(number, max(number - 2, 0), -1):
        line = lines[suspect - 1]
        for pattern, fix in _CAUSES:
            if not line.lstrip().startswith("#") and re.search(pattern, line):
                return invalid(Source(name, suspect), cause, fix)
    fix = "check the indentation, quotes and brackets on this line and the one before"
    return invalid(Source(name, number), cause, fix)
