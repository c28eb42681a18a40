"""Merges the documents in a ConfigMap, in which a section that is left out is the same as an empty one."""

from joinctl.engine.wants import Json
from joinctl.node import merging


def merged(old: Json, new: Json, live: Json, *, yielding: bool = False) -> Json:
    """Down to single settings, also where one of the documents lacks their whole section."""
    was, asked, has = (filled(each, old, new, live) for each in (old, new, live))
    return dict(merging.merged(was, asked, has, yielding=yielding))


def pruned(value: Json, *originals: Json) -> Json:
    """Without the empty sections that `filled` added. An original's stays: `{}` can mean that something is on."""
    inner = {
        key: pruned(item, *(each.get(key) or {} for each in originals)) if isinstance(item, dict) else item
        for key, item in value.items()
    }
    return {key: item for key, item in inner.items() if item != {} or {} in (each.get(key) for each in originals)}


def filled(value: Json, *others: Json) -> Json:
    """With an empty section for each that only the others have."""
    sections = {key for each in others for key, item in each.items() if isinstance(item, dict)}
    return value | {
        key: filled(own, *(each[key] for each in others if isinstance(each.get(key), dict)))
        for key in sections
        if isinstance(own := value.get(key, {}), dict)
    }
