"""Kubernetes' JSONPath templates, a dialect of its own: text with `{.paths}` and `{range}` in it."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from joinctl.documents.go_values import COMPARISONS, QUOTED, TemplateError, as_json, as_read, compare, printed, unquoted

Step = Callable[[list[Any]], list[Any]]
Part = tuple[list[Step], "list[Part] | None"]  # A path, and the body if it is ranged over.

_PART = re.compile(rf"([^{{]+)|\{{((?:{QUOTED}|[^\"'`}}])*)\}}")
_NAME = r"(?:\\.|[^\s.,\[\]$@{}\\])"
_STEP = re.compile(
    rf"[\s$@]+|(?P<text>{QUOTED})|(?P<number>[-+]?\d+(?:\.\d+)?)|(?P<bool>true|false)"
    rf"|(?P<deep>\.\.)?(?:(?(deep)|\.)(?P<field>{_NAME}*))"
    rf"|\[\?\((?P<filter>(?:{QUOTED}|[^\"'`)])*)\)\]|\[(?P<items>[^\]]*)\]"
)


def parse(template: str, *, strict: bool = False, json: bool = False) -> Callable[[Any], str]:
    """With `strict`, a missing key is an error. With `json`, each path's results are printed as a JSON list."""
    bodies: list[list[Part]] = [[]]
    for found in _scan(_PART, template):
        action = (found[2] or "").strip()
        if found[1]:
            bodies[-1].append(([partial(_constant, found[1])], None))
        elif action == "end":
            if len(bodies) == 1:
                raise TemplateError("{end} has no {range}")
            bodies.pop()
        elif re.match(r"range\b", action):
            bodies.append([])
            bodies[-2].append((_path(action[5:], strict), bodies[-1]))
        else:
            bodies[-1].append((_path(action, strict), None))

    def show(values: list[Any]) -> str:
        if json:
            return as_json(values, 4) + "\n"
        return " ".join(as_json(each) if isinstance(each, dict | list | None) else printed(each) for each in values)

    return lambda document: "".join(map(show, _results(bodies[0], as_read(document))))


def _scan(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(text):
        if not (found := pattern.match(text, position)):
            raise TemplateError(f"cannot read {text[position:]!r}")
        position = found.end()
        yield found


def _results(parts: list[Part], value: Any) -> Iterator[list[Any]]:
    for path, body in parts:
        if body is None:
            yield _follow(path, [value])
        else:
            for each in _follow(path, [value]):
                yield from _results(body, each)


def _follow(path: list[Step], values: list[Any]) -> list[Any]:
    for step in path:
        values = step(values)
    return values


def _path(text: str, strict: bool) -> list[Step]:
    steps: list[Step] = []
    for found in _scan(_STEP, text):
        if found["deep"]:
            steps.append(_descendants)
        if found["text"]:
            steps.append(partial(_constant, unquoted(found["text"])))
        elif found["number"] or found["bool"]:
            steps.append(partial(_constant, float(found["number"]) if found["number"] else found["bool"] == "true"))
        elif found["field"] == "*":
            steps.append(_children)
        elif found["field"] or found[0] == ".":
            steps.append(partial(_field, found["field"].replace("\\", ""), strict))
        elif found["filter"] is not None:
            steps.append(_filter(found["filter"], strict))
        elif found["items"] is not None:
            steps.append(partial(_union, [_item(each.strip(), strict) for each in found["items"].split(",")]))
    return steps


def _constant(value: Any, _: list[Any]) -> list[Any]:
    return [value]


def _field(name: str, strict: bool, values: list[Any]) -> list[Any]:
    found = [value[name] for value in values if isinstance(value, dict) and name in value]
    if strict and values and not found:
        raise TemplateError(f"the result has no field {name!r}")
    return found


def _children(values: list[Any]) -> list[Any]:
    nested = (
        value.values() if isinstance(value, dict) else value for value in values if isinstance(value, dict | list)
    )
    return [child for children in nested for child in children]


def _descendants(values: list[Any]) -> list[Any]:
    return [each for value in values if (below := _children([value])) for each in (value, *_descendants(below))]


def _union(paths: list[list[Step]], values: list[Any]) -> list[Any]:
    return [found for path in paths for found in _follow(path, values)]


def _lists(values: list[Any]) -> Iterator[list[Any]]:
    for value in values:
        if isinstance(value, list):
            yield value
        elif value is not None:
            raise TemplateError("[...] follows something that is not a list")


def _item(text: str, strict: bool) -> list[Step]:
    if key := re.fullmatch("'([^']*)'", text):
        return _path(f".{key[1]}", strict)
    if not (found := re.fullmatch(r"(-?\d+)?(:(-?\d+)?(?::([1-9]\d*)?)?)?", {"*": ":", "": "0"}.get(text, text))):
        raise TemplateError(f"[{text}] is not an index, a slice or a key in single quotes")

    def cut(items: list[Any]) -> list[Any]:
        start, end = (int(bound) + len(items) * (int(bound) < 0) for bound in (found[1] or 0, found[3] or len(items)))
        end = start + 1 if found[1] and not found[2] else end
        if start != end and not 0 <= start < end <= len(items):
            raise TemplateError(f"[{text}] is outside a list of {len(items)}")
        return items[start : end : int(found[4] or 1)]

    return [lambda values: [item for items in _lists(values) for item in cut(items)]]


def _filter(text: str, strict: bool) -> Step:
    found = re.fullmatch(r"([^!<>=]+)([!<>=]+)(.+)", text)
    if found and found[2] not in COMPARISONS:
        raise TemplateError(f"{found[2]} is not one of {' '.join(COMPARISONS)}")
    paths = [_path(found[1], strict), _path(found[3], strict)] if found else [_path(text, False)]

    def passes(item: Any) -> bool:
        sides = [_follow(path, [item]) for path in paths]
        if not found or not all(sides):
            return all(sides)
        if max(map(len, sides)) > 1:
            raise TemplateError(f"a side of {text} has more than one value")
        return compare(sides[0][0], found[2], sides[1][0])

    return lambda values: [item for items in _lists(values) for item in items if passes(item)]
