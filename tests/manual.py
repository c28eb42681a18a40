"""The commands on the manual's task pages, with the output that they show."""

import re
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
GUIDES = sorted(
    str(page.relative_to(DOCS)) for part in ("start", "operate", "repair") for page in (DOCS / part).glob("*.md")
)
_STEP = re.compile(r"(?m)^(\w+(?:,\w+)*)[#$] ((?:.*\\\n)*.*)\n")
# What differs from run to run, or from one reader's cluster to another's.
_VARYING = {
    r"sha256:[0-9a-f]{64}": "PIN",
    r"\b[0-9a-f]{64}\b": "KEY",
    r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b": "TOKEN",
    r"(?<=joinctl join )\S+:\d+": "ENDPOINT",
    r"\b(leader|follower|voter)\b": "voter",
    r"\b(key-\S+|[0-9a-f]{8,})\b|\d+": "0",
    r"\s+": "",
}


@dataclass(frozen=True)
class Step:
    heading: str
    block: int  # Under that heading.
    machines: tuple[str, ...]
    command: str
    shown: str

    @property
    def fails(self):
        """`diff` has an exit code for the differences that it shows."""
        return bool(re.search(r"(?m)^error", self.shown) or (self.command.startswith("joinctl diff") and self.shown))

    def lacking(self, output):
        """The parts of the shown output, between its lines `...`, that `output` does not have in that order."""
        rest, missing = _normal(output), []
        for part in re.split(r"(?m)^ *\.\.\.\n", self.shown):
            if _normal(part) not in rest:
                missing.append(part)
            elif part.strip():
                rest = rest.partition(_normal(part))[2]
        return missing


def steps(page):
    """A block with the prompt NODE is for each machine in turn; see Reader.follow."""
    for section in (DOCS / page).read_text().split("\n## "):
        for number, block in enumerate(re.findall(r"(?s)```console\n(.*?)```", section)):
            before, *parts = _STEP.split(block)
            assert not before, f"{page} has a block that begins with no prompt"
            for prompt, command, shown in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
                yield Step(section.partition("\n")[0], number, tuple(prompt.split(",")), command, shown)


def block(page, language):
    """The one file that the page shows in that language."""
    (found,) = re.findall(rf"(?s)```{language}\n(.*?)```", (DOCS / page).read_text())
    return found


def _normal(text):
    for pattern, stand_in in _VARYING.items():
        text = re.sub(pattern, stand_in, text)
    return text
