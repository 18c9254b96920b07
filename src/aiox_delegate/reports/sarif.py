"""A review's findings as SARIF 2.1.0, which code-scanning tools read."""

import json
import os
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.rulings import fingerprint
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.reports import problems

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "notice": "note"}
# In a SARIF message, brackets make a link and braces a placeholder.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
_MOST_RESULTS = 20_000  # GitHub refuses a run with over 25,000.
_LONGEST_MESSAGE = 4000

Json = dict[str, Any]


def render(review: Review, home: str | None) -> str:
    """`home` is the file that stands for a finding with no path, since GitHub refuses a result with no location."""
    findings = problems.of(review)[:_MOST_RESULTS]
    items = {finding.rule: finding.item for finding in findings}
    driver = {
        "name": "aiox-review",
        "version": version("aiox-delegate"),
        "rules": [_rule(rule, item) for rule, item in items.items()],
    }
    run = {
        "tool": {"driver": driver},
        "results": [_result(finding, home) for finding in findings],
        "properties": {"verdict": review.verdict, "run": review.run},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: str, item: str) -> Json:
    return {"id": rule, "shortDescription": {"text": _plain(f"{item}: {rule}")}, "properties": {"tags": [item]}}


def _result(finding: Finding, home: str | None) -> Json:
    result: Json = {
        "ruleId": finding.rule,
        "level": _LEVELS[problems.severity(finding)],
        "message": {"text": _plain(f"{finding.message}\n{finding.detail}".strip())},
        "partialFingerprints": {"aioxFinding/v1": fingerprint(finding)},
        "properties": {"id": finding.id, "item": finding.item, "status": finding.status, "doubt": finding.doubt},
    }
    path = finding.path or home
    if path:
        place = {"artifactLocation": {"uri": quote(os.fsencode(path))}, "region": {"startLine": finding.line or 1}}
        result["locations"] = [{"physicalLocation": place}]
    if finding.by and finding.status in ("pass", "waived"):
        result["suppressions"] = [{"kind": "external", "justification": f"Settled by {finding.by}."}]
    return result


def _plain(text: str) -> str:
    return printable(shorten(text, _LONGEST_MESSAGE)).translate(_ESCAPES)
