"""The review as one HTML page that loads nothing and runs no script."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter

from jinja2 import Environment, StrictUndefined
from msgspec import Struct

from aiox_delegate.model.review import Change, Finding, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.reports import diff_rows, highlight, problems, short_report, task_graph
from aiox_delegate.reports.diff_rows import Marks, Row
from aiox_delegate.reports.task_graph import GraphTask
from aiox_delegate.text import templates

MOST_FILE_ROWS, MOST_ROWS = 3000, 20_000  # A browser stalls on more.
MOST_FILES, MOST_FINDINGS = 2000, 500
_LONGEST_LINE = 2000


class Line(Struct, frozen=True):
    row: Row
    spans: list[highlight.Span]
    findings: list[Finding]
    is_unexecuted: bool


class ShownFile(Struct, frozen=True):
    change: Change
    findings: list[Finding]  # The findings that stand on none of the lines shown.
    lines: list[Line]
    is_whole: bool

    @property
    def finding_count(self) -> int:
        return len(self.findings) + sum(len(line.findings) for line in self.lines)


def render(
    run: Run,
    review: Review,
    next_step: str,
    pieces: Iterable[tuple[str, str]],
    *,
    title: str = "",
    tasks: Sequence[GraphTask] = (),
) -> str:
    files = _files(review, pieces)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_as_text
    )
    environment.filters |= {
        "standing": short_report.standing,
        "state": problems.state_of,
        "place": attrgetter("place"),
        "shorten": shorten,
    }
    return environment.from_string(templates.load("review.html")).render(
        run=run,
        review=review,
        title=title,
        next_step=next_step,
        size=short_report.size(review),
        findings=problems.of(review),
        most_findings=MOST_FINDINGS,
        remarks=list(short_report.remarks(review)),
        claims={claim.path: ", ".join(claim.criteria) for claim in review.claims},
        files=files,
        shown_paths={file.change.path for file in files},
        drawing=task_graph.draw(tasks) if tasks else None,
        box_width=task_graph.BOX_WIDTH,
        box_height=task_graph.BOX_HEIGHT,
    )


def _as_text(value: object) -> object:
    if value is None:
        return ""
    return printable(value) if type(value) is str else value  # A macro's output is a subclass, and is markup.


def _files(review: Review, pieces: Iterable[tuple[str, str]]) -> list[ShownFile]:
    """Files with findings come first, since a long page leaves out its last files."""
    all_marks = diff_rows.marks_by_path(review)
    changes = sorted(review.changes, key=lambda change: change.path not in all_marks)[:MOST_FILES]
    rows = _rows_that_fit(changes, pieces)
    files = []
    for change in changes:
        marks = all_marks.get(change.path) or Marks()
        own = rows.get(change.path, [])
        lines = list(_lines(change.path, own[:MOST_FILE_ROWS], marks))
        is_whole = change.path in rows and len(own) <= MOST_FILE_ROWS
        files.append(ShownFile(change, marks.take_rest(), lines, is_whole))
    return files


def _rows_that_fit(changes: Sequence[Change], pieces: Iterable[tuple[str, str]]) -> dict[str, list[Row]]:
    wanted, room = set(), MOST_ROWS
    for change in changes:
        size = min(change.added + change.removed, MOST_FILE_ROWS)
        if size <= room:
            wanted.add(change.path)
            room -= size
    return {path: list(islice(rows, MOST_FILE_ROWS + 1)) for path, rows in diff_rows.files(pieces) if path in wanted}


def _lines(path: str, rows: Sequence[Row], marks: Marks) -> Iterator[Line]:
    for hunk in _hunks(rows):
        # Each side is highlighted alone, since the two interleaved are not valid code.
        old = iter(highlight.spans(path, [_text(row) for row in hunk if row.kind in ("del", "same")]))
        new = iter(highlight.spans(path, [_text(row) for row in hunk if row.kind in ("add", "same")]))
        for row in hunk:
            spans = [("", _text(row))]
            if row.kind in ("del", "same"):
                spans = next(old)
            if row.kind in ("add", "same"):
                spans = next(new)
            yield Line(row, spans, marks.take(row.new) if row.new else [], row.new in marks.unexecuted)


def _hunks(rows: Sequence[Row]) -> list[list[Row]]:
    hunks: list[list[Row]] = [[]]
    for row in rows:
        if row.kind == "hunk":
            hunks.append([])
        hunks[-1].append(row)
    return [hunk for hunk in hunks if hunk]


def _text(row: Row) -> str:
    return printable(shorten(row.text, _LONGEST_LINE))
