"""The review as markdown: in full, and as the body of a pull request."""

import re
from collections.abc import Iterable, Sequence

from aiox_delegate.model.review import Change, CheckResult, CriterionResult, Finding, Item, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import StepResult, Task
from aiox_delegate.model.text import one_line, printable, shorten
from aiox_delegate.tasks import formats
from aiox_delegate.verdict.reports import short_report
from aiox_delegate.verdict.reports.short_report import describe, remarks, size, standing

_MARKUP = str.maketrans({character: f"\\{character}" for character in "\\`*_[]<>|&!#"})

MOST_CHARACTERS = 60_000  # GitHub refuses a body of over 65,536.
KEY = (
    "A command showed what is *proven*, and a judge quoted the code for what is *judged*. "
    "What is *attested* rests on the caller's word. Nobody has settled what is *open*."
)
_LONGEST_CELL = 400
_LONGEST_REPORT = 6000
_ROW_LIMITS = (100, 30, 8, 2)
# GitHub acts on a mention, a reference to an issue or an address however it is escaped. An invisible joiner stops it.
_ACTED_ON = r"(?i)(@(?=\w)|#(?=\d)|\bGH-(?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.))"
_JOINER = "\u2060"


# The review in full, as markdown.


def markdown(run: Run, review: Review, next_step: str) -> str:
    claimed = {claim.path: ", ".join(claim.criteria) for claim in review.claims}
    sections = [
        _section("Findings", map(_finding, review.findings)),
        _section("What the executor admits", map(_escaped, review.admissions)),
        _section("Checklist", map(_item, review.checklist)),
        _section("Criteria", map(_criterion, review.criteria)),
        _section("Steps", map(_step, review.steps)),
        _section("Checks", map(_check, review.checks)),
        _section("New dependencies", map(_escaped, review.new_dependencies)),
        _section(f"Changes: {size(review)}", (_change(each, claimed.get(each.path)) for each in review.changes)),
        _section("Notes", map(_escaped, remarks(review))),
        _section("The executor's report", _report(review.executor_report)),
        _section("Next", [_escaped(next_step)]),
    ]
    title = f"# Review of {_escaped(run.name)}: {review.verdict}"
    return "\n\n".join([title, *filter(None, sections)]) + "\n"


def _escaped(text: str) -> str:
    """Other people's text, on one line and with no markup of its own."""
    return one_line(text).translate(_MARKUP)


def _section(title: str, entries: Iterable[str]) -> str:
    listed = "\n".join(f"- {entry}" for entry in entries)
    return f"## {title}\n\n{listed}" if listed else ""


def _block(text: str) -> str:
    """A code block under a list's entry. It is indented, since the text could close a fence."""
    if not text:
        return ""
    lines = (f"      {line}" for line in printable(text).split("\n"))
    return "\n\n" + "\n".join(lines) + "\n"


def _finding(finding: Finding) -> str:
    state = "doubt" if finding.doubt and finding.status == "open" else standing(finding)
    return f"**{state}** {finding.id} {_escaped(describe(finding))} ({_escaped(finding.rule)}){_block(finding.detail)}"


def _item(item: Item) -> str:
    return f"**{standing(item)}** {_escaped(f'{item.id}: {item.evidence}')}"


def _criterion(criterion: CriterionResult) -> str:
    lines = [f"**{standing(criterion)}** {_escaped(f'{criterion.id}: {criterion.text} ({criterion.evidence})')}"]
    for test in criterion.tests:
        lines.append(f"  - {_escaped(test.id)} is {'proven' if test.proven else 'not proven'}")
    return "\n".join(lines)


def _step(step: StepResult) -> str:
    return f"**{'done' if step.done else 'open'}** {_escaped(f'{step.id}: {step.text} ({step.evidence})')}"


def _check(result: CheckResult) -> str:
    return _escaped(f"exit {result.exit_code} in {result.seconds} s: {result.command} ({result.log})")


def _change(change: Change, claimed: str | None) -> str:
    lines = "binary" if change.binary else f"+{change.added} -{change.removed}"
    later = ", edited later" if change.later else ""
    claim = f"; the executor claims: {claimed}" if claimed else ""
    return _escaped(f"{change.path}: {change.status}, {lines}{later}{claim}")


def _report(text: str) -> list[str]:
    return [f"These are the executor's own words, and prove nothing.{_block(text.strip())}"] if text.strip() else []


# A review as the body of a pull request, or as a step summary. It names no path of the reviewer's machine.


def pull_request_body(run: Run, review: Review, task: Task | None) -> str:
    """A long review loses rows from the end of each list, where the least urgent stand."""
    for most_rows in _ROW_LIMITS:
        body = _body(run, review, task, most_rows)
        if len(body) <= MOST_CHARACTERS:
            break
    return body


def _body(run: Run, review: Review, task: Task | None, most_rows: int) -> str:
    def table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        return _table(title, columns, rows, most_rows)

    checklist = [(_word(standing(item)), _text(item.id), _text(item.evidence)) for item in review.checklist]
    notes = [f"the executor admits: {admission}" for admission in review.admissions]
    notes += [f"new dependency: {name}" for name in review.new_dependencies]
    notes += review.notes
    sections = [
        f"## {_heading(task)}: {review.verdict}",
        f"{_author(run)} changes {short_report.size(review)}. {KEY}",
        table(
            "Findings", ("", "Id", "Where", "What"), [_finding_row(each) for each in short_report.problems_of(review)]
        ),
        table("Criteria", ("", "Id", "Criterion", "Evidence"), [_criterion_row(each) for each in review.criteria]),
        table("Checks", ("", "Command", "Time"), [_check_row(each) for each in review.checks]),
        table("Checklist", ("", "Item", "Evidence"), checklist),
        table("Files", ("File", "Change", "Lines"), [_change_row(each) for each in review.changes]),
        _notes(notes[:most_rows]),
        _executors_report(review.executor_report),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _heading(task: Task | None) -> str:
    if task is None or formats.of(task) is formats.PROMPT:
        return "Review"
    return "Review of " + _text(f"{task.id or ''} {task.title}".strip())


def _author(run: Run) -> str:
    if run.has_executor:
        return f"The executor ({_text(run.provider)}, attempt {run.attempt})"
    return "The branch" if run.reviews_a_branch else "The batch"


def _table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]], most_rows: int) -> str:
    if not rows:
        return ""
    lines = [f"### {title}", ""]
    for row in (columns, ["---"] * len(columns), *rows[:most_rows]):
        lines.append(f"| {' | '.join(row)} |")
    if len(rows) > most_rows:
        lines += ["", f"{len(rows) - most_rows:,} more are left out."]
    return "\n".join(lines)


def _finding_row(finding: Finding) -> list[str]:
    place = finding.place or finding.item
    return [_word(short_report.state_of(finding)), finding.id, _text(place), _text(finding.message)]


def _criterion_row(criterion: CriterionResult) -> list[str]:
    evidence = [_text(criterion.evidence)]
    for test in criterion.tests[:5]:
        evidence.append(f"{_text(test.id)} is {'proven' if test.proven else 'not proven'}")
    return [_word(standing(criterion)), _text(criterion.id), _text(criterion.text), "; ".join(evidence)]


def _check_row(result: CheckResult) -> list[str]:
    outcome = f"**exit {result.exit_code}**" if result.exit_code else "pass"
    return [outcome, _text(result.command), f"{result.seconds} s"]


def _change_row(change: Change) -> list[str]:
    return [_text(change.path), change.status, "binary" if change.binary else f"+{change.added} -{change.removed}"]


def _notes(notes: Sequence[str]) -> str:
    if not notes:
        return ""
    # A backslash before a leading mark keeps the note from becoming a list of its own.
    entries = (re.sub(r"^(\d*)([-+.)])", r"\1\\\2", _text(note.strip())) for note in notes)
    return "### Notes\n\n" + "\n".join(f"- {entry}" for entry in entries)


def _executors_report(report: str) -> str:
    """The report is indented, since it could close a fence."""
    if not report.strip():
        return ""
    lines = printable(shorten(report.strip(), _LONGEST_REPORT)).split("\n")
    block = "\n".join(f"    {line}" for line in lines)
    return f"### The executor's report\n\nThese are its own words, and prove nothing.\n\n{block}"


def _word(state: str) -> str:
    return f"**{state}**" if state in ("fail", "doubt", "open") else state


def _text(text: str) -> str:
    inert = re.sub(_ACTED_ON, rf"\1{_JOINER}", shorten(text, _LONGEST_CELL))
    return re.sub(r"[~$]", r"\\\g<0>", _escaped(inert))
