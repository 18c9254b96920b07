"""A review as the body of a pull request, or as a step summary. It names no path of the reviewer's machine."""

import re
from collections.abc import Sequence

from aiox_delegate.model.review import Change, CheckResult, CriterionResult, Finding, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Task
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.reports import markdown_report, problems, short_report
from aiox_delegate.reports.short_report import standing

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


def render(run: Run, review: Review, task: Task | None) -> str:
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
        table("Findings", ("", "Id", "Where", "What"), [_finding(each) for each in problems.of(review)]),
        table("Criteria", ("", "Id", "Criterion", "Evidence"), [_criterion(each) for each in review.criteria]),
        table("Checks", ("", "Command", "Time"), [_check(each) for each in review.checks]),
        table("Checklist", ("", "Item", "Evidence"), checklist),
        table("Files", ("File", "Change", "Lines"), [_change(each) for each in review.changes]),
        _notes(notes[:most_rows]),
        _executors_report(review.executor_report),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _heading(task: Task | None) -> str:
    if task is None or task.format == "prompt":
        return "Review"
    return "Review of " + _text(f"{task.id or ''} {task.title}".strip())


def _author(run: Run) -> str:
    if run.kind == "task":
        return f"The executor ({_text(run.provider)}, attempt {run.attempt})"
    return "The branch" if run.kind == "audit" else "The batch"


def _table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]], most_rows: int) -> str:
    if not rows:
        return ""
    lines = [f"### {title}", ""]
    for row in (columns, ["---"] * len(columns), *rows[:most_rows]):
        lines.append(f"| {' | '.join(row)} |")
    if len(rows) > most_rows:
        lines += ["", f"{len(rows) - most_rows:,} more are left out."]
    return "\n".join(lines)


def _finding(finding: Finding) -> list[str]:
    place = finding.place or finding.item
    return [_word(problems.state_of(finding)), finding.id, _text(place), _text(finding.message)]


def _criterion(criterion: CriterionResult) -> list[str]:
    evidence = [_text(criterion.evidence)]
    for test in criterion.tests[:5]:
        evidence.append(f"{_text(test.id)} is {'proven' if test.proven else 'not proven'}")
    return [_word(standing(criterion)), _text(criterion.id), _text(criterion.text), "; ".join(evidence)]


def _check(result: CheckResult) -> list[str]:
    outcome = f"**exit {result.exit_code}**" if result.exit_code else "pass"
    return [outcome, _text(result.command), f"{result.seconds} s"]


def _change(change: Change) -> list[str]:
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
    return re.sub(r"[~$]", r"\\\g<0>", markdown_report.escaped(inert))
