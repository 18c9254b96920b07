"""The review in full, as markdown."""

from collections.abc import Iterable

from aiox_delegate.model.review import Change, CheckResult, CriterionResult, Finding, Item, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.steps import StepResult
from aiox_delegate.model.text import one_line, printable
from aiox_delegate.reports.short_report import describe, remarks, size, standing

_MARKUP = str.maketrans({character: f"\\{character}" for character in "\\`*_[]<>|&!#"})


def markdown(run: Run, review: Review, next_step: str) -> str:
    claimed = {claim.path: ", ".join(claim.criteria) for claim in review.claims}
    sections = [
        _section("Findings", map(_finding, review.findings)),
        _section("What the executor admits", map(escaped, review.admissions)),
        _section("Checklist", map(_item, review.checklist)),
        _section("Criteria", map(_criterion, review.criteria)),
        _section("Steps", map(_step, review.steps)),
        _section("Checks", map(_check, review.checks)),
        _section("New dependencies", map(escaped, review.new_dependencies)),
        _section(f"Changes: {size(review)}", (_change(each, claimed.get(each.path)) for each in review.changes)),
        _section("Notes", map(escaped, remarks(review))),
        _section("The executor's report", _report(review.executor_report)),
        _section("Next", [escaped(next_step)]),
    ]
    title = f"# Review of {escaped(run.name)}: {review.verdict}"
    return "\n\n".join([title, *filter(None, sections)]) + "\n"


def escaped(text: str) -> str:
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
    return f"**{state}** {finding.id} {escaped(describe(finding))} ({escaped(finding.rule)}){_block(finding.detail)}"


def _item(item: Item) -> str:
    return f"**{standing(item)}** {escaped(f'{item.id}: {item.evidence}')}"


def _criterion(criterion: CriterionResult) -> str:
    lines = [f"**{standing(criterion)}** {escaped(f'{criterion.id}: {criterion.text} ({criterion.evidence})')}"]
    for test in criterion.tests:
        lines.append(f"  - {escaped(test.id)} is {'proven' if test.proven else 'not proven'}")
    return "\n".join(lines)


def _step(step: StepResult) -> str:
    return f"**{'done' if step.done else 'open'}** {escaped(f'{step.id}: {step.text} ({step.evidence})')}"


def _check(result: CheckResult) -> str:
    return escaped(f"exit {result.exit_code} in {result.seconds} s: {result.command} ({result.log})")


def _change(change: Change, claimed: str | None) -> str:
    lines = "binary" if change.binary else f"+{change.added} -{change.removed}"
    later = ", edited later" if change.later else ""
    claim = f"; the executor claims: {claimed}" if claimed else ""
    return escaped(f"{change.path}: {change.status}, {lines}{later}{claim}")


def _report(text: str) -> list[str]:
    return [f"These are the executor's own words, and prove nothing.{_block(text.strip())}"] if text.strip() else []
