"""The review as one HTML page that loads nothing and runs no script."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from operator import attrgetter
from pathlib import PurePosixPath

from jinja2 import Environment, StrictUndefined
from msgspec import Struct
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from aiox_delegate.model.review import Change, Finding, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.system import read_input
from aiox_delegate.verdict.reports import diff_rows, short_report, task_graph
from aiox_delegate.verdict.reports.diff_rows import DiffRow, Marks
from aiox_delegate.verdict.reports.task_graph import GraphTask

MOST_FILE_ROWS, MOST_ROWS = 3000, 20_000  # A browser stalls on more.
MOST_FILES, MOST_FINDINGS = 2000, 500
_LONGEST_LINE = 2000

Span = tuple[str, str]  # A class of the page's style sheet, and the text that has it.

# The first that contains a token's type gives its class.
_CLASSES = (
    (token.Comment, "c"),
    (token.String, "s"),
    (token.Number, "n"),
    (token.Keyword.Constant, "n"),
    (token.Keyword, "k"),
    (token.Operator.Word, "k"),
    (token.Name.Function, "f"),
    (token.Name.Class, "f"),
    (token.Name.Decorator, "f"),
    (token.Name.Tag, "n"),
    (token.Name.Builtin, "n"),
    (token.Generic.Heading, "f"),
    (token.Generic.Subheading, "f"),
)
_LONGEST_COLOURED_LINE = 400  # Some lexers take quadratic time over minified code.


class PageLine(Struct, frozen=True):
    row: DiffRow
    spans: list[Span]
    findings: list[Finding]
    is_unexecuted: bool


class ShownFile(Struct, frozen=True):
    change: Change
    findings: list[Finding]  # The findings that stand on none of the lines shown.
    lines: list[PageLine]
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
        "state": short_report.state_of,
        "place": attrgetter("place"),
        "shorten": shorten,
    }
    return environment.from_string(read_input.load_template("review.html")).render(
        run=run,
        review=review,
        title=title,
        next_step=next_step,
        size=short_report.size(review),
        findings=short_report.problems_of(review),
        most_findings=MOST_FINDINGS,
        remarks=list(short_report.remarks(review)),
        claims={claim.path: ", ".join(claim.criteria) for claim in review.claims},
        files=files,
        shown_paths={file.change.path for file in files},
        drawing=task_graph.draw_tasks(tasks) if tasks else None,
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


def _rows_that_fit(changes: Sequence[Change], pieces: Iterable[tuple[str, str]]) -> dict[str, list[DiffRow]]:
    wanted, room = set(), MOST_ROWS
    for change in changes:
        size = min(change.added + change.removed, MOST_FILE_ROWS)
        if size <= room:
            wanted.add(change.path)
            room -= size
    return {path: list(islice(rows, MOST_FILE_ROWS + 1)) for path, rows in diff_rows.files(pieces) if path in wanted}


def _lines(path: str, rows: Sequence[DiffRow], marks: Marks) -> Iterator[PageLine]:
    for hunk in _hunks(rows):
        # Each side is highlighted alone, since the two interleaved are not valid code.
        old = iter(_coloured_spans(path, [_text(row) for row in hunk if row.kind in ("del", "same")]))
        new = iter(_coloured_spans(path, [_text(row) for row in hunk if row.kind in ("add", "same")]))
        for row in hunk:
            spans = [("", _text(row))]
            if row.kind in ("del", "same"):
                spans = next(old)
            if row.kind in ("add", "same"):
                spans = next(new)
            yield PageLine(row, spans, marks.take(row.new) if row.new else [], row.new in marks.unexecuted)


def _hunks(rows: Sequence[DiffRow]) -> list[list[DiffRow]]:
    hunks: list[list[DiffRow]] = [[]]
    for row in rows:
        if row.kind == "hunk":
            hunks.append([])
        hunks[-1].append(row)
    return [hunk for hunk in hunks if hunk]


def _text(row: DiffRow) -> str:
    return printable(shorten(row.text, _LONGEST_LINE))


# Source code as tokens with a colour class each, for the HTML report.


def _coloured_spans(path: str, lines: Sequence[str]) -> list[list[Span]]:
    """The spans of each line. The lines are read together, so that a string may run over several."""
    name = PurePosixPath(path)
    lexer = _lexer(name.name if name.suffix in ("", ".txt") else f"file{name.suffix}")
    plain = [[("", line)] for line in lines]
    if lexer is None:
        return plain
    for position, (line, found) in enumerate(zip(lines, _lexed(lexer, lines), strict=False)):
        if "".join(text for _, text in found) == line:  # No lexer may alter what the reviewer reads.
            plain[position] = found
    return plain


def _lexed(lexer: Lexer, lines: Sequence[str]) -> list[list[Span]]:
    short_lines = [line if len(line) <= _LONGEST_COLOURED_LINE else "" for line in lines]
    lexed: list[list[Span]] = [[]]
    for _, kind, text in lexer.get_tokens_unprocessed("\n".join(short_lines) + "\n"):
        first, *others = text.split("\n")
        _append(lexed[-1], _class_of(kind), first)
        for other in others:
            lexed.append([(_class_of(kind), other)])
    return lexed


def _append(line: list[Span], name: str, text: str) -> None:
    if line and line[-1][0] == name:
        line[-1] = (name, line[-1][1] + text)
    else:
        line.append((name, text))


@cache
def _lexer(file_name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(file_name)
    except ClassNotFound:
        return None


@cache
def _class_of(kind: token._TokenType) -> str:
    return next((name for family, name in _CLASSES if kind in family), "")
