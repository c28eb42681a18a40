"""Plain tables, for people and for awk."""

import sys
from collections.abc import Sequence

from joinctl.cli import terminal

_GAP = "   "


def aligned(rows: Sequence[Sequence[str]], *, fitted: bool = True) -> str:
    """One line a row, whatever its cells hold. Columns that a terminal has no room for go into a further table."""
    cells = [["".join(each if each.isprintable() else " " for each in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room = terminal.width(sys.stdout) if fitted else 0
    for end in range(2, len(widths) if room else 0):
        if sum(widths[: end + 1]) + len(_GAP) * end > room:
            return f"{aligned([row[:end] for row in cells])}\n\n{aligned([[row[0], *row[end:]] for row in cells])}"
    return "\n".join(_GAP.join(map(str.ljust, row, widths)).rstrip() for row in cells)
