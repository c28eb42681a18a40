"""Kubernetes versions, and the range that joinctl is tested against."""

import re
from dataclasses import dataclass, field

_VERSION = re.compile(r"v?(\d+)\.(\d+)\.(\d+)([-+_][0-9A-Za-z.+_-]+)?")


@dataclass(frozen=True, order=True)
class Version:
    """A release. Its suffix, such as `-rc.1` or `+vendor`, is kept but never compared."""

    major: int
    minor: int
    patch: int = 0
    suffix: str = field(default="", compare=False)

    @classmethod
    def parse(cls, text: str) -> "Version":
        """Reads `v1.34.3` or `1.34.3`; raises ValueError for anything else."""
        return cls._of(_VERSION.fullmatch(text.strip()), text)

    @classmethod
    def find(cls, text: str) -> "Version":
        """Reads the first version in a program's `--version` output; raises ValueError if there is none."""
        return cls._of(_VERSION.search(text), text)

    @classmethod
    def _of(cls, match: re.Match[str] | None, text: str) -> "Version":
        if not match:
            raise ValueError(f"{text!r} is not a version such as v1.34.3")
        return cls(int(match[1]), int(match[2]), int(match[3]), match[4] or "")

    @property
    def series(self) -> tuple[int, int]:
        return self.major, self.minor

    def __str__(self) -> str:
        return f"v{self.major}.{self.minor}.{self.patch}{self.suffix}"


TESTED = (Version(1, 31, 4), Version(1, 32, 3), Version(1, 33, 4), Version(1, 34, 3))
OLDEST, NEWEST = TESTED[0], TESTED[-1]


def nearest_tested(version: Version) -> Version:
    """The tested release whose tables stand in for `version`."""
    return next((tested for tested in TESTED if tested.series >= version.series), NEWEST)
