"""The checkboxes that say how to do the work, as opposed to the criteria, which say what must be true."""

import re
from collections.abc import Iterable

from aiox_delegate.model.task import Step
from aiox_delegate.tasks.markdown.blocks import unmarked
from aiox_delegate.tasks.markdown.criteria import find_criteria
from aiox_delegate.tasks.markdown.document import Document

# A box opens a line, a list item, a heading or a table cell. The groups are what precedes it, and its mark.
CHECKBOX = re.compile(r"(^[ \t>]*+(?:(?:[-*+•◦▪‣–]|\d++[.)]|#++)[ \t\xa0]*+)?|\|[ \t]*+)\[([ xX~-]?)\](?![(\[])")
_OTHER_ROLES = r"@(?:qa|po|pm|sm|devops|architect)"
_NOT_THE_DEVELOPERS = (
    rf"(?i)^[^\w@]*+(?:(?:t|task )?[\d.]++[^\w@]*+)?{_OTHER_ROLES}\b"
    r"|^~~"
    rf"|[(\[](?:{_OTHER_ROLES}|deferred|skipped|cancell?ed|adiad[oa])[)\]]"
)


def mark_of(line: str) -> str | None:
    """What stands in a line's checkbox: "x", "" if it is empty, "-" or "~". None if the line has no box."""
    box = CHECKBOX.search(line) if "[" in line else None
    return box[2].strip().lower() if box else None


def boxes_in(doc: Document, numbers: Iterable[int]) -> list[int]:
    written = (number for number in numbers if doc.kinds[number] in ("text", "heading"))
    return [number for number in written if mark_of(doc.lines[number]) is not None]


def text_of_step(line: str) -> str:
    text = unmarked(CHECKBOX.sub(r"\1", line, count=1).strip().lstrip("#"))
    return text.removeprefix("* ").strip()  # Kiro writes `[ ]*` before an optional step.


def open_steps(doc: Document, numbers: Iterable[int]) -> dict[int, Step]:
    """The developer's unticked steps by line. Ticked boxes count for the ids, so an id outlasts a tick."""
    steps: dict[int, Step] = {}
    enclosing: list[int] = []
    left_out_until = 0
    for position, number in enumerate(boxes_in(doc, numbers), 1):
        text = text_of_step(doc.lines[number])
        if re.search(_NOT_THE_DEVELOPERS, text):
            left_out_until = max(left_out_until, doc.items.get(number, number + 1))
        if number < left_out_until or mark_of(doc.lines[number]) == "x":
            continue
        while enclosing and doc.items.get(enclosing[-1], 0) <= number:
            enclosing.pop()
        parent = steps[enclosing[-1]].id if enclosing else None
        steps[number] = Step(f"S{position}", text, parent)
        enclosing.append(number)
    return steps


def story_steps(doc: Document) -> dict[int, Step]:
    """In a story, `[-]` and `[~]` mark a step that was dropped."""
    criteria: set[int] = set()
    for section in find_criteria(doc):
        criteria.update(range(section.start, section.end))
    numbers = []
    for section in doc.find("tasks"):
        numbers += doc.content(section, ("done", "gates", "non-goals"))
    steps = open_steps(doc, (number for number in numbers if number not in criteria))
    return {number: step for number, step in steps.items() if mark_of(doc.lines[number]) == ""}
