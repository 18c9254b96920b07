"""The few lines that show a finding: how an expectation changed, or how a test failed."""

import re
from difflib import SequenceMatcher

from aiox_delegate.model.text import uncoloured

_MOST_COMPARED = 3000  # Lines. Matching takes time in the square of their number.
_MOST_SHOWN = 3
_WIDTH = 160

Hunk = tuple[int, int, int, int]  # The start and end of the old lines, then of the new ones.


def difference(before: bytes | None, after: bytes | None, near: str | None = None) -> tuple[int | None, str]:
    """The new line's number, and the old and new lines of the first hunk, or of the one nearest to the word `near`."""
    if b"\0" in (before or b"")[:8000] + (after or b"")[:8000]:
        return None, "(a binary file)"
    old, new = (content.decode(errors="replace").split("\n") if content else [] for content in (before, after))
    hunks = _hunks(old, new)
    if not hunks:
        return None, ""
    anchor = next((index for index, line in enumerate(old) if near and near in line), 0)
    old_start, old_end, new_start, new_end = min(hunks, key=lambda hunk: _distance(hunk, anchor))
    lines = [*_marked("-", old[old_start:old_end]), *_marked("+", new[new_start:new_end])]
    return min(new_start + 1, len(new)) if after else None, "\n".join(lines)


def _hunks(old: list[str], new: list[str]) -> list[Hunk]:
    same = next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    matcher = SequenceMatcher(None, old[same : same + _MOST_COMPARED], new[same : same + _MOST_COMPARED])
    return [
        (same + old_start, same + old_end, same + new_start, same + new_end)
        for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if kind != "equal"
    ]


def _distance(hunk: Hunk, anchor: int) -> int:
    """A test's body follows its name, and lines that were only added seldom change an expectation."""
    old_start, old_end, _, _ = hunk
    distance = max(old_start - anchor, 0) if old_end > anchor else 2 * (anchor - old_end + 1)
    return distance + 20 if old_start == old_end else distance


def _marked(mark: str, lines: list[str]) -> list[str]:
    filled = [clipped(line.strip()) for line in lines if line.strip()]
    return [f"{mark} {line}" for line in filled[:_MOST_SHOWN]]


def first_lines(output: str, most: int = 6) -> str:
    lines = [line for line in uncoloured(output).splitlines() if line.strip()]
    return "\n".join(map(clipped, lines[:most]))


def clipped(line: str) -> str:
    """The cut falls between words, since the redactor would not know half a secret."""
    return line if len(line) <= _WIDTH else re.sub(r"\S*$", "...", line[:_WIDTH], count=1)
