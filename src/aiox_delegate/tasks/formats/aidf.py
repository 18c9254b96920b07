"""AIDF tasks, and the report that tools keep under their status heading."""

import re

from msgspec.structs import replace

from aiox_delegate.model.task import Task
from aiox_delegate.model.text import shorten
from aiox_delegate.tasks.markdown.blocks import split_inline, unmarked
from aiox_delegate.tasks.markdown.contract import body_lines, read_work_item
from aiox_delegate.tasks.markdown.criteria import texts_under
from aiox_delegate.tasks.markdown.document import Document, Section, split_label
from aiox_delegate.tasks.markdown.fields import Field, status_sections, title_of, value_of
from aiox_delegate.tasks.markdown.vocabulary import key

ASK = "@developer: Review and provide guidance, then run"
_FACTS = (
    "started", "iterations", "blocked at", "failed at", "completed", "completed at", "resumed at", "previous attempt",
    "status", "iterations in this attempt",
)  # fmt: skip
LOG, ISSUE, ERROR, FILES, RESUMES = (
    "Execution Log", "Blocking Issue", "Error", "Files Modified", "Resume Attempt History",
)  # fmt: skip


class StatusReport:
    """The lines that a tool wrote under the status heading, by the subsection that they stand in."""

    def __init__(self, doc: Document) -> None:
        self.doc = doc
        sections = status_sections(doc)
        self.section = next((s for s in sections if "blocked" in key(s.title)), next(iter(sections), None))
        self.parts: dict[str, list[int]] = {title: [] for title in (LOG, ISSUE, ERROR, FILES, RESUMES, ASK)}
        if self.section:
            self._read(self.section)

    def _read(self, section: Section) -> None:
        doc, part = self.doc, None
        titles = {key(title): title for title in self.parts}
        for block in doc.walk(range(section.start + 1, section.end)):
            line = doc.lines[block.start]
            if block.start in doc.headings:
                part = titles.get(key(line))
            if line.startswith(ASK):
                if doc.kinds[block.start - 1] == "rule":
                    self.parts[ASK].append(block.start - 1)
                self.parts[ASK].append(block.start)
            elif part and (block.start in doc.headings or self._belongs(part, block.start)):
                self.parts[part] += block if block.start in doc.fences else block[:1]

    def _belongs(self, part: str, number: int) -> bool:
        line = self.doc.lines[number]
        if part in (ISSUE, ERROR):
            return number in self.doc.fences and len(self.parts[part]) == 1
        if part == FILES:
            return line.strip() == "_None_" or (
                number in self.doc.items and unmarked(line)[:1] == "`" == line.rstrip()[-1]
            )
        label = split_label(line)
        return number in self.doc.items and label is not None and key(label[0]) in _FACTS

    def lines(self, part: str) -> list[str]:
        return [self.doc.lines[number] for number in self.parts[part] if number not in self.doc.headings]

    def fact(self, part: str, name: str) -> str:
        labelled = ((split_label(line), line) for line in reversed(self.lines(part)))
        return next(
            (line[label[1] :].strip() for label, line in labelled if label and key(label[0]) == name), "unknown"
        )

    def numbers(self, *kept: str) -> set[int]:
        """The report's lines and the blank ones under them, without the subsections in `kept`."""
        found: set[int] = set()
        for part, numbers in self.parts.items():
            if part not in kept:
                found.update(numbers)
        for number in range(min(found, default=0), max(found, default=0)):
            if self.doc.kinds[number] == "blank" and number - 1 in found:
                found.add(number)
        return found


def read(doc: Document, fields: list[Field]) -> Task:
    report, heading = StatusReport(doc), title_of(doc)
    task = read_work_item(doc, fields, "aidf-task")
    shown = set(body_lines(doc))
    if report.section:
        # Guidance may stand anywhere under the status, and the executor must know what blocked the work.
        shown.update(doc.lines_between(report.section.start, report.section.end, ("evidence",)))
        shown -= {report.section.start, *report.numbers(ISSUE, ERROR)}
    number, title = _split_title(heading) if heading else (None, "")
    goal = next((doc.text(doc.content(section)) for section in doc.headed("goal")), "")
    return replace(
        task,
        id=value_of(fields, "task id", "id") or number,
        title=title or shorten(goal.partition("\n")[0], 100),
        body=doc.text(sorted(shown)),
        roles=_roles(doc),
    )


def _split_title(heading: Section) -> tuple[str | None, str]:
    """The task's number, and its title. What follows `Task:` is all title."""
    title = re.sub(r"(?i)^\W*+task\b[\s:—–-]*+", "", heading.title)
    number = re.match(r"#?([A-Z]{0,8}-?\d[\w.-]*)(?::| [—–-]) +", title)
    if number and heading.value != title:
        return number[1], title[number.end() :]
    return None, title


def _roles(doc: Document) -> tuple[str, ...]:
    """The suggested roles. A task that suggests none is a developer's."""
    listed = texts_under(doc, doc.find("roles"))
    names = []
    for text in listed:
        for part in split_inline(text):
            names += re.findall(r"\w[\w-]*", part.lower())[:1]
    return tuple(dict.fromkeys(names)) or ("developer",)
