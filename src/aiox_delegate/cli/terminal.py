"""Readable layouts, for a person at a terminal."""

from collections.abc import Sequence
from math import ceil

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from aiox_delegate.cli.output import console
from aiox_delegate.model.review import Change, CriterionResult, Finding, NamedTest, Review
from aiox_delegate.model.text import one_line, printable, shorten
from aiox_delegate.verdict.reports import short_report
from aiox_delegate.verdict.reports.short_report import standing
from aiox_delegate.verdict.review_run import Reviewed

Cells = list[Text | str]

_WORDS_BY_COLOUR = {
    "green": "pass proven ok completed accepted integrated",
    "red": "fail problem failed timed-out lost blocked rejected",
    "yellow": "open doubt needs-review warning cancelled waiting",
    "cyan": "running judged",
    "magenta": "attested waived",
}
_COLOURS = {word: colour for colour, words in _WORDS_BY_COLOUR.items() for word in words.split()}
_MOST_ROWS = 40
_MOST_QUOTED_LINES = 15
_LONGEST_CELL = 300
_BAR = 20


def coloured(word: str | None) -> Text:
    return Text(word or "", _COLOURS.get(word or "", "dim"))


def grid(rows: list[Cells]) -> Table:
    table = Table.grid(padding=(0, 2))
    columns = len(rows[0]) if rows else 0
    for position in range(columns):
        table.add_column(overflow="fold", no_wrap=position == 0 and columns > 2)
    for row in rows[:_MOST_ROWS]:
        table.add_row(*(Text(one_line(cell)) if isinstance(cell, str) else cell for cell in row))
    if len(rows) > _MOST_ROWS:
        table.add_row("", Text(f"and {len(rows) - _MOST_ROWS} more", "dim"))
    return table


def section(title: str, rows: list[Cells]) -> None:
    if rows:
        console().print(Text(f"\n{title}", "bold"))
        console().print(Padding(grid(rows), (0, 0, 0, 2), expand=False))


def quotation(lines: Sequence[str]) -> None:
    """Other people's text, set apart."""
    console().print(Padding(Text(printable("\n".join(lines)), "dim"), (0, 0, 0, 4), expand=False))


def describe_test(test: NamedTest) -> str:
    return f"{test.id} {'passes, and fails without the change' if test.proven else 'is not proven'}"


def show_review(reviewed: "Reviewed") -> None:
    run, review = reviewed.run, reviewed.review
    console().print(Text.assemble((f"{run.name}: ", "bold"), coloured(review.verdict), "  ", coloured(run.decision)))
    section("Checklist", _checklist(review))
    _show_findings(review)
    section("Criteria", [_criterion(criterion) for criterion in review.criteria])
    section("Steps", _open_steps(review))
    section(f"Changes: {short_report.size(review)}", _changes(review))
    _show_executors_report(review)
    notes = [*(f"new dependency: {name}" for name in review.new_dependencies), *short_report.remarks(review)]
    section("Notes", [[note] for note in notes])
    _show_outcome(reviewed)


def _checklist(review: Review) -> list[Cells]:
    return [[coloured(standing(item)), item.id, shorten(item.evidence, _LONGEST_CELL)] for item in review.checklist]


def _show_findings(review: Review) -> None:
    section("Findings", [_finding(finding) for finding in review.findings])
    for finding in review.failures[:3]:
        if finding.detail:
            console().print(Text(f"\n  {finding.id} shows", "bold"))
            quotation(finding.detail.split("\n")[-_MOST_QUOTED_LINES:])


def _open_steps(review: Review) -> list[Cells]:
    steps = [step for step in review.steps if not step.done]
    return [[coloured("open"), step.id, f"{shorten(step.text, 200)} ({step.evidence})"] for step in steps]


def _show_outcome(reviewed: "Reviewed") -> None:
    console().print()
    run = reviewed.run
    for label, value in {"Saved": run.saved, "Commit": run.commit, "Branch": run.branch, "Kept": run.kept}.items():
        labelled(label, value)
    labelled("Next", reviewed.next)


def labelled(label: str, value: str | None) -> None:
    if value:
        console().print(Text.assemble((f"{label}: ", "bold"), one_line(value)), soft_wrap=True)


def _finding(finding: Finding) -> Cells:
    said = shorten(short_report.describe(finding), 2 * _LONGEST_CELL)
    return [coloured(short_report.state_of(finding)), finding.id, said]


def _criterion(criterion: CriterionResult) -> Cells:
    text = Text(one_line(shorten(criterion.text, _LONGEST_CELL)))
    for test in criterion.tests[:5]:
        text.append(f"\n{one_line(describe_test(test))}", "dim")
    return [coloured(standing(criterion)), criterion.id, text]


def _changes(review: Review) -> list[Cells]:
    largest = max((change.added + change.removed for change in review.changes), default=0)
    scale = _BAR / max(_BAR, largest)
    claims = {claim.path: ", ".join(claim.criteria) for claim in review.claims}
    return [_change(change, scale, claims.get(change.path)) for change in review.changes]


def _change(change: Change, scale: float, claimed: str | None) -> Cells:
    bar = Text.assemble(("+" * ceil(change.added * scale), "green"), ("-" * ceil(change.removed * scale), "red"))
    return [
        change.status,
        f"{change.path} (edited later)" if change.later else change.path,
        "binary" if change.binary else str(change.added + change.removed),
        bar,
        Text(one_line(f"claims {claimed}") if claimed else "", "dim"),
    ]


def _show_executors_report(review: Review) -> None:
    lines = shorten(review.executor_report.strip(), 2000).splitlines()
    if lines:
        console().print(Text("\nThe executor's report, which proves nothing", "bold"))
        is_cut = len(lines) > _MOST_QUOTED_LINES
        quotation([*lines[:_MOST_QUOTED_LINES], "(The rest is in output.md.)"] if is_cut else lines)
    section("The executor admits", [[admission] for admission in review.admissions])
