"""Changing some lines of a file and keeping every other byte."""

import re
from collections import defaultdict
from collections.abc import Iterable

from aiox_delegate.model.text import one_line
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.steps import CHECKBOX


def _ticked(line: str, marks: tuple[str, ...]) -> str:
    return CHECKBOX.sub(lambda box: f"{box[1]}[x]" if box[2].strip() in marks else box[0], line)


def as_code(text: str) -> str:
    text = one_line(text)
    quotes = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{quotes} {text} {quotes}" if "`" in text else f"`{text}`"


def as_text(text: str) -> str:
    """The text as one line that starts no block, tag or link."""
    return re.sub(r"<|\](?=\()|^(?:[^\w\s<(\"'`]|`(?=``))", r"\\\g<0>", one_line(text).strip())


class Edits:
    def __init__(self, doc: Document) -> None:
        self.doc = doc
        self.lines = list(doc.written)
        self.removed: set[int] = set()
        self._added: dict[int, list[str]] = defaultdict(list)
        self._blocks: dict[int, list[list[str]]] = defaultdict(list)

    def tick(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self.lines[number] = _ticked(self.lines[number], ("",))

    def tick_started(self, numbers: Iterable[int]) -> None:
        """Also ticks `[-]` and `[~]`, with which a plan marks work in progress."""
        for number in numbers:
            self.lines[number] = _ticked(self.lines[number], ("", "-", "~"))

    def add_after(self, number: int, lines: Iterable[str]) -> None:
        """Lines that continue a list or table."""
        self._added[number + 1] += lines

    def add_block(self, before: int, lines: list[str]) -> None:
        """Lines that need a blank line on either side."""
        self._blocks[before].append(lines)

    def result(self) -> str:
        ends = self.doc.line_ends
        written: list[tuple[str, str]] = []  # Each line with its line end.
        for number in range(len(self.lines) + 1):
            usual_end = self._end_above(number)
            follows_text = bool(written and written[-1][0].strip())
            written += [(line, usual_end) for line in self._new_lines_before(number, follows_text)]
            if number < len(self.lines) and number not in self.removed:
                written.append((self._to_save(number), ends[number] if number < len(ends) else usual_end))
        lacks_final_newline = len(ends) < len(self.lines)
        if written and lacks_final_newline:
            written[-1] = (written[-1][0], "")
        return "".join(line + end for line, end in written)

    def _to_save(self, number: int) -> str:
        """Only a line that was edited loses its colour codes."""
        is_edited = self.lines[number] != self.doc.written[number]
        return self.lines[number] if is_edited else self.doc.saved[number]

    def _end_above(self, number: int) -> str:
        """A new line ends as the line above it does."""
        ends = self.doc.line_ends
        return ends[min(max(number - 1, 0), len(ends) - 1)] if ends else "\n"

    def _new_lines_before(self, number: int, follows_text: bool) -> list[str]:
        lines = list(self._added.get(number, ()))
        for block in self._blocks.get(number, ()):
            needs_gap = lines[-1].strip() if lines else follows_text
            if needs_gap:
                lines.append("")
            lines += block
        if number in self._blocks and self._text_follows(number):
            lines.append("")
        return lines

    def _text_follows(self, number: int) -> bool:
        kept = (self.lines[later] for later in range(number, len(self.lines)) if later not in self.removed)
        return bool(next(kept, "").strip())
