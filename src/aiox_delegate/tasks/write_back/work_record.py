"""The records in a story or task: finding one, adding to it, and the evidence of an accepted run."""

from aiox_delegate.model.task import Accepted
from aiox_delegate.model.text import plural
from aiox_delegate.tasks.markdown.document import LABEL, Document, Section
from aiox_delegate.tasks.markdown.vocabulary import Role, key
from aiox_delegate.tasks.write_back.line_edits import Edits, as_code, as_text

EVIDENCE = "Delegation Evidence"


def evidence_lines(news: Accepted) -> list[str]:
    summary = f"accepted on {as_text(news.at[:10])} ({as_text(news.provider)}, {plural(news.attempts, 'attempt')})"
    return [f"- Run {as_code(news.run)} {summary}", *(f"  - {as_text(line)}" for line in news.evidence if line.strip())]


def has_evidence(doc: Document, news: Accepted) -> bool:
    start = f"Run {as_code(news.run)} accepted"
    return any(start in line[: len(start) + 8] for line in doc.lines)


def find_record(doc: Document, role: Role) -> Section | None:
    """The developer's own record of this kind, not one that QA keeps. A heading wins over a label."""
    found = []
    for section in doc.sections.values():
        if section.role != role or section.within(("qa", "tasks", "criteria", role)):
            continue
        is_loose_label = role == "file list" and section.level >= LABEL and "list" not in key(section.title)
        if not is_loose_label:
            found.append(section)
    return min(found, key=lambda section: (section.level >= LABEL, "list" not in key(section.title)), default=None)


def add_section(edits: Edits, title: str, lines: list[str], before: int) -> None:
    """At the level of the heading that it goes before, so that it takes in nothing of the author's."""
    edits.add_block(before, [f"{'#' * edits.doc.headings.get(before, 2)} {title}", "", *lines])


def append(edits: Edits, section: Section, lines: list[str]) -> None:
    doc = edits.doc
    last = doc.last_line(section)
    if any(doc.items.get(number, 0) > last for number in range(section.start, last + 1)):
        edits.add_after(last, lines)
    else:
        edits.add_block(last + 1, lines)


def last_table(doc: Document, section: Section) -> range:
    """The lines of the last table in a section, from its head on. The range is empty if there is none."""
    for head in reversed(range(section.start, section.end)):
        if doc.is_table_head(head):
            end = head
            while end < section.end and doc.is_row(end):
                end += 1
            return range(head, end)
    return range(0)


def table_row(values: list[str]) -> str:
    return "| " + " | ".join(value.replace("|", "\\|") for value in values) + " |"
