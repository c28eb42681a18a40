"""The kubelet's command line: reading it, and writing joinctl's part as `kubeadm-flags.env`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from joinctl.errors import Source

Word = tuple[str, Source | None]


@dataclass(frozen=True)
class Flag:
    name: str
    value: str
    source: Source | None = None

    @property
    def word(self) -> str:
        return f"--{self.name}={self.value}"


def parse(words: Sequence[Word]) -> list[Flag]:
    """Both `--name=value` and `--name value`. The kubelet takes no other arguments, and reads `_` in a name as `-`."""
    flags = []
    for (word, source), (following, _) in zip(words, [*words[1:], ("-", None)], strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            if not equals:
                value = "true" if following.startswith("-") else following
            flags.append(Flag(name.replace("_", "-"), value, source))
    return flags


def last(flags: Iterable[Flag], name: str) -> str:
    return next((flag.value for flag in reversed(list(flags)) if flag.name == name), "")


def env_file(flags: Iterable[Flag]) -> bytes:
    """systemd unquotes twice: once when it reads the file, and again when it splits the variable into words."""
    words = (re.sub(r"""([\s'"\\])""", r"\\\1", flag.word) for flag in sorted(flags, key=lambda flag: flag.name))
    value = re.sub(r'(["\\`$])', r"\\\1", " ".join(words))
    return f'KUBELET_KUBEADM_ARGS="{value}"\n'.encode()
