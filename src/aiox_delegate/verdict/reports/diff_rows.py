"""A patch as numbered rows, each with what the review says about its line. It is read as a stream."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct
from unidiff.constants import RE_HUNK_HEADER

from aiox_delegate.model.review import Finding, Review

Kind = Literal["add", "del", "same", "hunk", "note"]
_NOTES = ("old mode", "new mode", "Binary files")


class DiffRow(Struct, frozen=True):
    kind: Kind
    text: str  # The line without its leading +, - or space.
    old: int | None = None
    new: int | None = None


class Marks:
    """Where a review's findings and unexecuted lines stand in one file."""

    def __init__(self, findings: Iterable[Finding] = (), unexecuted: Iterable[int] = ()) -> None:
        self.unexecuted = frozenset(unexecuted)
        self._by_line: dict[int | None, list[Finding]] = {}
        for finding in findings:
            self._by_line.setdefault(finding.line, []).append(finding)

    def take(self, line: int | None) -> list[Finding]:
        """The findings on this line of the new file. None stands for the file as a whole."""
        return self._by_line.pop(line, [])

    def take_rest(self) -> list[Finding]:
        """The findings on lines that no hunk shows."""
        return [finding for line in list(self._by_line) for finding in self.take(line)]


def marks_by_path(review: Review | None) -> dict[str, Marks]:
    if review is None:
        return {}
    findings: dict[str, list[Finding]] = {path: [] for path in review.unexecuted}
    for finding in review.findings:
        if finding.path:
            findings.setdefault(finding.path, []).append(finding)
    return {path: Marks(found, review.unexecuted.get(path, ())) for path, found in findings.items()}


def files(pieces: Iterable[tuple[str, str]]) -> Iterator[tuple[str, Iterator[DiffRow]]]:
    for path, own in groupby(pieces, key=lambda piece: piece[0]):
        yield path, _rows(_lines(text for _, text in own))


def _lines(texts: Iterable[str]) -> Iterator[str]:
    """Only a line feed ends a line of a patch. A lone carriage return or a form feed is content."""
    for text in texts:
        yield from text.removesuffix("\n").split("\n")


def _rows(lines: Iterable[str]) -> Iterator[DiffRow]:
    old = new = 0
    in_hunk = False
    for line in lines:
        sign, text = line[:1], line[1:].removesuffix("\r")
        header = RE_HUNK_HEADER.match(line) if sign == "@" else None
        if header:
            old, new, in_hunk = int(header[1]), int(header[3]), True
            yield DiffRow("hunk", line)
        elif line.startswith("diff --git "):
            in_hunk = False
        elif not in_hunk:
            if line.startswith(_NOTES):
                yield DiffRow("note", "A binary file." if sign == "B" else line)
        elif sign == "+":
            yield DiffRow("add", text, None, new)
            new += 1
        elif sign == "-":
            yield DiffRow("del", text, old, None)
            old += 1
        elif sign == " ":
            yield DiffRow("same", text, old, new)
            old, new = old + 1, new + 1
        else:
            yield DiffRow("note", text.strip())
