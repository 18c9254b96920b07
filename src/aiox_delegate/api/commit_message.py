"""The default commit message. It follows Conventional Commits, as commitlint's standard rules read them."""

import re
import textwrap
from hashlib import sha256

from aiox_delegate.model.run import TRAILER
from aiox_delegate.tasks import work_kind
from aiox_delegate.tasks.work_kind import LONGEST_TITLE, Heading, Work

_LONGEST_HEADER = 72
_LONGEST_LINE = 100
_LONGEST_ID = 24
_PROPOSED = r"(?im)^[ \t>*_-]{0,8}(?:commit )?subject[*_]{0,2}:[*_]{0,2}(.{1,200})$"
# An executor's subject must not act on the forge, as `closes #1`, `[skip ci]` or a mention does.
_ACTS = r"[#\[@<]|://|(?i:\bGH-\d|skip-checks|NO_CI)"
# A title that starts like this says what to do. Any other title of a fix names the fault.
_ORDER = (
    r"(?i)\w+ (?:a|an|the)\b|(?:fix|repair|correct|resolve|corrigir|corregir|add|allow|avoid|check|clear|close"
    r"|do not|don't|drop|ensure|escape|guard|handle|honou?r|ignore|keep|let|make|never|preserve|prevent|refuse|reject"
    r"|remove|respect|restore|retry|return|round|set|show|skip|stop|treat|update|use|validate)\b"
)
_NO_OUTCOME = r"(?i)^(?:given|when|it|this|that|they)\b|\btests?\b|`|\n"


def default_message(work: Work) -> str:
    title, proposed = work_kind.title_of(work), _proposed(work.report)
    kind = work_kind.kind_of(work, proposed.kind if proposed else None)
    start = f"{kind}{title.scope}: "
    task_id = " ".join((work.task_id or "").split())
    end = f" [{task_id}]" if 0 < len(task_id) <= _LONGEST_ID else ""
    room = _LONGEST_HEADER - len(start) - len(end)
    if proposed:
        subject = _fitted(_subject(proposed.text), room)
    elif kind == "fix" and _names_a_fault(title.text):
        subject = _remedy(work, title.text, room)
    else:
        subject = _fitted(_subject(title.text), room)
    paragraphs = [start + subject + end, trailer(work.run)]
    if subject != _subject(title.text) and title.text:
        paragraphs.insert(1, textwrap.fill(title.text[:LONGEST_TITLE], _LONGEST_HEADER))
    return "\n\n".join(paragraphs)


def _proposed(report: str) -> Heading | None:
    """The subject in the executor's closing report. A title may name the fault, but this says what was done."""
    for line in reversed(re.findall(_PROPOSED, report)):
        found = work_kind.heading(line.strip(" \r`*\"'"))
        if found.kind and not re.search(_ACTS, found.text):
            return found
    return None


def _names_a_fault(title: str) -> bool:
    return title.count(" ") >= 2 and not re.match(_ORDER, title)


def _remedy(work: Work, title: str, room: int) -> str:
    """The first criterion, if it says in one short sentence what holds now."""
    for criterion in work.criteria[:1]:
        outcome = _subject(work_kind.heading(criterion).text)
        if outcome.count(" ") >= 2 and len(outcome) <= room and not re.search(_NO_OUTCOME, criterion):
            return outcome
    frame = 'resolve "{}"'
    return frame.format(_fitted(_subject(title), max(room - len(frame), 1)))


def trailer(run: str) -> str:
    """A run's name can be too long for one line. A digest then keeps the shortened name unique."""
    line = TRAILER + run
    if len(line) <= _LONGEST_LINE:
        return line
    return f"{line[: _LONGEST_LINE - 9]}~{sha256(run.encode()).hexdigest()[:8]}"


def _subject(title: str) -> str:
    """A subject may not start with a capital or end in a full stop."""
    words = title.rstrip(". ").split(" ")
    is_title_case = all(word[0].isupper() for word in words if len(word) > 4)
    if is_title_case:
        words = [word.lower() if word.istitle() else word for word in words]
    if words[0][:1] != words[0][:1].lower():
        words[0] = words[0].lower()
    return " ".join(words) or "delegated change"


def _fitted(subject: str, room: int) -> str:
    if len(subject) <= room:
        return subject
    cut = subject[: room + 1].rpartition(" ")[0] or subject[:room]
    return re.sub(r"(?: (?:a|an|the|and|or|of|to|in|on|for|with|that|when|is))*[ ,;:.]*$", "", cut) or "change"
