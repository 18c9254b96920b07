"""A review's findings as GitHub Actions workflow commands, which mark lines in a pull request."""

from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.reports import problems

_MOST = 50  # GitHub shows no more for one job.
_LONGEST_MESSAGE = 2000
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ":": "%3A", ",": "%2C"}


def lines(review: Review) -> list[str]:
    unsettled = [finding for finding in problems.of(review) if finding.status in ("fail", "open")]
    return [_command(finding) for finding in unsettled[:_MOST]]


def _command(finding: Finding) -> str:
    title = f"{finding.id} {finding.item}: {finding.rule}".strip()
    properties = {"file": finding.path, "line": finding.line, "title": title}
    listed = ",".join(f"{name}={_escaped(str(value), _IN_PROPERTY)}" for name, value in properties.items() if value)
    message = shorten(f"{finding.message}\n{finding.detail}".strip(), _LONGEST_MESSAGE)
    return f"::{problems.severity(finding)} {listed}::{_escaped(message, _IN_MESSAGE)}"


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return printable(text).translate(str.maketrans(escapes))
