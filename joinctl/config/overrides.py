"""Flags that win over the configuration file."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from joinctl.config.kinds import Json, Path


@dataclass(frozen=True)
class Override:
    """Sets a dotted v1beta4 `path`. None deletes the field, `{}` only makes sure of a map, `append` extends a list."""

    kind: str
    path: str
    value: Any = field(repr=False)
    flag: str
    append: bool = False

    def apply(self, document: Json) -> list[Path]:
        """Changes `document`, and gives the paths that now come from the flag."""
        *parents, last = steps = tuple(self.path.split("."))
        for step in parents:
            if document.get(step) is None and self.value is not None:
                document[step] = {}
            if not isinstance(document.get(step), dict):
                return []  # Nothing to delete, or a wrong type, which is reported as the file's.
            document = document[step]
        present = document.get(last)
        value = deepcopy(list(self.value) if isinstance(self.value, tuple) else self.value)
        if value is None:
            document.pop(last, None)
            return []
        if present is not None and (value == {} or self.append):
            if not (self.append and isinstance(present, list)):
                return []
            document[last] = [*present, *value]
            return [(*steps, index) for index in range(len(present), len(document[last]))]
        document[last] = value
        return [steps]
