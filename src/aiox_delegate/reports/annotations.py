"""A review's findings as GitHub Actions workflow commands, which mark lines in a pull request."""

from typing import get_args

from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.reports import problems

_MOST = 10  # Of each level. GitHub shows no more for one step.
_LONGEST_MESSAGE = 2000
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ":": "%3A", ",": "%2C"}


def lines(review: Review) -> list[str]:
    unsettled = [finding for finding in problems.of(review) if finding.status in ("fail", "open")]
    commands: list[str] = []
    for level in get_args(problems.Severity):
        findings = [finding for finding in unsettled if problems.severity(finding) == level]
        shown = findings if len(findings) <= _MOST else findings[: _MOST - 1]
        commands += map(_command, shown)
        if left_out := len(findings) - len(shown):
            commands.append(f"::{level} title=More findings::See the job's summary for {left_out} more")
    return commands


def _command(finding: Finding) -> str:
    title = f"{finding.id} {finding.item}: {finding.rule}".strip()
    properties = {"file": finding.path, "line": finding.line, "title": title}
    listed = ",".join(f"{name}={_escaped(str(value), _IN_PROPERTY)}" for name, value in properties.items() if value)
    message = shorten(f"{finding.message}\n{finding.detail}".strip(), _LONGEST_MESSAGE)
    return f"::{problems.severity(finding)} {listed}::{_escaped(message, _IN_MESSAGE)}"


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return printable(text).translate(str.maketrans(escapes))
