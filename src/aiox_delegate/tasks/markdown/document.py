"""A markdown file as sections. A section starts at a heading, a bold label or a plain `Label:` line."""

import re
from collections.abc import Iterable, Iterator, Set
from functools import lru_cache

from msgspec import Struct

from aiox_delegate.model.text import uncoloured
from aiox_delegate.tasks.markdown.blocks import MARKER, Blocks, box_of, indent_of, is_divider, unmarked
from aiox_delegate.tasks.markdown.vocabulary import RECORDS, Role, key, may_name_files_to_change, role_of

Roles = tuple[Role, ...] | Set[Role]
Label = tuple[str, Role | None, str]  # A label's title, its role, and the value that follows it on its line.
LABEL, ITEM_LABEL = 7, 8  # The levels of a label and of a label in a list item. Both are deeper than any heading.
NUMBERED = re.compile(
    r"[^\w`]{0,8}+(?i:AC|CA|criterion|crit[eé]rio)(?:[ _#-]{0,2}+|-[A-Z]{1,6}+[.-]?)(\d[\w.]*+(?>(?:-\d++)*))"
)
SCENARIO = re.compile(r"[\W_]{0,8}+(?:(scenario|cen[aá]rio|escenario)|(given|dad[oa]s?)|when|then|and|but|quando|"
                      r"ent[aã]o|cuando|entonces|e|y|mas|pero)(?![^\W_]|-)", re.IGNORECASE)  # fmt: skip
_LABEL = re.compile(r"([^:`|]{1,100}+):|[^\w*]{0,4}+(\*\*|__)([^*`]{1,100}?)(?<!\.)\2[ \t]*+(?:\([^()]*+\))?\s*+$")
_ALSO_TOPICS: tuple[Role, ...] = ("tasks", "status", "depends", "blocks", "change log", "qa")
LISTS: tuple[Role, ...] = ("criteria", "done", "allowed", "forbidden", "non-goals", "checks")


class Section(Struct, eq=False):
    start: int
    end: int
    level: int
    title: str
    role: Role | None
    value: str = ""  # What follows the colon on the same line.
    parent: "Section | None" = None

    def within(self, roles: Roles) -> bool:
        return self.parent is not None and (self.parent.role in roles or self.parent.within(roles))


def split_label(line: str) -> tuple[str, int] | None:
    """The name in `**Name:** value`, `Name: value` or `**Name**`, and the column where the value starts."""
    start = len(line) - len(line.lstrip(" \t>"))
    marker = MARKER.match(line, start)
    label = _LABEL.match(line, marker.end() if marker else start)
    if not label or line.startswith("//", label.end()):
        return None
    if label[3]:
        return label[3], len(line)
    closing = next((mark for mark in ("**", "__", "*", "_") if label[1].count(mark) == 1), "")
    return label[1], label.end() + (len(closing) if line.startswith(closing, label.end()) else 0)


def _with_plain_marks(line: str) -> str:
    """Replaces a web page's spaces and a label's full-width colon. Every character keeps its column."""
    if line.isascii():
        return line
    line = line.replace("\xa0", " ")
    label, colon, value = line.partition("：")
    if colon and ":" not in label and (role_of(label) or re.match(r"(?i)\W*+(?:story|task)\b", label)):
        return f"{label}:{value}"
    return line


class Document(Blocks):
    def __init__(self, text: str) -> None:
        parts = re.split(r"(\r\n|\n|\r)", text)
        self.line_ends = parts[1::2]
        self.saved = parts[::2] if parts[-1] else parts[:-1:2]
        self.written = [uncoloured(line) for line in self.saved]  # Text that was piped from a terminal has colours.
        super().__init__([_with_plain_marks(line) for line in self.written])
        self.sections: dict[int, Section] = {}  # Each section is keyed by its first line, in order.
        self._read_sections()
        self._complete_allowed_lists()

    def find(self, *roles: Role) -> list[Section]:
        """The outermost sections with these roles, outside the records of past work."""
        outer = RECORDS.union(roles)
        return [section for section in self.sections.values() if section.role in roles and not section.within(outer)]

    def headed(self, *roles: Role) -> list[Section]:
        return [section for section in self.find(*roles) if section.level < LABEL]

    def content(self, section: Section, without: Roles = ()) -> list[int]:
        """The lines under a section, less records and the subsections in `without`."""
        return self.lines_between(section.start + 1, min(section.end, self.end), RECORDS.union(without))

    def lines_between(self, start: int, end: int, without: Roles) -> list[int]:
        found = []
        while start < end:
            section = self.sections.get(start)
            if section and section.role in without:
                start = section.end
            else:
                found.append(start)
                start += 1
        return found

    def walk(self, numbers: Iterable[int]) -> Iterator[range]:
        """Each outermost list item or fence whole, and each other line that says something."""
        wanted, position = set(numbers), 0
        for number in sorted(wanted):
            if number < position or self.kinds[number] in ("blank", "hidden", "rule"):
                continue
            end = self.fences.get(number) or self.items.get(number, number + 1)
            position = next((line for line in range(number, end) if line not in wanted), end)
            if not (self.is_row(number) and is_divider(self.lines[number])):
                yield range(number, position)

    def text(self, numbers: Iterable[int]) -> str:
        return "\n".join(self.lines[number] for number in numbers).strip()

    def last_line(self, section: Section) -> int:
        """The last line that belongs to a section, before any rule and the signature under it."""
        numbers = range(section.start, max(min(section.end, self.end), section.start + 1))
        rules = [number for number in numbers[2:] if self.kinds[number] == "rule"]
        if rules and self._is_only_prose(range(rules[-1], numbers.stop)):
            numbers = range(section.start, rules[-1])
        last = next(number for number in reversed(numbers) if self.kinds[number] not in ("blank", "rule"))
        has_underline = last in self.underlined and last in self.headings
        return last + 1 if has_underline else last

    def _is_only_prose(self, numbers: range) -> bool:
        return not any(number in self.items or number in self.headings or self.is_row(number) for number in numbers)

    def _read_sections(self) -> None:
        opened: list[Section] = []
        for number, kind in enumerate(self.kinds):
            if kind not in ("heading", "text"):
                continue
            section = self._heading(number) or self._label(number)
            if section is None:
                continue
            _close_before(section, opened)
            section.parent = opened[-1] if opened else None
            if section.level == ITEM_LABEL and _is_only_an_item(section):
                continue
            section.role = self._role_in_place(section)
            self.sections[number] = section
            opened.append(section)

    def _complete_allowed_lists(self) -> None:
        """Beside "New files to create", a title such as "Modified files" lists the rest of the scope."""
        places = {(section.parent, section.level) for section in self.sections.values() if section.role == "allowed"}
        for section in self.sections.values():
            is_beside_one = section.role is None and (section.parent, section.level) in places
            if is_beside_one and may_name_files_to_change(section.title):
                section.role = "allowed"

    def _role_in_place(self, section: Section) -> Role | None:
        if section.within({"testing"}) and key(section.title) in ("commands", "comandos"):
            return "checks"
        return section.role if self._suits_its_place(section) else None

    def _suits_its_place(self, section: Section) -> bool:
        """Some titles have their meaning only in one place."""
        if section.role in ("scope", "non-goals") and key(section.title) in ("in", "out", "fora"):
            return section.within({"scope"}) or self._last_role() == "scope"
        if section.role == "file list" and "list" not in key(section.title):
            return _stands_as_a_record(section)
        if section.role == "never":
            return not section.within({"forbidden", "non-goals"})
        if section.role == "forbidden" and section.within({"criteria"}):
            return not self._heads_criteria(section)
        return not _is_the_topic_of_the_work(section)

    def _last_role(self) -> Role | None:
        last = next(reversed(self.sections.values()), None)
        return last.role if last else None

    def _heads_criteria(self, section: Section) -> bool:
        """A title such as "No changes to the API" above checkboxes only groups criteria."""
        below = self.lines[section.start + 1 : section.start + 3]
        first = next((line for line in below if line.strip()), "")
        return bool(box_of(first) or NUMBERED.match(unmarked(first)))

    def _heading(self, number: int) -> Section | None:
        title = self.lines[number].strip()
        if number in self.headings:
            title = title.strip("#").strip()
        elif self._is_underlined_heading(number, title):
            self.headings[number], self.kinds[number] = self.underlined[number], "heading"
        else:
            return None
        role, value = role_of(title), title.partition(":")[2].strip()
        if role in ("story", "criteria") and self.headings[number] == 1 and value:
            role = None  # A title, as in "Story: Export".
        return Section(number, len(self.lines), self.headings[number], title, role, value)

    def _is_underlined_heading(self, number: int, title: str) -> bool:
        """Dashes under a line are often only a rule, so they make a heading only of a known title."""
        if number not in self.underlined:
            return False
        is_double_underline = self.underlined[number] == 1
        return is_double_underline or (":" not in title[:-1] and role_of(title) is not None)

    def _label(self, number: int) -> Section | None:
        label = self._label_at(number)
        if not label:
            return None
        title, role, value = label
        if number in self.items:
            return Section(number, self.items[number], ITEM_LABEL, title, role, value) if role else None
        end = self._label_end(number, has_value=bool(value), can_group=role is not None)
        return Section(number, end, LABEL, title, role, value)

    def _label_at(self, number: int) -> Label | None:
        """A known label, or any other that stands alone on its line."""
        line = self.lines[number]
        if ":" in line or "**" in line or "__" in line:
            return _marked_label(line)
        return self._bare_label(number)

    def _bare_label(self, number: int) -> Label | None:
        """A short line with no colon or bold is a label only if it names the list below it."""
        line = self.lines[number]
        heads_list = number not in self.items and (number + 1 in self.items or number + 2 in self.items)
        if not heads_list or len(line) >= 40 or "." in line:
            return None
        role = role_of(line)
        return (line.strip(), role, "") if role in LISTS else None

    def _label_end(self, start: int, *, has_value: bool, can_group: bool) -> int:
        """A label covers its line and the list, table, fence or run of lines that comes next."""
        is_complete = has_value and self.kinds[start + 1 : start + 2] == ["blank"]
        reach = _LabelReach(indent_of(self.lines[start]), has_value, can_group, is_complete, has_content=has_value)
        for number in range(start + 1, len(self.lines)):
            if not self._is_within(reach, number):
                return number
        return len(self.lines)

    def _is_within(self, reach: "_LabelReach", number: int) -> bool:
        kind, line = self.kinds[number], self.lines[number]
        if kind in ("heading", "rule") or number in self.underlined:
            return False
        if kind != "text" or number in self.items or self.is_row(number):
            return reach.takes_block(kind)
        label = self._label_at(number)
        if label:
            return reach.takes_label(line, is_known=label[1] is not None)
        return reach.takes_text(line, follows_blank=self.kinds[number - 1] == "blank")


class _LabelReach(Struct):
    """Decides, line by line, how far a label reaches. Each method says whether the line still belongs to it."""

    margin: int
    has_value: bool  # Text follows the label on its own line.
    can_group: bool  # The label is a known one, so other labels may divide what it lists.
    is_complete: bool  # The label has a value, and then a blank line.
    has_content: bool
    has_groups: bool = False
    in_list: bool = False

    def takes_block(self, kind: str) -> bool:
        if self.is_complete and kind != "blank":
            return False
        if kind in ("text", "code"):
            self.in_list = self.has_content = True
        return True

    def takes_label(self, line: str, *, is_known: bool) -> bool:
        if self.in_list and indent_of(line) > self.margin:
            return True
        if is_known or not self.can_group or (self.has_content and not self.has_groups):
            return False
        self.has_groups = True
        return True

    def takes_text(self, line: str, *, follows_blank: bool) -> bool:
        continues = indent_of(line) > self.margin or NUMBERED.match(line) or SCENARIO.match(line)
        has_ended = self.has_value or (self.has_content and (self.in_list or follows_blank))
        if has_ended and not continues:
            return False
        self.has_content = True
        return True


def _marked_label(line: str) -> Label | None:
    label = split_label(line)
    if not label:
        return None
    name, value_start = label
    if NUMBERED.match(name) or unmarked(line[:16]).startswith("["):
        return None
    role, value = role_of(name), line[value_start:].strip()
    bold_ends_in_value = name.count("**") == 1 and not line[:value_start].endswith("**")
    if bold_ends_in_value:
        value = value.replace("**", "", 1).strip()
    if role is None and (value or SCENARIO.match(name)):
        return None
    return name.strip("*_ "), role, value


def _close_before(section: Section, opened: list[Section]) -> None:
    """Closes the sections that have ended. A heading also ends every section at its own level or deeper."""
    while opened and (opened[-1].end <= section.start or LABEL > section.level <= opened[-1].level):
        closed = opened.pop()
        closed.end = min(closed.end, section.start)


def _stands_as_a_record(section: Section) -> bool:
    """A title such as "Modified files" is part of a plan, unless it heads a main section or a part of a record."""
    parent = section.parent
    if section.level >= LABEL:
        return False
    return parent is None or parent.level == 1 or parent.role in ("dev record", "status")


def _is_the_topic_of_the_work(section: Section) -> bool:
    """Among criteria or requirements, "Status" or "Changelog" is what the work is about."""
    parent = section.parent
    if parent is None or section.role not in _ALSO_TOPICS or not 1 < parent.level < section.level < LABEL:
        return False
    if section.role == "qa" and not key(section.title).endswith(("qa", "review")):
        return False
    return parent.role == "criteria" or key(parent.title) in ("requirements", "requisitos")


def _is_only_an_item(section: Section) -> bool:
    """`- Forbidden: answers 403` is a criterion or a note, and no list of paths."""
    if section.within(("criteria", "success", "done", "non-goals", "checks")) or section.role in RECORDS:
        return True
    vague = section.role in LISTS and " " not in key(section.title)
    return vague and section.within(("tasks", "notes", "steps", "story"))


@lru_cache(2)
def parsed(text: str) -> Document:
    """One command may read a story, check it and update it. Nothing changes a document, so they can share one."""
    return Document(text)
