"""What the executor's closing report admits. Its word proves nothing, but a reviewer must not miss a confession."""

import re
from collections.abc import Iterator

from aiox_delegate.model.text import shorten

MOST_CHARACTERS = 20_000
_MOST_ADMISSIONS = 20
_LONGEST_ADMISSION = 400
_TOPIC = (
    r"(?i)(?:known |open |remaining |potential |possible )?(?:risks?|caveats?|limitations?|limits|issues|concerns"
    r"|warnings?|questions|gaps|work|not (?:done|implemented|tested|verified|run|covered)|unfinished(?: work)?"
    r"|incomplete|remaining|left to do|to ?dos?|follow[- ]?ups?|breaking changes?|riscos?|riesgos?|pend[eê]ncias"
    r"|pendientes?|limita[cç](?:ões|iones))(?<!^work)"
)
_ADMITS = (
    r"(?i)\bnot (?:yet |been |fully )?(?:done|implemented|finished|tested|verified|handled|supported|covered|met|run)\b"
    r"|\b(?:could|did|was|were|have|has)(?: not|n['’]t) (?:yet |be |been )?(?:able|run|test|verif|finish|implement|fix"
    r"|get|add|handle|manage|check|make|reproduce)|\bunable to\b|\b(?:will|would|may|might|could|now) (?:now )?(?:break"
    r"|fail)|\bbreaking change|\bstill (?:fail|broken|missing|red)|\bun(?:tested|finished|verified)\b|\bincomplete\b"
    r"|\bonly partial|\bpartially\b|\bwork-?around\b|\bhard-?cod|\bfor now\b|\btemporar(?:y fix|ily)\b|\bTODO\b"
    r"|\b(?:skipped|disabled|stubbed|commented out|loosened|relaxed) (?:the|a|an|one|two|three|some|this|that|it)\b"
    r"|\bn[aã]o (?:foi|consegui|implement|test)|\bno (?:pude|se ha podido|implement)"
)
_NOTHING = r"(?i)(?:none|nothing|n/?a|no(?:ne)? (?:known|identified|risks?)\b.*|nenhuma?|ningun[oa]|nada|-)\W*"


def bounded(report: str) -> str:
    """A long report loses its middle, since the closing lines matter as much as the first."""
    if len(report) <= MOST_CHARACTERS:
        return report
    half = MOST_CHARACTERS // 2
    return f"{report[:half]}\n[...]\n{report[-half:]}"


def admissions(report: str) -> tuple[str, ...]:
    """The lines that speak of risks or unfinished work, by their heading or by their own words."""
    found = dict.fromkeys(shorten(line, _LONGEST_ADMISSION) for line in admitting_lines(bounded(report)))
    return tuple(found)[:_MOST_ADMISSIONS]


def admitting_lines(report: str) -> Iterator[str]:
    """A line under a heading such as `Not done:` is given with that heading before it."""
    topic = None
    for raw_line in report.splitlines():
        line = _plain(raw_line)
        label, _, rest = (part.strip() for part in line.partition(":"))
        names_a_topic = re.fullmatch(_TOPIC, label) is not None
        if not rest and (names_a_topic or _is_marked_as_heading(raw_line, line)):
            topic = label if names_a_topic else None
        elif names_a_topic:
            topic = None
            if not re.fullmatch(_NOTHING, rest):
                yield line
        else:
            yield from _admissions_in(line, topic)


def _is_marked_as_heading(raw_line: str, line: str) -> bool:
    return ":" in line or raw_line.lstrip().startswith(("#", "**"))


def _admissions_in(line: str, topic: str | None) -> list[str]:
    if topic and line:
        return [] if re.fullmatch(_NOTHING, line) else [f"{topic}: {line}"]
    if not re.search(_ADMITS, line):
        return []
    sentences = re.split(r"(?<=[.!?])\s+", line)
    return [sentence for sentence in sentences if re.search(_ADMITS, sentence)]


def _plain(line: str) -> str:
    """The line without its bullet, its heading mark or its emphasis."""
    return re.sub(r"^\s*(?:#+|[-*•+]|\d+[.)])\s+", "", line).replace("**", "").strip()
