"""A review's findings as tools outside show them: each with a state and a severity."""

from typing import Literal

from aiox_delegate.model.review import Finding, Review
from aiox_delegate.reports.short_report import standing

Severity = Literal["error", "warning", "notice"]


def of(review: Review) -> list[Finding]:
    """All the findings, and one for each item that fails without any, so that no failure goes unshown."""
    explained = {finding.item for finding in review.failures}
    bare = [item for item in review.checklist if item.status == "fail" and item.id not in explained]
    return [*(Finding(item.id, None, item.evidence, rule=item.id) for item in bare), *review.findings]


def state_of(finding: Finding) -> str:
    return "doubt" if finding.doubt and finding.status == "open" else standing(finding)


def severity(finding: Finding) -> Severity:
    if finding.status == "fail":
        return "error"
    return "warning" if state_of(finding) == "doubt" else "notice"
