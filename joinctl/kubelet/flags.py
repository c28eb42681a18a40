"""Reads a component's command line, and writes joinctl's part of the kubelet's as `kubeadm-flags.env`."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from joinctl.config.model import Arg
from joinctl.errors import Source
from joinctl.units.words import assignments, split

Word = tuple[str, Source | None]
KUBEADM, SUPPLEMENT = "KUBELET_KUBEADM_ARGS", "KUBELET_JOINCTL_ARGS"  # The variables of the two env files.
BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)


@dataclass(frozen=True)
class Flag:
    name: str
    value: str
    source: Source | None = None
    bare: bool = field(default=False, compare=False)  # Given without a value, which for a switch means true.

    @property
    def word(self) -> str:
        return f"--{self.name}={self.value}"


def parse(words: Sequence[Word], known: Collection[str] = (), switches: Collection[str] = ()) -> list[Flag]:
    """As Go's pflag reads them: `--name=value` or `--name value`, and `_` in a name as `-`. A stray word has no name.

    A flag that is not `known` is taken to own the next word, unless that starts with a dash.
    """
    flags, rest = [], deque(words)
    while rest:
        word, source = rest.popleft()
        if word in ("", "--") or word.startswith("$("):  # The kubelet fills in $(VARIABLE) as it starts a pod.
            continue
        word = re.sub(r"^-v(?:=?([0-9]+))?$", lambda match: f"--v={match[1]}" if match[1] else "--v", word)
        name, equals, value = word[2:].partition("=")
        name = name.replace("_", "-")
        if not (word.startswith("--") and name):
            flags.append(Flag("", word, source))
        elif equals:
            flags.append(Flag(name, value, source))
        elif rest and (name not in switches if name in known else not rest[0][0].startswith("-")):
            flags.append(Flag(name, rest.popleft()[0], source))
        else:
            flags.append(Flag(name, "true", source, bare=True))
    return flags


def last(flags: Iterable[Flag], name: str) -> str:
    return next((flag.value for flag in reversed(list(flags)) if flag.name == name), "")


def env_file(flags: Iterable[Flag], variable: str = KUBEADM) -> bytes:
    """systemd unquotes twice: once when it reads the file, and again when it splits the variable into words."""
    words = (re.sub(r"""([\s'"\\])""", r"\\\1", flag.word) for flag in sorted(flags, key=lambda flag: flag.name))
    value = re.sub(r'(["\\`$])', r"\\\1", " ".join(words))
    return f'{variable}="{value}"\n'.encode()


def in_env_file(content: bytes) -> list[Flag]:
    """Sorted by name, since only the order of a repeated flag matters."""
    values = {name: value for name, value, _ in assignments(content.decode(errors="replace"))}
    words = split(values.get(KUBEADM) or values.get(SUPPLEMENT, ""))
    return sorted(parse([(word, None) for word in words]), key=lambda flag: flag.name)


def extra(arguments: Iterable[Arg], locate: Callable[[int], Source | None] = lambda _index: None) -> list[Flag]:
    """`kubeletExtraArgs` as the kubelet gets them under kubeadm, which leaves it to systemd to unquote and split them.

    A value with which that kubelet could not start, for a stray word or an open quote, is taken as it was written.
    """
    flags = []
    for index, argument in enumerate(arguments):
        whole = Flag(argument.name.replace("_", "-"), argument.value, locate(index))
        *words, end = split(f"{whole.word} --")
        found = parse([(word, whole.source) for word in words])
        works = end == "--" and found and all(flag.name for flag in found)
        flags += found if works else [whole]
    return flags
