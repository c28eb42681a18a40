"""A version of Kubernetes or etcd."""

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
    def of_label(cls, text: str) -> "Version | None":
        """The series that a label such as `stable-1.33` names, if any."""
        found = re.fullmatch(r".*-([0-9])\.([0-9]{1,2})", text)
        return cls(int(found[1]), int(found[2])) if found else None

    @classmethod
    def of_image(cls, image: str) -> "Version | None":
        """What an image's tag says, if anything. A tag without a patch release follows the latest one."""
        found = re.search(r":v?(\d+)\.(\d+)(?:\.(\d+))?[^/:]*$", image.partition("@")[0])
        return cls(int(found[1]), int(found[2]), int(found[3] or 99)) if found else None

    @classmethod
    def _of(cls, match: re.Match[str] | None, text: str) -> "Version":
        if not match:
            raise ValueError(f"{text!r} is not a version such as v1.34.3")
        return cls(int(match[1]), int(match[2]), int(match[3]), match[4] or "")

    @property
    def pre_release(self) -> str:
        """`alpha`, `beta`, `rc` or nothing. Vendors put their own names after a dash too."""
        found = re.match(r"-(alpha|beta|rc)", self.suffix)
        return found[1] if found else ""

    @property
    def series(self) -> tuple[int, int]:
        return self.major, self.minor

    @property
    def series_name(self) -> str:
        return f"{self.major}.{self.minor}"

    def __str__(self) -> str:
        return f"v{self.major}.{self.minor}.{self.patch}{self.suffix}"
