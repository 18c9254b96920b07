"""Readable layouts, for a person at a terminal."""

from math import ceil
from typing import TYPE_CHECKING

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from aiox_delegate.cli.output import console
from aiox_delegate.model.text import one_line, printable, shorten
from aiox_delegate.reports import short_report

if TYPE_CHECKING:
    from aiox_delegate.verdict.review_run import Reviewed

_COLOURS = {
    "green": "pass ok completed accepted integrated",
    "red": "fail problem failed timed-out lost blocked rejected",
    "yellow": "open needs-review warning waived cancelled",
    "cyan": "running",
}
_MOST_ROWS = 40
_BAR = 30


def coloured(word: str | None) -> Text:
    return Text(word or "", next((colour for colour, words in _COLOURS.items() if word in words.split()), "dim"))


def grid(rows: list[list[Text | str]]) -> Table:
    table = Table.grid(padding=(0, 2))
    for position in range(len(rows[0]) if rows else 0):
        table.add_column(overflow="fold", no_wrap=position == 0 and len(rows[0]) > 2)
    for row in rows[:_MOST_ROWS]:
        table.add_row(*(Text(one_line(cell)) if isinstance(cell, str) else cell for cell in row))
    if len(rows) > _MOST_ROWS:
        table.add_row("", Text(f"and {len(rows) - _MOST_ROWS} more", "dim"))
    return table


def section(title: str, rows: list[list[Text | str]]) -> None:
    if rows:
        console().print(Text(f"\n{title}", "bold"))
        console().print(Padding(grid(rows), (0, 0, 0, 2), expand=False))


def show_review(reviewed: "Reviewed") -> None:
    run, review, out = reviewed.run, reviewed.review, console()
    out.print(Text.assemble((f"{run.name}: ", "bold"), coloured(review.verdict), "  ", coloured(run.decision)))
    section("Checklist", [[coloured(item.status), item.id, shorten(item.evidence, 300)] for item in review.checklist])
    section(
        "Failures",
        [
            [finding.item, f"{finding.path + ': ' if finding.path else ''}{finding.message}"]
            for finding in review.failures
        ],
    )
    for finding in (finding for finding in review.failures if finding.detail):
        out.print(
            Padding(Text("\n".join(printable(finding.detail).split("\n")[-15:]), "dim"), (1, 0, 0, 4), expand=False)
        )
    section("Criteria", [[coloured(each.status), each.id, shorten(each.text, 300)] for each in review.criteria])
    open_steps = [step for step in review.steps if not step.done]
    section(
        "Steps", [[coloured("open"), step.id, f"{shorten(step.text, 200)} ({step.evidence})"] for step in open_steps]
    )
    scale = _BAR / max(_BAR, *(change.added + change.removed for change in review.changes), 0)
    claims = {claim.path: ", ".join(claim.criteria) for claim in review.claims}
    section(
        f"Changes: {short_report.size(review)}",
        [
            [
                change.status,
                change.path + " (edited later)" * change.later,
                "binary" if change.binary else str(change.added + change.removed),
                Text.assemble(("+" * ceil(change.added * scale), "green"), ("-" * ceil(change.removed * scale), "red")),
                Text(f"claims {claims[change.path]}" if claims.get(change.path) else "unclaimed", "dim"),
            ]
            for change in review.changes
        ],
    )
    section(
        "Notes",
        [
            [line]
            for line in (
                *(f"new dependency: {name}" for name in review.new_dependencies),
                *short_report.remarks(review),
            )
        ],
    )
    out.print()
    decision = {"Saved": run.saved, "Commit": run.commit, "Branch": run.branch, "Kept": run.kept}
    for label, value in (decision | {"Next": reviewed.next}).items():
        if value:
            out.print(Text.assemble((f"{label}: ", "bold"), one_line(value)), soft_wrap=True)
