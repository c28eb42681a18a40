"""When the settings in a shared ConfigMap last changed. An upgrade rewrites the text and changes no setting."""

from datetime import datetime, timezone

from joinctl.engine.wants import Json
from joinctl.objects import revisions

ANNOTATION = "upgrade.joinctl/settings-changed"


def of(config_map: Json) -> float:
    """In seconds since 1970, or 0 if the ConfigMap has the settings that it was created with."""
    metadata = config_map["metadata"]
    noted, _, seconds = (metadata.get("annotations") or {}).get(ANNOTATION, "").rpartition(":")
    if noted == _digest(config_map) and seconds.isdecimal():
        return int(seconds)
    writes = (each for each in metadata.get("managedFields") or [] if "f:data" in each.get("fieldsV1", {}))
    last = max((each.get("time", "") for each in writes), default="")
    if last <= metadata.get("creationTimestamp", ""):
        return 0
    return datetime.strptime(last, "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=timezone.utc).timestamp()


def carried_over(stored: Json, rewritten: Json) -> dict[str, str]:
    """The annotation by which `rewritten` keeps the time of `stored`, until its text changes again."""
    return {ANNOTATION: f"{_digest(rewritten)}:{of(stored):.0f}"}


def _digest(config_map: Json) -> str:
    """With the format's version in front."""
    (digest,) = revisions.annotations([config_map]).values()
    return digest
