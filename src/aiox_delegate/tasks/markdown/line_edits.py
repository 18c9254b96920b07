"""Changing some lines of a file and keeping every other byte."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from aiox_delegate.model.task import Accepted
from aiox_delegate.model.text import one_line, plural
from aiox_delegate.tasks.markdown.blocks import unmarked
from aiox_delegate.tasks.markdown.criteria import CHECKBOX, find_criteria, numbered, statement_lines, story_steps
from aiox_delegate.tasks.markdown.document import LABEL, Document, Section
from aiox_delegate.tasks.markdown.fields import WORDING, StatusPlace
from aiox_delegate.tasks.markdown.vocabulary import Role, key, stage_of

EVIDENCE = "Delegation Evidence"


def _ticked(line: str, marks: tuple[str, ...]) -> str:
    return CHECKBOX.sub(lambda box: f"{box[1]}[x]" if box[2].strip() in marks else box[0], line)


def as_code(text: str) -> str:
    text = one_line(text)
    quotes = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{quotes} {text} {quotes}" if "`" in text else f"`{text}`"


def as_text(text: str) -> str:
    """The text as one line that starts no block, tag or link."""
    return re.sub(r"<|\](?=\()|^(?:[^\w\s<(\"'`]|`(?=``))", r"\\\g<0>", one_line(text).strip())


class Edits:
    def __init__(self, doc: Document) -> None:
        self.doc = doc
        self.lines = list(doc.written)
        self.removed: set[int] = set()
        self._added: dict[int, list[str]] = defaultdict(list)
        self._blocks: dict[int, list[list[str]]] = defaultdict(list)

    def tick(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self.lines[number] = _ticked(self.lines[number], ("", "~", "/"))

    def tick_started(self, numbers: Iterable[int]) -> None:
        """Also ticks `[-]`. With it a plan marks work in progress, and a story what was dropped."""
        for number in numbers:
            self.lines[number] = _ticked(self.lines[number], ("", "-", "~", "/"))

    def add_after(self, number: int, lines: Iterable[str]) -> None:
        """Lines that continue a list or table."""
        self._added[number + 1] += lines

    def add_block(self, before: int, lines: list[str]) -> None:
        """Lines that need a blank line on either side."""
        self._blocks[before].append(lines)

    def result(self) -> str:
        ends = self.doc.line_ends
        written: list[tuple[str, str]] = []  # Each line with its line end.
        for number in range(len(self.lines) + 1):
            usual_end = self._end_above(number)
            follows_text = bool(written and written[-1][0].strip())
            written += [(line, usual_end) for line in self._new_lines_before(number, follows_text)]
            if number < len(self.lines) and number not in self.removed:
                written.append((self._to_save(number), ends[number] if number < len(ends) else usual_end))
        lacks_final_newline = len(ends) < len(self.lines)
        if written and lacks_final_newline:
            written[-1] = (written[-1][0], "")
        return "".join(line + end for line, end in written)

    def _to_save(self, number: int) -> str:
        """Only a line that was edited loses its colour codes."""
        is_edited = self.lines[number] != self.doc.written[number]
        return self.lines[number] if is_edited else self.doc.saved[number]

    def _end_above(self, number: int) -> str:
        """A new line ends as the line above it does."""
        ends = self.doc.line_ends
        return ends[min(max(number - 1, 0), len(ends) - 1)] if ends else "\n"

    def _new_lines_before(self, number: int, follows_text: bool) -> list[str]:
        lines = list(self._added.get(number, ()))
        for block in self._blocks.get(number, ()):
            needs_gap = lines[-1].strip() if lines else follows_text
            if needs_gap:
                lines.append("")
            lines += block
        if number in self._blocks and self._text_follows(number):
            lines.append("")
        return lines

    def _text_follows(self, number: int) -> bool:
        kept = (self.lines[later] for later in range(number, len(self.lines)) if later not in self.removed)
        return bool(next(kept, "").strip())


# Setting a status in every place where a markdown file states it.


def write_status(edits: Edits, found: list[StatusPlace], status: str) -> None:
    status = one_line(status)
    for place in found:
        line = edits.lines[place.line]
        if place.ladder:
            _climb(edits, place, status)
        elif place.is_yaml and not WORDING.fullmatch(status):
            edits.lines[place.line] = f"{line.partition(':')[0]}: {json.dumps(status, ensure_ascii=False)}"
        else:
            wording = status.replace("|", "\\|") if edits.doc.is_row(place.line) else status
            edits.lines[place.line] = line[: place.start] + wording + line[place.end :]


def _climb(edits: Edits, place: StatusPlace, status: str) -> None:
    """Ticks the step that means `status`, or adds one after the current step."""
    stage = stage_of(status)
    step = next((n for n in place.ladder if stage and stage_of(unmarked(edits.lines[n])) == stage), None)
    if step is None:
        marker = edits.lines[place.line].partition("[")[0]
        edits.add_after(edits.doc.items.get(place.line, place.line + 1) - 1, [f"{marker}[x] {status}"])
        return
    edits.tick([step])
    for later in place.ladder[place.ladder.index(step) + 1 :]:
        edits.lines[later] = re.sub(r"\[[xX]\]", "[ ]", edits.lines[later], count=1)


# Ticking the boxes of a story or task. A box is ticked only for what the review settled.


def tick_criteria(edits: Edits, news: Accepted) -> None:
    doc = edits.doc
    by_section = find_criteria(doc)
    found = list(chain.from_iterable(by_section.values()))
    unmet = [entry for entry, criterion in zip(found, numbered(found), strict=True) if criterion.id in news.unmet]
    if not all(entry.source for entry in unmet):
        return  # The boxes of a criterion that was not met cannot be told from the others.
    left = set(chain.from_iterable(entry.source for entry in unmet))
    for section in by_section:
        _tick(edits, [number for number in statement_lines(doc, section) if number not in left])


def tick_definition_of_done(edits: Edits, news: Accepted) -> None:
    """Ticks a Definition of Done that stands beside the criteria, as a checklist item of its own."""
    if "definition-of-done" in news.unmet:
        return
    criteria = find_criteria(edits.doc)
    for section in edits.doc.find("done"):
        if section not in criteria:
            _tick(edits, statement_lines(edits.doc, section))


def tick_test_cases(edits: Edits, news: Accepted) -> None:
    if "test-cases" not in news.unmet:
        for section in edits.doc.find("test cases"):
            _tick(edits, statement_lines(edits.doc, section))


def tick_steps(edits: Edits, news: Accepted) -> None:
    settled = set(news.steps)
    edits.tick(number for number, step in story_steps(edits.doc).items() if step in settled)


def _tick(edits: Edits, numbers: list[int]) -> None:
    edits.tick(number for number in numbers if edits.doc.kinds[number] in ("text", "heading"))


# The records in a story or task: finding one, adding to it, and the evidence of an accepted run.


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
