"""`+json` patches (RFC 6902), with the liberties of kubeadm's library.

It counts negative indexes from the end, and takes a missing key for null in `replace`, `test` and `copy`. Each path is
resolved by those rules here, and the operation is then made by the standard.
"""

import json
import re
import textwrap
from dataclasses import dataclass

import jsonpatch

from joinctl.documents.limits import MAX_ALIASED_VALUES, MAX_BYTES, MAX_DEPTH, too_large
from joinctl.engine.redaction import hidden
from joinctl.errors import Source
from joinctl.patching.tree import Items, Leaf, Map, Node, from_value, plain, refuse, walk


@dataclass
class Copies:
    """What `copy` has added to one target. Each copy can double it, just as an alias can."""

    values: int = 0
    text: int = 0


def apply(target: Map, patch: Items, copies: Copies) -> Map:
    """Changes `target`, and moves parts of `patch` into it. The patch's shape was checked when it was read."""
    for operation in patch:
        assert isinstance(operation, Map)
        target = _apply_one(target, operation, copies)
    return target


def _apply_one(target: Map, operation: Map, copies: Copies) -> Map:
    verb, path = plain(operation["op"]), plain(operation["path"])
    value = operation.get("value", Leaf(None, operation.source))
    if verb == "test":
        found = _Place(target, operation, "path").value() if path else target
        # As JSON, because True == 1 in Python.
        if json.dumps(plain(found), sort_keys=True) != json.dumps(plain(value), sort_keys=True):
            masked = from_value(hidden(plain(target)))  # As a whole, since a neighbour may tell that it is a secret.
            assert isinstance(masked, Map)
            there = json.dumps(plain(_Place(masked, operation, "path").value() if path else masked))
            cause = f"the test of {path or 'the whole'} failed: it is {textwrap.shorten(there, 200)}"
            raise refuse(operation, cause, "test for that value, or remove this operation")
        return target
    if not path:
        if verb != "replace" or not isinstance(value, Map):
            raise refuse(operation, "an empty path can only be tested, or replaced with a map", "name a field")
        return value
    if verb in ("move", "copy"):
        origin = _Place(target, operation, "from")
        value = _copy(origin.value(), operation, copies)
        if verb == "move":
            origin.change("remove")
    place = _Place(target, operation, "path", inserting=verb not in ("remove", "replace"))
    if path.count("/") + max(depth for _, depth in walk(value)) > MAX_DEPTH:
        raise too_large(_source(operation), f"the result is nested more than {MAX_DEPTH} levels deep")
    if verb == "remove":
        place.change("remove")
    else:
        place.change("replace" if verb == "replace" and isinstance(place.parent, Items) else "add", value)
    return target


class _Place:
    """A key of a map, or an index of a list, that one of an operation's pointers names."""

    def __init__(self, target: Map, operation: Map, member: str, *, inserting: bool = False) -> None:
        self.operation, self.pointer = operation, plain(operation[member])
        steps = self.pointer.split("/")
        self.parent: Map | Items = target
        for position in range(1, len(steps)):
            last = position == len(steps) - 1
            self.key = self._key(steps[position], "/".join(steps[:position]), inserting and last)
            if last:
                return
            child = self.value()
            if isinstance(child, Leaf):
                missing = "/".join(steps[: position + 1])
                state, fix = "is neither a map nor a list", "check the path, writing / inside a key as ~1"
                if child.value is None:
                    empty: object = [] if steps[position + 1] in ("-", "0") else {}
                    state, adding = "does not exist", json.dumps({"op": "add", "path": missing, "value": empty})
                    fix += f"; or put the operation `{adding}` before this one" if inserting else ""
                raise refuse(operation, f"{self.pointer} cannot be reached: {missing} {state}", fix)
            self.parent = child
        raise refuse(operation, f"`{member}` must name a field", "start it with a slash, as in /spec/containers/0")

    def _key(self, step: str, parent: str, inserting: bool) -> str:
        if isinstance(self.parent, Map):
            return step.replace("~1", "/").replace("~0", "~")
        places = len(self.parent) + inserting
        index = "-1" if inserting and step == "-" else step
        if re.fullmatch(r"[-+]?[0-9]{1,18}", index) and -places <= int(index) < places:
            return str(int(index) % places)
        cause = f"{self.pointer} cannot be reached: {parent} is a list of {len(self.parent)}, with no index {step}"
        raise refuse(self.operation, cause, "indexes start at 0; `add` with the index - appends")

    def value(self) -> Node:
        if isinstance(self.parent, Items):
            return self.parent[int(self.key)]
        return self.parent.get(self.key, Leaf(None, None))

    def change(self, verb: str, value: Node | None = None) -> None:
        step = {"op": verb, "path": "/" + self.key.replace("~", "~0").replace("/", "~1"), "value": value}
        try:
            jsonpatch.apply_patch(self.parent, [step], in_place=True)
        except jsonpatch.JsonPatchConflict:
            fix = "check the path; a strategic patch that sets the field to null removes it only if it is there"
            raise refuse(self.operation, f"{self.pointer} does not exist, so it cannot be removed", fix) from None


def _copy(node: Node, operation: Map, copies: Copies) -> Node:
    """What is moved or copied counts as set by that operation."""
    copies.values += 1
    copies.text += len(str(node.value)) if isinstance(node, Leaf) else sum(map(len, node)) * isinstance(node, Map)
    if copies.values > MAX_ALIASED_VALUES or copies.text > MAX_BYTES:
        cause = f"`copy` and `move` handle more than {MAX_ALIASED_VALUES:,} values or {MAX_BYTES >> 20} MiB"
        raise too_large(_source(operation), cause)
    if isinstance(node, Leaf):
        return Leaf(node.value, operation.source)
    result: Map | Items
    if isinstance(node, Map):
        result = Map({key: _copy(item, operation, copies) for key, item in node.items()})
    else:
        result = Items(_copy(item, operation, copies) for item in node)
    result.source = operation.source
    return result


def _source(operation: Map) -> Source:
    assert operation.source
    return operation.source
