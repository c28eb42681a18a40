"""Go's text/template, without named templates: pipelines, variables, `if`, `with` and `range`."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from joinctl.documents.go_functions import FUNCTIONS
from joinctl.documents.go_values import QUOTED, TemplateError, as_read, printed, unquoted

Scope = ChainMap[str, Any]  # The variables, and under "." the dot.
Value = Callable[[Scope], Any]

_ACTION = re.compile(rf"\{{\{{(-\s)?(?:/\*.*?\*/|((?:{QUOTED}|[^\"'`])*?))(\s-)?\}}\}}", re.DOTALL)
_WORD = re.compile(rf"{QUOTED}|:=|[(|,=]|\)[.\w]*|[^\s()|,=:]+|\S")
_BLOCKS = ("if", "with", "range")
_CONSTANTS = {"true": True, "false": False, "nil": None}


@dataclass
class _Node:
    kind: str  # A block's keyword, `break`, `continue`, or `print`.
    value: Value
    names: list[str] = field(default_factory=list)
    declares: bool = True
    body: list["_Node"] = field(default_factory=list)
    otherwise: list["_Node"] = field(default_factory=list)


def parse(template: str, *, strict: bool = False) -> Callable[[Any], str]:
    """With `strict`, a missing key is an error."""
    nodes, end = _Parser(template, strict).block(looping=False)
    if end:
        raise TemplateError(f"{{{{{end[0]}}}}} has no if, with or range")

    def render(document: Any) -> str:
        parts: list[str] = []
        _run(nodes, ChainMap(dict.fromkeys(".$", as_read(document))), parts)
        return "".join(parts)

    return render


def _pieces(template: str) -> Iterator[str | list[str]]:
    """Text, and the words of each action."""
    position, trim = 0, False
    while True:
        found = _ACTION.search(template, position)
        text = template[position : found.start() if found else None]
        if "{{" in text:
            raise TemplateError("an action or a quoted string is not closed")
        text = text.lstrip() if trim else text
        yield text.rstrip() if found and found[1] else text
        if not found:
            return
        if found[2] is not None:
            yield _WORD.findall(found[2])
        position, trim = found.end(), bool(found[3])


class _Parser:
    def __init__(self, template: str, strict: bool) -> None:
        self._pieces, self._strict = _pieces(template), strict

    def block(self, *, looping: bool) -> tuple[list[_Node], list[str]]:
        """The nodes up to an `else` or `end`, and the words of that."""
        nodes = []
        for piece in self._pieces:
            if isinstance(piece, str):
                nodes.append(_Node("print", partial(_constant, piece)))
            elif piece[:1] in (["else"], ["end"]):
                return nodes, piece
            elif looping and piece in (["break"], ["continue"]):
                nodes.append(_Node(piece[0], partial(_constant, None)))
            else:
                nodes.append(self._action(piece, looping))
        return nodes, []

    def _action(self, words: list[str], looping: bool) -> _Node:
        kind = words.pop(0) if words and words[0] in _BLOCKS else "print"
        sign = next((place for place, word in enumerate(words[:4]) if word in (":=", "=")), -1)
        rest = words[sign + 1 :]
        node = _Node(kind, self._pipeline(rest), words[: max(sign, 0) : 2], declares=words[sign] != "=")
        if rest:
            raise TemplateError("a ) has no (")
        if kind in _BLOCKS:
            node.body, end = self.block(looping=looping or kind == "range")
            if end[1:2] in (["if"], ["with"]):
                node.otherwise, end = [self._action(end[1:], looping)], ["end"]
            elif end == ["else"]:
                node.otherwise, end = self.block(looping=looping)
            if end != ["end"]:
                raise TemplateError(f"{{{{{kind}}}}} has no {{{{end}}}}")
        return node

    def _pipeline(self, words: list[str]) -> Value:
        """Takes words up to a closing parenthesis."""
        piped: list[Value] = []
        while True:
            name = words.pop(0) if words and words[0] in FUNCTIONS else ""
            arguments = []
            while words and words[0][0] not in "|)":
                arguments.append(self._operand(words))
            if not name and (len(arguments) != 1 or piped):
                raise TemplateError("a command must be one value, or a function with its arguments")
            piped = [partial(_call, name, arguments + piped)] if name else arguments
            if words[:1] != ["|"]:
                return piped[0]
            words.pop(0)

    def _operand(self, words: list[str]) -> Value:
        word = words.pop(0)
        if word == "(":
            inner = self._pipeline(words)
            if not words:
                raise TemplateError("a ( has no )")
            return partial(_fields, inner, words.pop(0).split(".")[1:], self._strict)
        if re.fullmatch(r"\.|(\$\w*)?(\.[^\W\d]\w*)*", word):
            variable, *keys = word.rstrip(".").split(".")
            return partial(_fields, partial(_variable, variable or "."), keys, self._strict)
        if word[0] in '"`':
            return partial(_constant, unquoted(word))
        if re.fullmatch(r"[-+]?\d+(\.\d*)?", word):
            return partial(_constant, float(word) if "." in word else int(word))
        if word in _CONSTANTS:
            return partial(_constant, _CONSTANTS[word])
        raise TemplateError(f"{word} is not a value, or one of the functions {', '.join(FUNCTIONS)}")


def _constant(value: Any, _: Scope) -> Any:
    return value


def _variable(name: str, scope: Scope) -> Any:
    if name not in scope:
        raise TemplateError(f"{name} is not defined")
    return scope[name]


def _fields(start: Value, keys: list[str], strict: bool, scope: Scope) -> Any:
    value = start(scope)
    for key in keys:
        if not isinstance(value, dict | None) or (strict and key not in (value or {})):
            raise TemplateError(f"the result has no field {key!r} there")
        value = (value or {}).get(key)
    return value


def _call(name: str, arguments: list[Value], scope: Scope) -> Any:
    values = []
    for argument in arguments:
        values.append(argument(scope))
        if name in ("and", "or") and bool(values[-1]) == (name == "or"):
            break
    try:
        return FUNCTIONS[name](*values)
    except (TypeError, LookupError, ValueError) as error:
        reason = error if isinstance(error, TemplateError) else "its arguments do not fit"
        raise TemplateError(f"{name}: {reason}") from None


def _run(nodes: list[_Node], outer: Scope, parts: list[str], **dot: Any) -> str:
    """Gives `break` or `continue` if one of them ended it."""
    scope = outer.new_child(dot)
    for node in nodes:
        value, ended = node.value(scope), ""
        own = scope if node.kind == "print" else scope.new_child()
        _assign(node, own, value)
        if node.kind in ("break", "continue"):
            ended = node.kind
        elif node.kind == "print":
            parts += [] if node.names else ["<no value>" if value is None else printed(value)]
        elif not value:
            ended = _run(node.otherwise, own, parts)
        elif node.kind == "range":
            _range(node, own, parts, value)
        else:
            ended = _run(node.body, own, parts, **({".": value} if node.kind == "with" else {}))
        if ended:
            return ended
    return ""


def _range(node: _Node, scope: Scope, parts: list[str], value: Any) -> None:
    items = range(value) if type(value) is int else value
    if not isinstance(items, dict | list | range):
        raise TemplateError(f"range cannot go over {printed(value)}")
    for key, item in items.items() if isinstance(items, dict) else enumerate(items):
        _assign(node, scope, key, item)
        if _run(node.body, scope, parts, **{".": item}) == "break":
            return


def _assign(node: _Node, scope: Scope, *values: Any) -> None:
    for name, value in zip(reversed(node.names), reversed(values), strict=False):
        if not node.declares:
            _variable(name, scope)
        next(each for each in scope.maps if node.declares or name in each)[name] = value
