"""The review in full, as markdown."""

from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import one_line, printable
from aiox_delegate.reports.short_report import describe, remarks, size

_MARKUP = str.maketrans({character: f"\\{character}" for character in "\\`*_[]<>|&!#"})


def markdown(run: Run, review: Review, next_step: str) -> str:
    def text(value: str) -> str:
        return one_line(value).translate(_MARKUP)

    def indented(block: str) -> str:
        return "\n\n" + "\n".join(f"      {line}" for line in printable(block).split("\n")) + "\n" if block else ""

    claimed = {claim.path: ", ".join(claim.criteria) or "none" for claim in review.claims}
    sections = {
        "Findings": [f"**{each.status}** {text(describe(each))}{indented(each.detail)}" for each in review.findings],
        "Checklist": [f"**{each.status}** {text(f'{each.id}: {each.evidence}')}" for each in review.checklist],
        "Criteria": [
            f"**{each.status}** {text(f'{each.id}: {each.text} ({each.evidence})')}" for each in review.criteria
        ],
        "Checks": [
            text(f"exit {each.exit_code} in {each.seconds} s: {each.command} ({each.log})") for each in review.checks
        ],
        "New dependencies": list(map(text, review.new_dependencies)),
        f"Changes: {size(review)}": [
            f"{text(each.path)}: {each.status}, {'binary' if each.binary else f'+{each.added} -{each.removed}'}"
            f"{', edited later' * each.later}; the executor claims: {text(claimed.get(each.path, 'none'))}"
            for each in review.changes
        ],
        "Notes": list(map(text, remarks(review))),
        "Next": [text(next_step)],
    }
    parts = [f"## {title}\n\n" + "\n".join(f"- {line}" for line in lines) for title, lines in sections.items() if lines]
    return "\n\n".join([f"# Review of {text(run.name)}: {review.verdict}", *parts]) + "\n"
