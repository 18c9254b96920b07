"""A change for a person at a terminal: coloured, numbered and paged, with each finding under its line."""

import os
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import ceil

import click

from aiox_delegate.api.show_change import ShownChange
from aiox_delegate.model.review import Change, Finding
from aiox_delegate.model.text import one_line, plural, shorten
from aiox_delegate.verdict.reports import diff_rows, short_report
from aiox_delegate.verdict.reports.diff_rows import DiffRow, Marks

# Rich is too slow for a million lines, so this view writes the codes itself.
_CODES = {"add": "32", "del": "31", "hunk": "36", "note": "2", "title": "1", "fail": "1;31", "open": "1;33"}
_SIGNS = {"add": "+", "del": "-"}
_GUTTER = " " * 12
_LINES_A_WRITE = 200
_LONGEST_LINE = 10_000
_BAR = 30
_AROUND = 4


def page(change: ShownChange) -> None:
    os.environ.setdefault("LESS", "FRX")  # As in git: a short change is printed without the pager.
    click.echo_via_pager(_in_batches(_lines(change)), color=True)


def excerpt(change: ShownChange, line: int | None, most: int = 24) -> Iterator[str]:
    """The rows of a change to one file that stand around this line, or else its first rows."""
    all_marks = diff_rows.marks_by_path(change.review)
    for path, rows in diff_rows.files(change.pieces()):
        marks = all_marks.get(path) or Marks()
        for row in islice(_around(rows, line) if line else rows, most):
            yield _row(row, marks, is_pointed_at=line is not None and row.new == line)


def stat(changes: Sequence[Change], *, coloured: bool) -> Iterator[str]:
    width = min(60, max((len(one_line(change.path)) for change in changes), default=0))
    largest = max((change.added + change.removed for change in changes), default=0)
    scale = _BAR / max(_BAR, largest)
    for change in changes:
        plus, minus = "+" * ceil(change.added * scale), "-" * ceil(change.removed * scale)
        bar = _styled(plus, "add") + _styled(minus, "del") if coloured else plus + minus
        count = "Bin" if change.binary else change.added + change.removed
        yield f" {one_line(change.path):{width}} | {count:>{max(3, len(str(largest)))}} {bar}".rstrip()
    added, removed = sum(change.added for change in changes), sum(change.removed for change in changes)
    yield f" {plural(len(changes), 'file')}, +{added} -{removed}"


def _lines(change: ShownChange) -> Iterator[str]:
    if change.review is None:
        yield _styled("The change has not been reviewed as it stands, so no findings are shown.", "note")
    elif change.review.unexecuted:
        yield _styled("A line marked ! is one that no test ran.", "note")
    if not change.deltas:
        yield "Nothing changed."
    statuses = {delta.path: delta.status for delta in change.deltas}
    all_marks = diff_rows.marks_by_path(change.review)
    for number, (path, rows) in enumerate(diff_rows.files(change.pieces())):
        marks = all_marks.get(path) or Marks()
        if number:
            yield ""
        yield f"{_styled(one_line(path), 'title')} {_styled(statuses[path], 'note')}"
        yield from _findings(marks.take(None))
        for row in rows:
            yield _row(row, marks)
            if row.new:
                yield from _findings(marks.take(row.new))
        yield from _findings(marks.take_rest(), with_line=True)


def _around(rows: Iterable[DiffRow], line: int) -> Iterator[DiffRow]:
    position = 0
    for row in rows:
        position = row.new or position
        if position > line + _AROUND:
            return
        if position >= line - _AROUND and row.kind != "hunk":
            yield row


def _row(row: DiffRow, marks: Marks, *, is_pointed_at: bool = False) -> str:
    text = shorten(row.text, _LONGEST_LINE)
    if not text.isprintable():
        text = one_line(text.expandtabs(4))
    if row.kind in ("hunk", "note"):
        return _styled(text, row.kind)
    mark = " "
    if is_pointed_at or row.new in marks.unexecuted:
        mark = _styled(">" if is_pointed_at else "!", "open")
    numbers = _styled(f"{row.old or '':>5}{row.new or '':>6}", "note")
    return numbers + mark + _styled(_SIGNS.get(row.kind, " ") + text, row.kind)


def _findings(findings: Iterable[Finding], *, with_line: bool = False) -> Iterator[str]:
    for finding in findings:
        place = f"line {finding.line}: " if with_line else ""
        said = one_line(f"{finding.id} {short_report.state_of(finding)}: {place}{finding.message} ({finding.rule})")
        width = max(40, shutil.get_terminal_size().columns - len(_GUTTER) - 2)
        for line in textwrap.wrap(said, width):
            yield _GUTTER + _styled(f"┃ {line}", finding.status if finding.status in _CODES else "note")


def _styled(text: str, kind: str) -> str:
    if kind not in _CODES or os.environ.get("NO_COLOR"):
        return text
    return f"\x1b[{_CODES[kind]}m{text}\x1b[0m"


def _in_batches(lines: Iterator[str]) -> Iterator[str]:
    while batch := list(islice(lines, _LINES_A_WRITE)):
        yield "\n".join(batch) + "\n"
