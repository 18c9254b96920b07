"""Acceptance criteria as lists, sub-headings, scenarios, tables or plain lines."""

import re
from collections.abc import Iterable
from itertools import chain
from textwrap import dedent
from typing import Literal

from msgspec import Struct

from aiox_delegate.model.task import Criterion, Step
from aiox_delegate.model.text import shorten
from aiox_delegate.tasks.markdown.blocks import (
    BOX,
    MARKER,
    box_of,
    cells,
    indent_of,
    introduces,
    split_inline,
    unmarked,
)
from aiox_delegate.tasks.markdown.document import LABEL, NUMBERED, SCENARIO, Document, Section
from aiox_delegate.tasks.markdown.fields import title_of
from aiox_delegate.tasks.markdown.vocabulary import Role, is_blank, key, role_of

ScenarioPart = Literal["title", "given", "step"]
# Any other subsection, such as "UI" or "Testing", only groups criteria.
NOT_CRITERIA: tuple[Role, ...] = ("allowed", "forbidden", "non-goals", "checks", "tasks", "status", "depends", "blocks")
_MOST_UNREAD = 3
_BOOKKEEPING = ("", "id", "ac", "ca", "n", "no", "status", "done", "ok", "priority", "prioridade")

# A box opens a line, a list item, a heading or a table cell. The groups are what precedes it, and its mark.
CHECKBOX = re.compile(r"(^[ \t>]*+(?:(?:[-*+•◦▪‣–]|\d++[.)]|#++)[ \t\xa0]*+)?|\|[ \t]*+)\[([ xX~/-]?)\](?![(\[])")
_OTHER_ROLES = r"@(?:qa|po|pm|sm|devops|architect)"
_NOT_THE_DEVELOPERS = (
    rf"(?i)^[^\w@]*+(?:(?:t|task )?[\d.]++[^\w@]*+)?{_OTHER_ROLES}\b"
    r"|^~~"
    rf"|[(\[](?:{_OTHER_ROLES}|deferred|skipped|cancell?ed|adiad[oa])[)\]]"
)


class CriterionEntry(Struct):
    """One statement of a list, with the number that its author gave it."""

    lines: list[str]
    number: str | None = None
    source: list[int] = []  # The lines of the file that it was read from, where that is known.

    @property
    def text(self) -> str:
        detail = dedent("\n".join(line.rstrip() for line in self.lines[1:]))
        return f"{self.lines[0]}\n{detail}".strip()


def find_criteria(doc: Document) -> dict[Section, list[CriterionEntry]]:
    """The acceptance criteria by section, or else what stands in for them."""
    roles: tuple[Role, ...] = ("criteria", "done", "success")
    for role in roles:
        by_section = {section: entries(doc, section) for section in doc.find(role)}
        found = {section: listed for section, listed in by_section.items() if listed}
        if found:
            return _of_the_whole_file(doc, found)
    return {}


def _of_the_whole_file(
    doc: Document, found: dict[Section, list[CriterionEntry]]
) -> dict[Section, list[CriterionEntry]]:
    """In a story, the deeper sections of criteria belong to its single tasks."""
    title = title_of(doc)
    is_story = doc.headed("tasks", "story") or (title and "story" in key(title.title[:20]))
    if not is_story:
        return found
    top_level = min(section.level for section in found)
    return {section: listed for section, listed in found.items() if section.level == top_level}


def criteria_in_text(text: str) -> tuple[tuple[Criterion, ...], list[str]]:
    """The criteria in a field that holds nothing else, and a warning for each sentence that is not among them."""
    if not text.strip():
        return (), []
    doc = Document(f"# Acceptance Criteria\n\n{text}")
    found = find_criteria(doc)
    return numbered(chain.from_iterable(found.values())), unread_sentences(doc, found)


def unread_sentences(doc: Document, found: dict[Section, list[CriterionEntry]]) -> list[str]:
    """A warning for each sentence that stands beside a list of criteria. It may be a demand, or only a remark."""
    warnings = []
    for section, listed in found.items():
        taken = {number for entry in listed for number in entry.source}
        said = "\n".join(entry.text for entry in listed)
        for number in statement_lines(doc, section) if taken else ():
            text = doc.lines[number].strip()
            if number not in taken and _opens_a_sentence(doc, number) and text not in said:
                sentence = shorten(_paragraph_at(doc, number), 300)
                warnings.append(f"this sentence is not read as a criterion; list it if it is one: {sentence}")
            if len(warnings) == _MOST_UNREAD:
                return warnings
    return warnings


def _paragraph_at(doc: Document, start: int) -> str:
    end = start + 1
    while end < len(doc.lines) and doc.kinds[end] == "text" and end not in doc.items:
        end += 1
    return " ".join(doc.text(range(start, end)).split())


def _opens_a_sentence(doc: Document, number: int) -> bool:
    text = doc.lines[number].strip()
    if doc.kinds[number] != "text" or doc.is_row(number) or number in doc.sections:
        return False
    is_wrapped = doc.kinds[number - 1] == "text" and number - 1 not in doc.sections
    return not (is_wrapped or introduces(text) or is_blank(text))


def statement_lines(doc: Document, section: Section) -> list[int]:
    apart: tuple[Role, ...] = ("criteria", "done")
    return doc.content(section, {*NOT_CRITERIA, *apart} - {section.role})


def entries(doc: Document, section: Section) -> list[CriterionEntry]:
    inline = [_entry(text) for text in _inline(section)]
    numbers = statement_lines(doc, section)
    found = _Reader(doc, numbers).read()
    if not found and not inline:
        found = _paragraphs(doc, numbers, by_line=section.level >= LABEL)
    return [entry for entry in inline + found if not is_blank(entry.text)]


def texts_under(doc: Document, sections: Iterable[Section]) -> list[str]:
    """The text of each entry of these sections."""
    texts = []
    for section in sections:
        texts += [entry.text for entry in entries(doc, section)]
    return texts


def numbered(found: Iterable[CriterionEntry]) -> tuple[Criterion, ...]:
    """Ids keep the author's numbers when those are plain and distinct."""
    listed = list(found)
    numbers = [(entry.number or "").lstrip("0") for entry in listed]
    if len(set(numbers)) < len(numbers) or not all(number.isdecimal() for number in numbers):
        numbers = [str(position) for position in range(1, len(listed) + 1)]
    return tuple(Criterion(f"AC{number}", entry.text) for number, entry in zip(numbers, listed, strict=True))


def numbered_texts(texts: Iterable[str]) -> tuple[Criterion, ...]:
    return numbered(CriterionEntry([text]) for text in dict.fromkeys(texts))


def _inline(section: Section) -> list[str]:
    if section.level < LABEL or section.value in ("|", ">") or section.value.endswith(":"):
        return []
    # A comma is part of a criterion's sentence, but it parts non-goals.
    return split_inline(section.value, ",;" if section.role == "non-goals" or section.value[:1] == "[" else ";")


def _entry(line: str, detail: Iterable[str] = ()) -> CriterionEntry:
    marker = MARKER.match(line)
    number, text = marker[1] if marker else None, unmarked(line)
    backlog_number = re.match(r"#(\d{1,4}) ", text)  # Backlog.md writes `- [ ] #1`.
    if backlog_number and box_of(line):
        number, text = backlog_number[1], text[backlog_number.end() :]
    label = NUMBERED.match(text)
    if label:
        number, rest = label[1].rstrip("."), text[label.end() :]
        # The label's bold may end after its number, or after a title that follows.
        if "**" in label[0]:
            rest = rest.replace("**", "", 1)
        text = re.sub(r"^(?:[\s:.)\]—–·]++|-(?!-?\w))+", "", rest)
    return CriterionEntry([text, *map(_without_box, detail)], number)


def _without_box(line: str) -> str:
    marker = MARKER.match(line)
    start = marker.end() if marker else indent_of(line)
    box = BOX.match(line, start)
    rest = line[box.end() if box else start :]
    return f"{line[: indent_of(line)]}- {rest}" if marker and not marker[1] else line[:start] + rest


def _scenario_part(text: str) -> ScenarioPart | None:
    """`Scenario:` is a title and `Given` opens the steps. `When`, `Then`, `And` and `But` are further steps."""
    keyword = SCENARIO.match(text)
    if not keyword:
        return None
    if keyword[1]:
        return "title"
    return "given" if keyword[2] else "step"


def _scenario_openings(lines: list[str]) -> list[ScenarioPart | None]:
    parts = [_scenario_part(line.strip()) for line in lines]
    return [part for part in parts if part in ("title", "given")]


def _is_numbered(text: str) -> bool:
    return bool(NUMBERED.match(unmarked(text)) or re.match(r"\*\*\d{1,3}[.)]", text))


class _Reader:
    """Walks a section once. A criterion that starts at a heading or a line of text takes in what follows it."""

    def __init__(self, doc: Document, numbers: list[int]) -> None:
        self.doc = doc
        self.blocks = list(doc.walk(numbers))
        self.found: list[CriterionEntry] = []
        self.open_level = 0  # The level of the heading or line that is taking in what follows, or 0.
        self.in_scenario = False
        self.is_titled = False  # The last criterion is a list item that only names the scenarios under it.
        self.group: list[str] = []  # A sub-heading and its prose, while it has no criteria of its own.
        self.head: list[str] = []

    def read(self) -> list[CriterionEntry]:
        for block in self.blocks:
            before = self._extent()
            self._block(block)
            is_heading = block.start in self.doc.headings
            if self._extent() != before and not (is_heading and self.group):
                self.found[-1].source += block
        self._close_group()
        return self.found

    def _extent(self) -> tuple[int, int]:
        return len(self.found), len(self.found[-1].lines) if self.found else 0

    def _block(self, block: range) -> None:
        lines = [self.doc.lines[number] for number in block if self.doc.kinds[number] != "hidden"]
        if block.start in self.doc.headings:
            self._heading(self.doc.headings[block.start], lines[0])
        elif 0 < self.open_level < LABEL:
            self._extend(lines)
        elif block.start in self.doc.items:
            self._item(lines)
        elif block.start in self.doc.fences:
            self._fence(block.start, lines)
        elif self.doc.is_row(block.start) and not self.open_level:
            self._row(block.start)
        else:
            self._text(lines[0], block.start in self.doc.sections)

    def _start(self, entry: CriterionEntry, level: int = 0, in_scenario: bool = False) -> None:
        self.found.append(entry)
        self.open_level, self.in_scenario, self.group, self.is_titled = level, in_scenario, [], False

    def _extend(self, lines: list[str]) -> None:
        self.found[-1].lines += (re.sub(r"\|[ \t]*+\[[ xX]?\]", "|", _without_box(line)) for line in lines)

    def _close_group(self) -> None:
        if len(self.group) > 1 and role_of(self.group[0]) != "notes":
            self.found.append(_entry(self.group[0], self.group[1:]))
        self.open_level, self.in_scenario, self.group, self.is_titled = 0, False, [], False

    def _heading(self, level: int, line: str) -> None:
        title = line.strip().strip("#").strip()
        if 0 < self.open_level < level:
            self._extend([unmarked(title)])
            return
        self._close_group()
        if NUMBERED.match(unmarked(title)) or _scenario_part(title) == "title":
            self._start(_entry(title), level)
        else:
            self.group = [title]

    def _item(self, lines: list[str]) -> None:
        text = unmarked(lines[0])
        part = _scenario_part(text)
        if (self.open_level and self._is_detail(text)) or (self.in_scenario and part == "step"):
            self._extend(lines)
            return
        # A "Given" item goes on in the next items, unless it holds the whole scenario.
        goes_on = part == "given" and not re.search(r"(?i)\b(?:then|ent[aã]o|entonces)\b", "".join(lines))
        self._start(_entry(lines[0], lines[1:]), in_scenario=goes_on)
        self.is_titled = part is None and text[:2] == text[-2:] == "**"

    def _is_detail(self, text: str) -> bool:
        """Whether an item has no number of its own, or one under the last criterion's, as AC1.1 is under AC1."""
        if not NUMBERED.match(text):
            return True
        return bool(self.found) and f"{self.found[-1].number}." in text[:16]

    def _text(self, line: str, is_label: bool = False) -> None:
        text = line.strip().lstrip("> ")
        part = _scenario_part(text)
        if part == "title" or _is_numbered(text):
            self._start(_entry(text), LABEL)
        elif part and self.is_titled:
            self._extend([line])
        elif part == "given" and (not self.open_level or self.in_scenario):
            self._start(CriterionEntry([*self.group[:1], text]), LABEL, in_scenario=True)
        elif BOX.match(text) and not self.open_level:
            self._start(_entry(text))
        else:
            self._prose(line, is_label, is_marked_step=part is not None and text[0] in "*_")

    def _prose(self, line: str, is_label: bool, *, is_marked_step: bool) -> None:
        """Handles a line that starts no criterion. A marked step is one in bold or italics, such as **Then**."""
        if is_label and self.in_scenario:
            self._close_group()
        elif self.open_level or (is_marked_step and self.found and not self.group):
            self._extend([line])
        elif self.group:
            self.group.append(line)

    def _fence(self, start: int, lines: list[str]) -> None:
        inside = [self.doc.lines[number] for number in self.doc.inside(start)]
        openings = _scenario_openings(inside)
        is_sample = self.found and not self.group and openings[:1] != ["title"]
        if not self.in_scenario and (self.open_level or is_sample):
            self._extend(lines)
        elif openings:
            self._scenarios(inside, opening="title" if "title" in openings else "given")
        else:
            self._plain_fence(inside, lines)

    def _plain_fence(self, inside: list[str], lines: list[str]) -> None:
        boxes = [line for line in inside if box_of(line)]
        if boxes:
            for line in boxes:
                self._start(_entry(line))
        elif self.group:
            self.group += lines
        elif self.found:
            self._extend(lines)

    def _scenarios(self, lines: list[str], opening: ScenarioPart) -> None:
        background: list[str] = []
        started = False
        for line in filter(str.strip, lines):
            part = _scenario_part(line.strip())
            if part == opening:
                self._start(CriterionEntry([*self.group[:1], line.strip(), *background]), LABEL, in_scenario=True)
                started = True
            elif started:
                self._extend([line])
            elif part:
                background.append(line)

    def _row(self, number: int) -> None:
        row = cells(self.doc.lines[number])
        if self.doc.is_table_head(number):
            self.head = row
            return
        self._start(CriterionEntry([_entry(_row_text(self.head, row)).text], _row_number(row)))


def _row_number(row: list[str]) -> str | None:
    if not row:
        return None
    label = NUMBERED.match(row[0])
    return label[1] if label else row[0].strip("*. ")


def _row_text(head: list[str], row: list[str]) -> str:
    """The cells that say something, each under its column's name if there are several."""
    said = []
    for column, written in enumerate(row):
        name = head[column] if column < len(head) else "?"
        cell = BOX.sub("", written)
        is_bookkeeping = key(name) in _BOOKKEEPING and len(cell) < 16
        if cell and not is_bookkeeping:
            said.append((name, cell))
    if len(said) == 1:
        return said[0][1]
    return "; ".join(f"{name}: {cell}" for name, cell in said)


def _paragraphs(doc: Document, numbers: list[int], by_line: bool) -> list[CriterionEntry]:
    found: list[CriterionEntry] = []
    for number in numbers:
        if doc.kinds[number] != "text" or doc.is_row(number) or number in doc.sections:
            continue
        line = doc.lines[number].strip()
        wrapped = line[0].islower() and not by_line
        if found and doc.kinds[number - 1] == "text" and wrapped:
            found[-1].lines.append(line)
        elif not re.fullmatch(r"[_*]\(?[^_*]+\)?[_*]|\(.*\)|<.*>", line):
            found.append(_entry(line))
    return found


# The checkboxes that say how to do the work, as opposed to the criteria, which say what must be true.


def mark_of(line: str) -> str | None:
    """What stands in a line's checkbox: "x", "" if it is empty, "-", "~" or "/". None if the line has no box."""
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
    """In a story, `[-]` marks a step that was dropped, and `[~]` or `[/]` one that is half done."""
    criteria: set[int] = set()
    for section in find_criteria(doc):
        criteria.update(range(section.start, section.end))
    numbers = []
    for section in doc.find("tasks"):
        numbers += doc.content(section, ("done", "gates", "non-goals"))
    steps = open_steps(doc, (number for number in numbers if number not in criteria))
    return {number: step for number, step in steps.items() if mark_of(doc.lines[number]) != "-"}
