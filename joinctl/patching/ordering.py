"""Where the entries of a merged list end up. It matters: the first container is the one that tools look at."""

from collections.abc import Hashable, Sequence

from joinctl.patching.tree import Leaf, Map, Node, plain, refuse


def identities(entries: Sequence[Node], key: str, name: str) -> list[Hashable]:
    """What tells the entries of the list `name` apart: their merge key or, without one, their own value."""
    result: list[Hashable] = []
    for entry in entries:
        identity = (entry.get(key) if isinstance(entry, Map) else None) if key else entry
        if not isinstance(identity, Leaf):
            if not key:
                raise refuse(entry, f"the entries of {name} have no key to match them by", "give the whole list")
            raise refuse(entry, f"this entry of {name} has no {key}", f"add it: entries are matched by their {key}")
        result.append(identity.value)
    return result


def first_places(order: Sequence[Hashable]) -> dict[Hashable, int]:
    return dict(zip(reversed(order), range(len(order) - 1, -1, -1), strict=True))


def arrange(
    entries: Sequence[Node], present: Sequence[Hashable], wanted: Sequence[Hashable], before: Sequence[Hashable]
) -> list[Node]:
    """Orders `entries`, whose identities are `present`.

    Those that the patch names come in its order (`wanted`). The others keep theirs (`before`), and each goes ahead of
    a named one only if it already stood there. So new entries land before untouched ones.
    """
    rank, old = first_places(wanted), first_places(before)
    named = sorted((i for i, identity in enumerate(present) if identity in rank), key=lambda i: rank[present[i]])
    others = [i for i, identity in enumerate(present) if identity not in rank]
    places = [old.get(identity, -1) for identity in present]
    others.sort(key=places.__getitem__)
    # A deletion inside a new entry has nothing to delete, and stays. Go then sorts it last.
    if spent := {i for i, entry in enumerate(entries) if isinstance(entry, Map) and _deletes(entry)}:
        named, others = ([i for i in group if i not in spent] + sorted(spent & set(group)) for group in (named, others))
    result, taken = [], 0
    for index in named:
        while taken < len(others) and 0 <= places[others[taken]] < places[index]:
            result.append(others[taken])
            taken += 1
        result.append(index)
    return [entries[index] for index in result + others[taken:]]


def _deletes(entry: Map) -> bool:
    return "$patch" in entry and plain(entry["$patch"]) == "delete"


def require_consistent(entries: Sequence[Node], order: Sequence[Node], key: str, name: str) -> None:
    """The patch's entries must come in `order`'s order. As in Go, not even a directive may follow the last one."""
    remaining = identities(order, key, name)[::-1]
    for entry in entries:
        if remaining and isinstance(entry, Map) and "$patch" in entry:
            continue
        identity = identities([entry], key, name)[0] if remaining else None
        while remaining and remaining[-1] != identity:
            remaining.pop()
        if not remaining:
            fix = "list every patched entry there, in the same order, and put any `$patch: replace` first"
            raise refuse(entry, f"this entry of {name} does not fit $setElementOrder/{name}", fix)
        remaining.pop()
