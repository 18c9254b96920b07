"""The review as one HTML page that loads nothing."""

from collections.abc import Iterable

from jinja2 import Environment, StrictUndefined
from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.reports import short_report
from aiox_delegate.text import templates

MOST_FILE_CHARACTERS, MOST_CHARACTERS = 300_000, 3_000_000  # A browser stalls on more.
_KINDS = {"+": "add", "-": "del"}

Row = tuple[str, int | None, int | None, str]


def render(run: Run, review: Review, next_step: str, pieces: Iterable[tuple[str, str]]) -> str:
    patches: dict[str, str | None] = {}
    room = MOST_CHARACTERS
    for path, text in pieces:
        known = patches.get(path, "")
        fits = known is not None and len(known) + len(text) <= MOST_FILE_CHARACTERS
        patches[path] = f"{known}{text}" if fits else None
        if (room := room - len(text) * fits) < 0:
            break
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: "" if value is None else printable(value) if isinstance(value, str) else value,
    )
    return environment.from_string(templates.load("review.html")).render(
        run=run,
        review=review,
        next_step=next_step,
        size=short_report.size(review),
        remarks=list(short_report.remarks(review)),
        claims={claim.path: ", ".join(claim.criteria) for claim in review.claims},
        rows={path: _rows(text) for path, text in patches.items() if text},
    )


def _rows(text: str) -> list[Row] | None:
    rows: list[Row] = []
    for section in f"\n{text}".split("\ndiff --git ")[1:]:
        header, marker, hunks = section.partition("\n@@ ")
        modes = (line for line in header.split("\n") if line.startswith(("old mode", "new mode")))
        rows += [("hunk", None, None, line) for line in modes]
        # Only hunks go to unidiff, split on line feeds alone: it misreads quoted names and lone carriage returns.
        lines = [f"{line}\n" for line in f"--- a\n+++ b{marker}{hunks}".removesuffix("\n").split("\n")]
        try:
            for hunk in (hunk for file in PatchSet(lines) for hunk in file):
                rows.append(("hunk", None, None, f"@@ {hunk.section_header}"))
                rows += [
                    (
                        _KINDS.get(line.line_type, "same"),
                        line.source_line_no,
                        line.target_line_no,
                        line.line_type + shorten(line.value.rstrip("\r\n"), 2000),
                    )
                    for line in hunk
                ]
        except UnidiffParseError:
            return None
    return rows
