"""Strategic merge patches, the default type: the target's Go type says which lists merge, and by which key."""

from collections.abc import Hashable

from joinctl.patching import ordering
from joinctl.patching.ordering import identities
from joinctl.patching.tree import Items, Leaf, Map, Node, find, is_null, plain, refuse, without_nulls
from joinctl.schema.types import Field, Structs, element

_DIRECTIVE = "$patch"
_RETAIN = "$retainKeys"
_ORDER = "$setElementOrder/"
_DELETE = "$deleteFromPrimitiveList/"


class Strategic:
    """Changes the target, and moves parts of the patch into it.

    With `lenient`, fields that the tables lack merge as maps and are replaced as lists. kubeadm refuses them.
    """

    def __init__(self, structs: Structs, *, lenient: bool) -> None:
        self.structs, self.lenient = structs, lenient

    def merge_map(self, target: Map, patch: Map, type_: str) -> Map:
        if _DIRECTIVE in patch:
            if _directive(patch) == "delete":
                patch.clear()
            patch.pop(_DIRECTIVE, None)
            return patch
        if _RETAIN in patch:
            _retain_keys(target, patch)
        for key in [key for key in patch if key.startswith(_ORDER)]:
            self._merge_in_order(target, patch, key, type_)
        for key, value in patch.items():
            name = key.removeprefix(_DELETE)
            if name.startswith((_ORDER[:-1], _DELETE[:-1])):
                raise refuse(value, f"{key} names no list", f"write it as in {_DELETE}finalizers")
            old = target.get(name)
            if is_null(value):
                target.pop(name, None)
            elif isinstance(old, Map) and isinstance(value, Map):
                target[name] = self.merge_map(old, value, self._field(type_, name, value).type.lstrip("*"))
            elif isinstance(old, Items) and isinstance(value, Items):
                target[name] = self._merge_list(old, value, self._field(type_, name, value), name, name != key)
            elif name == key or (old is not None and _shape(old) is _shape(value)):
                if isinstance(value, Map) and _DIRECTIVE in value:
                    target.pop(name, None)
                else:
                    target[name] = _without_directives(without_nulls(value))
        return target

    def _field(self, type_: str, name: str, at: Node) -> Field:
        field = None
        if type_.startswith("{}"):
            field = Field(type=element(type_))
        elif fields := self.structs.get(type_):
            # Go's look-up ignores letter case here, although the field is dropped in the end.
            field = fields.get(name) or next((f for key, f in fields.items() if key.lower() == name.lower()), None)
        if field is None and not self.lenient:
            fix = "check its spelling; if it is right, use a +merge patch"
            raise refuse(at, f"cannot merge into {name}, which is not a field here", fix)
        if field and isinstance(at, Items) and not field.type.startswith("[]") and not type_.startswith("{}"):
            raise refuse(at, f"{name} is not a list", "remove the dashes")
        return field or Field(type="")

    def _merge_list(self, target: Items, patch: Items, field: Field, name: str, deleting: bool = False) -> Items:
        if field.merge_key is None and not deleting:
            return patch
        if not target and not patch:
            return target
        of_maps, key = _holds_maps(target, patch, name), field.merge_key or ""
        if of_maps != bool(key) and (of_maps or not deleting):
            raise refuse(patch, f"{name} cannot be merged like this", "check its entries against the field's type")
        if of_maps:
            return self._merge_by_key(target, patch, element(field.type), key, name)
        before, wanted = identities(target, "", name), identities(patch, "", name)
        if deleting:
            unwanted = set(wanted)
            target[:] = [item for item, identity in zip(target, before, strict=True) if identity not in unwanted]
        else:
            union = dict(zip(before + wanted, target + patch, strict=True))
            target[:] = ordering.arrange(list(union.values()), list(union), wanted, before)
        return target

    def _merge_by_key(self, target: Items, patch: Items, type_: str, key: str, name: str) -> Items:
        entries = Items(entry for entry in patch if not _directive(entry))
        deleted = set(identities([entry for entry in patch if _directive(entry) == "delete"], key, name))
        if any(_directive(entry) == "replace" for entry in patch):
            given = identities(entries, key, name)
            target[:] = ordering.arrange(entries, given, (), given)
            return target
        before = identities(target, key, name)
        if deleted:
            target[:] = [item for item, identity in zip(target, before, strict=True) if identity not in deleted]
            before = [identity for identity in before if identity not in deleted]
        wanted, present, places = identities(entries, key, name), list(before), ordering.first_places(before)
        for identity, entry in zip(wanted, entries, strict=True):
            if identity in places:
                old = target[places[identity]]
                assert isinstance(old, Map)
                assert isinstance(entry, Map)
                entry[key] = old[key]  # the patch only names the entry; it does not set the name
                self.merge_map(old, entry, type_)
            else:
                places[identity] = len(target)
                target.append(entry)
                present.append(identity)
        target[:] = ordering.arrange(target, present, wanted, before)
        return target

    def _merge_in_order(self, target: Map, patch: Map, directive: str, type_: str) -> None:
        name = directive.removeprefix(_ORDER)
        order, old, new = patch.pop(directive), target.get(name), patch.pop(name, None)
        if not isinstance(order, Items) or not isinstance(old, Items | None) or not isinstance(new, Items | None):
            raise refuse(order, f"{directive} and {name} must be lists", "write each entry after a dash")
        field = self._field(type_, name, order)
        key = field.merge_key or ""
        if order and new:
            staying = [entry for entry in new if plain(find(entry, [_DIRECTIVE]) or Items()) != "delete"]
            ordering.require_consistent(staying, order, key, name)
        if old is None and new is None:
            return
        if not old and not new:
            raise refuse(order, f"{name} is empty, so it has no order", f"remove {directive}")
        _holds_maps(old or Items(), new or order, name)
        before = identities(old or [], key, name)
        if old is not None and new is not None:
            before = _order_after_deletions(before, new, key, name) if key else before
            merged = self._merge_list(old, new, field, name)
        else:
            merged = old or new or Items()
            if new:
                _without_directives(new)
        merged[:] = ordering.arrange(merged, identities(merged, key, name), identities(order, key, name), before)
        target[name] = merged


def _directive(node: Node) -> str | None:
    if not isinstance(node, Map) or _DIRECTIVE not in node:
        return None
    directive = plain(node[_DIRECTIVE])
    if directive not in ("delete", "replace"):
        raise refuse(node[_DIRECTIVE], "$patch must be delete or replace", "to merge, leave $patch out")
    return str(directive)


def _order_after_deletions(before: list[Hashable], patch: Items, key: str, name: str) -> list[Hashable]:
    """Go deletes in place, so the first new entries fill the room at the end and then count as having been there."""
    deleted = set(identities([entry for entry in patch if _directive(entry) == "delete"], key, name))
    kept = [identity for identity in before if identity not in deleted]
    if any(_directive(entry) == "replace" for entry in patch):
        return kept
    known = set(kept)
    named = dict.fromkeys(identities([entry for entry in patch if not _directive(entry)], key, name))
    return [*kept, *(identity for identity in named if identity not in known)][: len(before)]


def _retain_keys(target: Map, patch: Map) -> None:
    directive = patch.pop(_RETAIN)
    if not isinstance(directive, Items):
        raise refuse(directive, f"{_RETAIN} must be a list", "list the keys to keep")
    kept = set(identities(directive, "", _RETAIN))
    for key, value in patch.items():
        if key not in kept and not is_null(value) and not key.startswith((_ORDER, _DELETE)):
            raise refuse(value, f"the patch sets {key}, but {_RETAIN} does not list it", f"add {key} to {_RETAIN}")
    for key in target.keys() - kept:
        del target[key]


def _without_directives(node: Node) -> Node:
    """In a value that is new, whatever carries a `$patch` is dropped: it has nothing to act on."""

    def kept(item: Node) -> bool:
        return not (isinstance(item, Map) and _DIRECTIVE in item)

    if isinstance(node, Items):
        node[:] = [_without_directives(item) for item in node if kept(item)]
    elif isinstance(node, Map):
        for key, item in list(node.items()):
            if kept(item):
                _without_directives(item)
            else:
                del node[key]
    return node


def _shape(node: Node) -> type:
    if not isinstance(node, Leaf):
        return type(node)
    return float if type(node.value) is int else type(node.value)


def _holds_maps(target: Items, patch: Items, name: str) -> bool:
    shapes: set[type] = set(map(type, target))
    shapes = {*map(_shape, patch), *(map(_shape, target) if Leaf in shapes else shapes)}
    if len(shapes) > 1 or Items in shapes:
        raise refuse(patch, f"the entries of {name} are not all of one type", "check the dashes and the indentation")
    return Map in shapes
