"""A review's findings for other tools: as SARIF 2.1.0, and as GitHub's annotations."""

import json
import os
from importlib.metadata import version
from typing import Any, Literal, get_args
from urllib.parse import quote

from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.rulings import fingerprint
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.verdict.reports.short_report import problems_of, state_of

Severity = Literal["error", "warning", "notice"]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "notice": "note"}
# In a SARIF message, brackets make a link and braces a placeholder.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
_MOST_RESULTS = 20_000  # GitHub refuses a run with over 25,000.
_LONGEST_MESSAGE = 4000

Json = dict[str, Any]

_MOST = 10  # Of each level. GitHub shows no more for one step.
_LONGEST_ANNOTATION = 2000
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ":": "%3A", ",": "%2C"}


def _severity(finding: Finding) -> Severity:
    if finding.status == "fail":
        return "error"
    return "warning" if state_of(finding) == "doubt" else "notice"


def sarif(review: Review, home: str | None) -> str:
    """`home` is the file that stands for a finding with no path, since GitHub refuses a result with no location."""
    findings = problems_of(review)[:_MOST_RESULTS]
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
        "level": _LEVELS[_severity(finding)],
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


def annotations(review: Review) -> list[str]:
    unsettled = [finding for finding in problems_of(review) if finding.status in ("fail", "open")]
    commands: list[str] = []
    for level in get_args(Severity):
        findings = [finding for finding in unsettled if _severity(finding) == level]
        shown = findings if len(findings) <= _MOST else findings[: _MOST - 1]
        commands += map(_command, shown)
        if left_out := len(findings) - len(shown):
            commands.append(f"::{level} title=More findings::See the job's summary for {left_out} more")
    return commands


def _command(finding: Finding) -> str:
    title = f"{finding.id} {finding.item}: {finding.rule}".strip()
    properties = {"file": finding.path, "line": finding.line, "title": title}
    listed = ",".join(f"{name}={_escaped(str(value), _IN_PROPERTY)}" for name, value in properties.items() if value)
    message = shorten(f"{finding.message}\n{finding.detail}".strip(), _LONGEST_ANNOTATION)
    return f"::{_severity(finding)} {listed}::{_escaped(message, _IN_MESSAGE)}"


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return printable(text).translate(str.maketrans(escapes))
