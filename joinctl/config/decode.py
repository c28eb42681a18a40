"""Turns a v1beta4 document into the model, gathering mistakes. No message quotes a value, which may be a secret."""

from collections.abc import Callable, Mapping
from typing import Any, get_args, get_origin

from joinctl.config import model
from joinctl.config.kinds import MODELS, Json, Path, dotted, fields_of
from joinctl.documents.durations import parse_duration
from joinctl.errors import Problem, Source

_WANTED = {str: "text", bool: "true or false", int: "a whole number"}
_FOUND = {str: "text", bool: "true or false", int: "a number", float: "a number", list: "a list", dict: "a map"}
_DURATION = "a duration such as 90s, 15m or 24h"


class Decoder:
    """A field that cannot be read takes its default, and its path goes into `unread`."""

    def __init__(self, kind: str, locate: Callable[[Path], Source | None], *, advise: bool = True) -> None:
        self.kind, self.locate, self.advise = kind, locate, advise
        self.problems: list[Problem] = []
        self.unread: list[Path] = []

    def decode(self, document: Json) -> Any:
        body = {key: value for key, value in document.items() if key not in ("apiVersion", "kind")}
        return self._struct(MODELS[self.kind], body, ())

    def _value(self, type_: Any, value: Any, path: Path) -> Any:
        if value is None or type_ is Any:
            return value
        if type_ is model.Seconds:
            return self._duration(value, path)
        if type_ in _WANTED:
            return self._scalar(type_, value, path)
        if get_origin(type_) is tuple:
            return self._list(get_args(type_)[0], value, path)
        if not isinstance(value, dict):
            fix = "write its fields below it, indented"
            if type_ is model.Arg:
                fix = "write `- name: FLAG` and, below the name, `value: VALUE`"
            elif type_ is model.Taint:
                fix = "write `- key: KEY` and, below the key, `value: VALUE` and `effect: EFFECT`"
            self._wrong(path, value, "a map", fix)
            return _spelled_out(type_, value) if isinstance(value, str) else None
        if get_origin(type_) is Mapping:
            return self._map(get_args(type_)[1], value, path)
        return self._struct(type_, value, path)

    def _struct(self, cls: type, value: Json, path: Path) -> Any:
        known, values = fields_of(cls), {}
        for key, item in value.items():
            if not (field := known.get(key)):
                self._unknown(cls, (*path, key))
                continue
            decoded = self._value(field.type, item, (*path, key))
            # Go cannot tell an empty field from an absent one, unless it is a pointer, as all durations are.
            if decoded or (decoded is not None and (field.optional or field.type is model.Seconds)):
                values[field.name] = decoded
        return cls(**values)

    def _map(self, type_: Any, value: Json, path: Path) -> Json:
        items = {key: self._value(type_, item, (*path, key)) for key, item in value.items()}
        return {key: bool(item) if type_ is bool else item for key, item in items.items()}

    def _list(self, type_: Any, value: Any, path: Path) -> Any:
        if type_ is model.Arg and isinstance(value, dict):
            cause = f"{dotted(path)} is a map, as in v1beta3, but v1beta4 wants a list"
            fix = f"write each flag as `- name: {next(iter(value), 'FLAG')}` and, below the name, `value: ...`"
            self.problems.append(Problem(code="ExtraArgsMap", cause=cause, fix=fix, source=self.locate(path)))
            return tuple(model.Arg(name, _text(item)) for name, item in value.items())
        if not isinstance(value, list):
            return self._wrong(path, value, "a list", "write each entry on its own line, after a dash")
        # A stand-in keeps each later entry at the index under which its line is known.
        blank = dict if get_origin(type_) is Mapping else type_
        items = (self._value(type_, item, (*path, index)) for index, item in enumerate(value))
        return tuple(blank() if item is None else item for item in items)

    def _scalar(self, type_: type, value: Any, path: Path) -> Any:
        if type_ is int and isinstance(value, float) and value.is_integer():
            return int(value)
        if type(value) is type_:
            return value
        fix = f"write {_WANTED[type_]}" + ", without quotes" * isinstance(value, str)
        if path == ("kubernetesVersion",):
            fix = "write all three numbers, as in v1.34.3"
        elif type_ is str and isinstance(value, int | float):
            fix = "put it in quotes" + "; YAML reads y, n, yes, no, on and off so too" * isinstance(value, bool)
            self._wrong(path, value, "text", fix)
            return _text(value)
        return self._wrong(path, value, _WANTED[type_], fix)

    def _duration(self, value: Any, path: Path) -> Any:
        try:
            return parse_duration(value if isinstance(value, str) else "")
        except ValueError:
            fix = "give it a unit: s, m or h (there is none for days); zero is 0s"
            return self._wrong(path, None if isinstance(value, str) else value, _DURATION, fix)

    def _wrong(self, path: Path, value: Any, wanted: str, fix: str) -> Any:
        found = f", not {_FOUND[type(value)]}" if type(value) in _FOUND else ""
        cause = f"{dotted(path)} must be {wanted}{found}"
        self.problems.append(Problem(code="WrongType", cause=cause, fix=fix, source=self.locate(path)))
        self.unread.append(path)
        return None

    def _unknown(self, cls: type, path: Path) -> None:
        if self.advise:
            from joinctl.config.advice import unknown_field

            cause, fix = f"{self.kind} has no field {dotted(path)}", unknown_field(self.kind, cls, path)
            self.problems.append(Problem(code="UnknownField", cause=cause, fix=fix, source=self.locate(path)))


def _spelled_out(type_: Any, text: str) -> model.Arg | model.Taint | None:
    """Reads an entry written as on a command line, so that the one mistake brings no others in its wake."""
    if type_ is model.Arg:
        return model.Arg(*text.lstrip("-").split("=", 1))
    if type_ is model.Taint:
        pair, _, effect = text.partition(":")
        key, _, value = pair.partition("=")
        return model.Taint(key=key, value=value, effect=effect)
    return None


def _text(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
